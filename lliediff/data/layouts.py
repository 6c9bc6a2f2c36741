"""Finding a data set in a folder, in whichever of its usual layouts it lies."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from lliediff.data.pairing import DARK_WORDS, REFERENCE_WORDS, Sample, pair_folders, photos_by_stem
from lliediff.errors import UserError
from lliediff.media.photos import STRAY_FOLDERS, find_photos

MAX_DEPTH = 3  # of extra folders above a data set's own
MAX_FOLDERS = 5000  # a root such as the home folder is refused, not searched for minutes
TRAIN_WORDS = ("train", "training", "our485")
TEST_WORDS = ("test", "testing", "eval15", "eval")
VALIDATION_WORDS = ("val", "valid", "validation")


@dataclass(frozen=True)
class Dataset:
    train: list[Sample]
    test: list[Sample]
    notes: list[str]


@dataclass(frozen=True)
class Benchmark:
    title: str
    train_count: int
    test_count: int
    folder_pattern: str  # tells it from the others where several lie under one root


BENCHMARKS = {
    "lol_v1": Benchmark("LOL-v1", 485, 15, r"our485|eval15|lolv1|loldataset|^lol$"),
    "lol_v2_real": Benchmark("LOL-v2 real", 689, 100, r"^(lolv2)?real(captured)?$"),
    "lol_v2_synthetic": Benchmark("LOL-v2 synthetic", 900, 100, r"^(lolv2)?syn(thetic)?$"),
}
UNPAIRED_COUNTS = {"DICM": (64, 69), "LIME": (10,), "MEF": (17,), "NPE": (8, 84, 85), "VV": (24,)}  # as papers use them

Sides = tuple[Path, Path]  # the dark folder and the reference folder


@dataclass(frozen=True)
class _Layout:
    folder: Path
    train: Sides | None
    test: Sides | None
    unused: Sides | None = None
    is_split: bool = True


def find_dataset(name: str, root: Path | str) -> Dataset:
    """The samples under `root`. A paired folder with no split is all `train`; unpaired photos are all `test`."""
    if name not in (*BENCHMARKS, "paired", "unpaired"):
        raise UserError(f"unknown data set {name!r}; choose from {', '.join(BENCHMARKS)}, paired, unpaired")
    root = Path(root).expanduser().absolute()
    if not root.is_dir():
        hint = ": unpack it first (`lliediff fetch --zip FILE` does so for LOL-v1)" if root.is_file() else ""
        raise UserError(f"{root} is not a folder{hint}")
    if name == "unpaired":
        return _unpaired(root)
    layout = _choose(name, root, _find_layouts(root))
    train, test = (pair_folders(*sides) if sides else [] for sides in (layout.train, layout.test))
    if name == "paired" and not layout.is_split:
        train, test = train + test, []
    notes = []
    if benchmark := BENCHMARKS.get(name):
        for part, samples, official in (
            ("training", train, benchmark.train_count),
            ("test", test, benchmark.test_count),
        ):
            if len(samples) != official:
                notes.append(f"{len(samples)} {part} pairs, where the official {benchmark.title} has {official}")
            if jpegs := sum(str(sample.reference).lower().endswith((".jpg", ".jpeg")) for sample in samples):
                notes.append(f"{jpegs} {part} references are JPEG files, where the official ones are PNG")
    if layout.unused:
        notes.append(f"{layout.unused[0].relative_to(root)} is not used: validation comes out of the training set")
    return Dataset(train, test, notes)


def find_sides(folder: Path) -> Sides | None:
    """The dark and reference folders directly inside `folder`, if it has both."""
    dark, reference = _child(folder, DARK_WORDS), _child(folder, REFERENCE_WORDS)
    return (dark, reference) if dark and reference else None


def find_named_folder(root: Path, name: str) -> Path:
    """The highest folder under `root` with this name, in any letter case."""
    level = [root]
    for _ in range(MAX_DEPTH + 1):
        if match := next((folder for folder in level if _plain(folder.name) == _plain(name)), None):
            return match
        level = [child for folder in level for child in _children(folder)][:MAX_FOLDERS]
    raise UserError(f"{root} holds no folder named {name}")


def _unpaired(root: Path) -> Dataset:
    folder = root
    for _ in range(MAX_DEPTH):
        if find_photos(folder) or not (children := _children(folder)):
            break
        if len(children) > 1 and not _child(folder, DARK_WORDS):
            names = ", ".join(child.name for child in children[:6])
            raise UserError(f"{folder} holds no photos but several folders ({names}): name one of them")
        folder = _child(folder, DARK_WORDS) or children[0]
    samples = [Sample(stem, path) for stem, path in photos_by_stem(folder).items()]
    counts = UNPAIRED_COUNTS.get(folder.name.upper())
    if counts is None or len(samples) in counts:
        return Dataset([], samples, [])
    usual = " or ".join(map(str, counts))
    return Dataset([], samples, [f"{len(samples)} photos, where {folder.name.upper()} usually has {usual}"])


def _find_layouts(root: Path) -> list[_Layout]:
    layouts, level, visited = [], [root], set()
    for _ in range(MAX_DEPTH + 1):
        deeper = []
        for folder in level:
            if (real := folder.resolve()) in visited:
                continue
            visited.add(real)
            if layout := _layout_at(folder):
                layouts.append(layout)
            else:
                deeper += _children(folder)
            if len(visited) + len(deeper) > MAX_FOLDERS:
                raise UserError(f"{root} holds more than {MAX_FOLDERS} folders: name the data set's own folder")
        level = deeper
    return layouts


def _layout_at(folder: Path) -> _Layout | None:
    train, test, validation = (_split(folder, words) for words in (TRAIN_WORDS, TEST_WORDS, VALIDATION_WORDS))
    if train or test or validation:
        return _Layout(folder, train, test or validation, unused=validation if test else None)
    if sides := find_sides(folder):
        if _plain(folder.name) in TEST_WORDS + VALIDATION_WORDS:
            return _Layout(folder, None, sides, is_split=False)
        return _Layout(folder, sides, None, is_split=False)
    return None


def _split(folder: Path, words: Collection[str]) -> Sides | None:
    if part := _child(folder, words):  # train/low
        sides = find_sides(part)
        if not sides and (lone := _child(part, DARK_WORDS + REFERENCE_WORDS)):
            raise UserError(f"{part} holds {lone.name} but not the other half of the pairs, as in low and high")
        return sides
    if sides := find_sides(folder):  # low/train
        dark, reference = (_child(side, words) for side in sides)
        return (dark, reference) if dark and reference else None
    return None


def _choose(name: str, root: Path, layouts: list[_Layout]) -> _Layout:
    if not layouts:
        found = ", ".join(child.name for child in _children(root)[:6]) or "no folders"
        raise UserError(
            f"no paired photos in {root}: expected folders such as train/low, train/high, test/low and test/high"
            f" (or our485 and eval15), or just low and high; found {found}"
        )
    if name in BENCHMARKS:
        named = [layout for layout in layouts if _benchmark_of(layout) == name]
        unnamed = [layout for layout in layouts if _benchmark_of(layout) is None]
        if not named and not unnamed:
            other = _benchmark_of(layouts[0])
            raise UserError(f"{layouts[0].folder} is named like {other}, not {name}: use data={other} or data=paired")
        layouts = named or unnamed
    if len(layouts) > 1:
        found = ", ".join(str(layout.folder.relative_to(root)) for layout in layouts[:6])
        raise UserError(f"{root} holds several paired data sets ({found}), which is ambiguous: name one of them")
    return layouts[0]


def _benchmark_of(layout: _Layout) -> str | None:
    sides = layout.train or layout.test
    assert sides
    for folder in sides[0].parents[:2]:
        for name, benchmark in BENCHMARKS.items():
            if re.search(benchmark.folder_pattern, _plain(folder.name)):
                return name
    return None


def _child(folder: Path, words: Collection[str]) -> Path | None:
    matches = [child for child in _children(folder) if _plain(child.name) in words]
    if len(matches) > 1:
        names = " and ".join(match.name for match in matches)
        raise UserError(f"{folder} holds both {names}, which is ambiguous: keep or rename one")
    return matches[0] if matches else None


def _children(folder: Path) -> list[Path]:
    try:
        return sorted(p for p in folder.iterdir() if p.name[0] != "." and p.name not in STRAY_FOLDERS and p.is_dir())
    except PermissionError:  # lost+found, at the top of a mounted disk
        return []


def _plain(name: str) -> str:
    return re.sub(r"[-_. ]", "", name.casefold())
