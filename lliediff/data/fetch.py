"""Getting LOL-v1 onto the disk. The folder appears only once all of it has been checked."""

import hashlib
import tempfile
import zipfile
import zlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from http.client import HTTPException
from pathlib import Path
from urllib.request import urlopen

from lliediff.data.layouts import BENCHMARKS, Dataset, find_dataset
from lliediff.data.pairing import Sample
from lliediff.errors import UserError
from lliediff.media.photos import read_rgb

# A third party's copy: the authors' own is on Google Drive, which has no plain address.
LOL_V1_URL = "https://huggingface.co/datasets/geekyrakshit/LoL-Dataset/resolve/main/lol_dataset.zip"
MAX_BYTES = 2 * 1024**3  # packed or unpacked; LOL-v1 takes a sixth of it
MAX_FILES = 20_000
TIMEOUT_SECONDS = 30


@dataclass(frozen=True)
class Contents:
    """What a copy must hold. The zip's own hash is not known, and differs from copy to copy."""

    train_count: int
    test_count: int
    height: int
    width: int
    test_digest: str  # see `pixel_digest`


LOL_V1 = Contents(
    BENCHMARKS["lol_v1"].train_count,
    BENCHMARKS["lol_v1"].test_count,
    height=400,
    width=600,
    test_digest="9b9219973af1557250b0c5cb1b28d6e1f3facda29ae4237cf278e99469383d2a",
)
Progress = Callable[[int, int | None], None]  # bytes so far, and in all if the server says


def fetch(
    source: str | Path, target: Path, contents: Contents, sha256: str | None = None, progress: Progress | None = None
) -> str:
    """Unpack a zip (a Path) or download one (a URL) as `target`/{our485,eval15}/{low,high}. Returns its SHA-256."""
    target = target.resolve()
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise UserError(f"{target} is in the way: name a new or empty folder")
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".fetch-", dir=target.parent) as folder:
        work = Path(folder)
        archive = source if isinstance(source, Path) else _download(source, work / "download.zip", progress)
        with archive.open("rb") as file:
            found = hashlib.file_digest(file, "sha256").hexdigest()
        if sha256 and found != sha256.lower():
            raise UserError(f"{source} has the SHA-256 {found}, not {sha256}")
        try:
            _unpack(archive, work / "zip")
            dataset = verify(work / "zip", contents)
        except UserError as error:
            reason = str(error).replace(f"{work / 'zip'}/", "").replace(str(work / "zip"), "the zip")
            raise UserError(f"{source} is not LOL-v1: {reason}") from error
        for split, samples in (("our485", dataset.train), ("eval15", dataset.test)):
            for side, paths in (("low", [s.dark for s in samples]), ("high", [s.reference for s in samples])):
                (destination := work / "ready" / split / side).mkdir(parents=True)
                for path in filter(None, paths):
                    path.rename(destination / path.name)
        (work / "ready").replace(target)
    return found


def verify(root: Path, contents: Contents) -> Dataset:
    """Check the counts, that every photo decodes at the right size, and that the test pairs are the official ones."""
    dataset = find_dataset("lol_v1", root)
    if (len(dataset.train), len(dataset.test)) != (contents.train_count, contents.test_count):
        raise UserError(
            f"it has {len(dataset.train)} training and {len(dataset.test)} test pairs, not {contents.train_count} and "
            f"{contents.test_count}. A partial copy still works if you unpack it yourself, and results then say so"
        )
    if pixel_digest(dataset.test, contents.height, contents.width) != contents.test_digest:
        raise UserError("its test pairs differ from the official ones")
    pixel_digest(dataset.train, contents.height, contents.width)  # no official digest is known for these
    return dataset


def pixel_digest(samples: list[Sample], height: int, width: int) -> str:
    """A SHA-256 of the decoded pairs, whatever their names, order and lossless format."""

    def digest(sample: Sample) -> bytes:
        pair = hashlib.sha256()
        for path in filter(None, (sample.dark, sample.reference)):
            pixels = read_rgb(path)
            if pixels.shape[:2] != (height, width):
                raise UserError(f"{path} is {pixels.shape[1]}×{pixels.shape[0]} pixels, not {width}×{height}")
            pair.update(pixels.tobytes())
        return pair.digest()

    with ThreadPoolExecutor() as pool:
        return hashlib.sha256(b"".join(sorted(pool.map(digest, samples)))).hexdigest()


def _download(url: str, path: Path, progress: Progress | None) -> Path:
    if not url.lower().startswith(("http://", "https://")):
        raise UserError(f"{url} is not a web address; a file on this machine goes after --zip")
    try:
        with urlopen(url, timeout=TIMEOUT_SECONDS) as response, path.open("wb") as file:
            total = response.length
            while chunk := response.read(1 << 18):
                file.write(chunk)
                if max(file.tell(), total or 0) > MAX_BYTES:
                    raise UserError(f"{url} is not LOL-v1: it is larger than {MAX_BYTES / 1024**3:g} GiB")
                if progress:
                    progress(file.tell(), total)
            if total is not None and file.tell() < total:
                raise OSError(f"it broke off after {file.tell()} of {total} bytes")
    except (OSError, HTTPException, ValueError) as error:
        raise UserError(
            f"could not download {url} ({error}). Try again, or get the zip in a browser and pass it with --zip"
        ) from error
    return path


def _unpack(archive: Path, folder: Path) -> None:
    folder.mkdir()
    try:
        with zipfile.ZipFile(archive) as zipped:
            members = zipped.infolist()
            if len(members) > MAX_FILES or sum(member.file_size for member in members) > MAX_BYTES:
                raise UserError(f"it unpacks to more than {MAX_FILES} files or {MAX_BYTES / 1024**3:g} GiB")
            for member in members:
                member.filename = member.filename.replace("\\", "/")  # as older Windows tools write them
                zipped.extract(member, folder)  # keeps paths inside the folder, makes no links, checks each CRC
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise UserError(f"it is damaged, locked or not a zip ({error})") from error
