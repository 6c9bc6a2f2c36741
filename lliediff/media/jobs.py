"""Which files a batch reads, and where each result goes."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from lliediff.errors import UserError
from lliediff.media.photos import FORMATS, PHOTO_SUFFIXES, RAW_SUFFIXES, find_files
from lliediff.media.video import VIDEO_SUFFIXES

_SUFFIXES = PHOTO_SUFFIXES | VIDEO_SUFFIXES
_UNWRITABLE = {".avif", ".exr", ".gif", ".jxl", ".pdf", ".psd"}  # nobody who types these means a folder


@dataclass(frozen=True)
class Job:
    source: Path
    target: Path
    comparison: Path | None = None

    @property
    def is_video(self) -> bool:
        return _is_video(self.source)

    @property
    def outputs(self) -> list[Path]:
        return [self.target, self.comparison] if self.comparison else [self.target]


def names_one_file(out: Path) -> bool:
    return out.suffix.lower() in _SUFFIXES | _UNWRITABLE and not out.is_dir()


def plan_jobs(inputs: Sequence[Path], out: Path, suffix: str | None = None, compare: bool = False) -> list[Job]:
    """One job for each photo and video. `suffix` changes the photos' format. No two outputs share a name."""
    for path in inputs:
        if not path.exists():
            raise UserError(f"{path} doesn't exist")
    if names_one_file(out):
        wanted = {_single_source(inputs, out, suffix): out}
    elif out.exists() and not out.is_dir():
        raise UserError(f"{out} is a file, and the output must be a folder or have a photo's or video's suffix")
    else:
        wanted = {source: out / name for source, name in _gather(inputs, out).items()}
        wanted = _with_suffixes(wanted, suffix)
    names = _Names(list(wanted.values()))
    targets = {source: names.claim(target, own=True) for source, target in wanted.items()}
    jobs = []
    for source, target in targets.items():
        comparison = target.with_name(f"{target.stem}.compare{target.suffix}")
        jobs.append(Job(source, target, names.claim(comparison) if compare and not _is_video(source) else None))
    _protect_inputs(jobs)
    return jobs


def _is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES


def _single_source(inputs: Sequence[Path], out: Path, suffix: str | None) -> Path:
    if len(inputs) > 1 or inputs[0].is_dir():
        raise UserError(f"{out} names one file, but there is more than one to write; give a folder")
    allowed = sorted(VIDEO_SUFFIXES if _is_video(inputs[0]) else FORMATS)
    if out.suffix.lower() not in allowed:
        raise UserError(f"{inputs[0]} can't be written as {out.suffix}; choose from {', '.join(allowed)}")
    if suffix and not _is_video(out) and FORMATS[suffix] != FORMATS[out.suffix.lower()]:
        raise UserError(f"{out} doesn't have the suffix of the format asked for, {suffix}")
    return inputs[0]


def _gather(inputs: Sequence[Path], out: Path) -> dict[Path, Path]:
    """Each source, and its name below the output folder."""
    found: dict[Path, tuple[Path, Path]] = {}
    results = out.resolve()
    for path in inputs:
        if not path.is_dir():
            sources = {path: Path(path.name)}
        else:
            root = path.resolve()
            holds_results = results != root and results.is_relative_to(root)
            prefix = Path(root.name if len(inputs) > 1 else "")
            sources = {
                source: prefix / source.relative_to(path)
                for source in find_files(path, _SUFFIXES, recursive=True)
                if not (holds_results and source.parent.resolve().is_relative_to(results))
            }
        for source, name in sources.items():
            found.setdefault(source.parent.resolve() / source.name, (source, name))
    if not found:
        raise UserError(f"no photos or videos in {', '.join(map(str, inputs))}")
    # Sorted, so that a second run gives the same names whatever the order of its arguments.
    return dict(found[key] for key in sorted(found))


def _with_suffixes(wanted: dict[Path, Path], suffix: str | None) -> dict[Path, Path]:
    """Change suffixes where the format changes. `a.dng` becomes `a.tif`, or `a.dng.tif` if another file would too."""
    renamed = dict(wanted)
    for source, target in wanted.items():
        old = source.suffix.lower()
        new = suffix or (".tif" if old in RAW_SUFFIXES else ".png")
        if not _is_video(source) and (old not in FORMATS or (suffix and FORMATS[old] != FORMATS[suffix])):
            renamed[source] = target.with_suffix(new)
    claims = Counter(map(_folded, renamed.values()))
    return {
        source: target.with_name(source.name + target.suffix)
        if claims[_folded(target)] > 1 and target != wanted[source]
        else target
        for source, target in renamed.items()
    }


class _Names:
    """Hands out names that differ even on a disk that ignores case. A name that is taken gets a number."""

    def __init__(self, reserved: list[Path]) -> None:
        self.reserved = set(map(_folded, reserved))
        self.taken: set[str] = set()
        self.numbers: dict[str, count[int]] = {}

    def claim(self, wanted: Path, own: bool = False) -> Path:
        name = wanted
        while _folded(name) in self.taken or (_folded(name) in self.reserved and not (own and name == wanted)):
            name = wanted.with_stem(f"{wanted.stem}-{next(self.numbers.setdefault(_folded(wanted), count(2)))}")
        self.taken.add(_folded(name))
        return name


def _folded(path: Path) -> str:
    return unicodedata.normalize("NFC", str(path)).casefold()


def _protect_inputs(jobs: list[Job]) -> None:
    def identity(path: Path) -> tuple[int, int]:
        status = path.stat()
        return status.st_dev, status.st_ino

    sources = {identity(job.source): job.source for job in jobs if job.source.exists()}
    for job in jobs:
        for output in job.outputs:
            if output.exists() and (source := sources.get(identity(output))):
                raise UserError(f"writing {output} would replace the input {source}; choose another output")


def clear_partials(jobs: Sequence[Job]) -> None:
    """Remove what a run that was killed outright left of these jobs' outputs. See `files.atomic_path` for the names."""
    outputs = [output for job in jobs for output in job.outputs]
    wanted = {(output.parent, output.stem[:48], output.suffix) for output in outputs}
    for folder in {output.parent for output in outputs}:
        for path in folder.glob(".*.partial.*"):
            match = re.fullmatch(r"\.(.*)\.[0-9a-f]{8}\.partial", path.stem)
            if match and (folder, match[1], path.suffix) in wanted:
                path.unlink(missing_ok=True)
