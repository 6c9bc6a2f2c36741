"""What a result depends on besides its config: the photos, the starting weights and the network's code."""

import hashlib
import importlib.util
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import lliediff
from lliediff.data.layouts import BENCHMARKS, find_dataset, find_named_folder
from lliediff.errors import UserError
from lliediff.media.photos import find_photos

_PACKAGE = Path(lliediff.__file__).parent


@dataclass(frozen=True)
class Source:
    """A data set on disk."""

    name: str
    root: Path | None
    digest: str
    is_benchmark: bool  # its test set has the official size, so published scores may stand beside ours
    train_count: int  # the counts only serve the estimate of time
    test_count: int
    description: str


class Inputs:
    """Finds and hashes each input once."""

    def __init__(self, root: Path | None) -> None:
        self.root = root
        self.sources: dict[str, Source] = {}
        self._code: dict[str, str] = {}

    def dataset(self, name: str) -> Source:
        if name not in self.sources:
            self.sources[name] = self._synthetic() if name == "synthetic" else self._paired(name)
        return self.sources[name]

    def unpaired(self, folder_name: str) -> Source:
        assert self.root
        if folder_name not in self.sources:
            folder = find_named_folder(self.root, folder_name)
            photos = [sample.dark for sample in find_dataset("unpaired", folder).test]
            description = f"{folder_name}, {len(photos)} photos in {folder}"
            self.sources[folder_name] = Source("unpaired", folder, digest_of(photos), True, 0, len(photos), description)
        return self.sources[folder_name]

    def code(self, settings: Mapping[str, Any]) -> list[str]:
        """Hashes of the built-in network and losses, and of each module of the user's that a `_target_` names."""
        targets = (str(value) for key, value in settings.items() if key.endswith("_target_"))
        modules = sorted({name.rpartition(".")[0] for name in targets if not name.startswith("lliediff.")})
        network = str(settings.get("model.name"))
        if network not in self._code:
            folders = [_PACKAGE / part for part in ("models", f"models/{network}", "losses", "diffusion")]
            self._code[network] = digest_of(path for folder in folders for path in sorted(folder.glob("*.py")))
        return [lliediff.__version__, self._code[network], *map(_module_digest, modules)]

    def _synthetic(self) -> Source:
        description = f"synthetic pairs, made from {self.root or 'the photos that scikit-image ships'}"
        return Source("synthetic", self.root, digest_at(self.root), False, 0, 0, description)

    def _paired(self, name: str) -> Source:
        assert self.root
        dataset, benchmark = find_dataset(name, self.root), BENCHMARKS.get(name)
        if not dataset.train:
            raise UserError(f"{self.root} has no training pairs of {name}")
        official = benchmark is not None and len(dataset.test) == benchmark.test_count
        if benchmark and not official and name != "lol_v1":  # such as LOL-v1 in folders that don't say so
            raise UserError(f"{self.root} holds no {benchmark.title} with its {benchmark.test_count} test pairs")
        samples = [*dataset.train, *dataset.test]
        files = [path for sample in samples for path in (sample.dark, sample.reference) if path]
        description = (
            f"{benchmark.title if benchmark and official else 'your own pairs'}, {len(dataset.train)} training and "
            f"{len(dataset.test)} test pairs in {self.root}"
        )
        digest = f"{len(dataset.train)} {digest_of(files)}"
        return Source(name, self.root, digest, official, len(dataset.train), len(dataset.test), description)


def digest_of(paths: Iterable[Path]) -> str:
    """By names and bytes, so that a folder may move."""
    digest = hashlib.sha256()
    for path in paths:
        with path.open("rb") as file:
            digest.update(ascii(path.name).encode() + hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def digest_at(location: Path | str | None) -> str:
    """Of a file, a run folder's weights or a folder's photos. Anything else, such as a name, has none."""
    if location is None:
        return ""
    path = Path(location).expanduser()
    files = [file for file in (path, path / "weights.safetensors") if file.is_file()]
    return digest_of(files or (find_photos(path, recursive=True) if path.is_dir() else []))


def _module_digest(module: str) -> str:
    with suppress(ImportError, ValueError):  # the job itself will say what is wrong with the name
        if (spec := importlib.util.find_spec(module)) and spec.has_location:
            return digest_of([Path(str(spec.origin))])
    return ""
