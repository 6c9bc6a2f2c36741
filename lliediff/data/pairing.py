"""Matching each dark photo with its reference, by name and never by position."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from lliediff.errors import UserError
from lliediff.media.photos import find_photos

# Words that say which side of a pair a file or folder is.
DARK_WORDS = ("low", "input", "inputs", "dark", "lq", "lowlight", "short")
REFERENCE_WORDS = (
    "high",
    "normal",
    "target",
    "targets",
    "gt",
    "reference",
    "references",
    "ref",
    "hq",
    "bright",
    "long",
)
_SIDE = "|".join(sorted(DARK_WORDS + REFERENCE_WORDS, key=len, reverse=True))
_GAP = r"[-_. ]+"
_SIDE_AFFIX = re.compile(rf"^(?:{_SIDE})(?:[-_. ]+|(?=\d))|(?:[-_. ]+|(?<=\d))(?:{_SIDE})$")


@dataclass(frozen=True)
class Sample:
    stem: str
    dark: Path
    reference: Path | None = None


def pair_folders(dark_dir: Path, reference_dir: Path) -> list[Sample]:
    """Every photo of both folders, paired and sorted by stem. One left over on either side is an error.

    Suffixes never matter. If the names differ, letter case is ignored, then words such as `low` and `normal` at
    either end, then leading zeros, and last any words that all names of one folder add, as in `1_enhanced`.
    """
    dark, references = photos_by_stem(dark_dir), photos_by_stem(reference_dir)
    problems = []
    for key in (str, _folded, _without_side, _without_zeros):
        dark_groups, reference_groups = _group(dark.values(), key), _group(references.values(), key)
        if clash := next((p for p in (*dark_groups.values(), *reference_groups.values()) if len(p) > 1), None):
            if dark_groups.keys() == reference_groups.keys():
                raise UserError(f"pairing is ambiguous: {_some(clash)} in {clash[0].parent} match the same photo")
            break
        no_reference = [paths[0] for name, paths in dark_groups.items() if name not in reference_groups]
        no_dark = [paths[0] for name, paths in reference_groups.items() if name not in dark_groups]
        if not no_reference and not no_dark:
            return [Sample(path.stem, path, reference_groups[name][0]) for name, (path,) in dark_groups.items()]
        problems = [f"no reference for {_some(no_reference)}"] if no_reference else []
        problems += [f"no photo for the reference {_some(no_dark)}"] if no_dark else []
    for longer, shorter in ((dark, references), (references, dark)):
        if matches := _match_inside(longer, shorter):
            pairs = matches if longer is dark else {inner: outer for outer, inner in matches.items()}
            return [Sample(stem, path, references[pairs[stem]]) for stem, path in dark.items()]
    raise UserError(f"can't pair {dark_dir} with {reference_dir} by name: {'; '.join(problems)}")


def photos_by_stem(folder: Path) -> dict[str, Path]:
    """The photos of a folder, sorted by stem. Results are filed by stem, so two files may not share one."""
    groups = _group(find_photos(folder), str)
    if not groups:
        raise UserError(f"{folder} holds no photos")
    for paths in groups.values():
        if len(paths) > 1:
            raise UserError(f"{_some(paths)} in {folder} share a name, which is ambiguous: keep or rename one")
    return {stem: groups[stem][0] for stem in sorted(groups)}


def _shared_start(stems: Iterable[str]) -> str:
    return os.path.commonprefix(list(stems))  # noqa: RUF071 - by letter is what is meant


def _match_inside(outer: Collection[str], inner: Collection[str]) -> dict[str, str] | None:
    """Outer stem -> inner stem, if exactly one way of dropping shared words from the outer stems gives the inner."""
    wanted = {_without_zeros(stem): stem for stem in inner}
    if not len(outer) == len(inner) == len(wanted):
        return None
    start, end = _shared_start(outer), _shared_start(stem[::-1] for stem in outer)[::-1]
    prefixes = ["", *(start[: gap.end()] for gap in re.finditer(_GAP, start))]
    suffixes = ["", *(end[gap.start() :] for gap in re.finditer(_GAP, end))]
    found = []
    for prefix, suffix in product(prefixes, suffixes):
        cores = {stem: _without_zeros(stem.removeprefix(prefix).removesuffix(suffix)) for stem in outer}
        if any(map(str.isalpha, prefix + suffix)) and set(cores.values()) == wanted.keys():
            found.append({stem: wanted[core] for stem, core in cores.items()})
    return found[0] if found and all(other == found[0] for other in found) else None


def _group(paths: Iterable[Path], key: Callable[[str], str]) -> dict[str, list[Path]]:
    groups = defaultdict(list)
    for path in paths:
        groups[key(path.stem)].append(path)
    return groups


def _folded(stem: str) -> str:
    return unicodedata.normalize("NFC", stem).casefold()  # macOS may store accents decomposed


def _without_side(stem: str) -> str:
    return _SIDE_AFFIX.sub("", _folded(stem), count=1)


def _without_zeros(stem: str) -> str:
    return re.sub(r"(?<!\d)0+(?=\d)", "", _without_side(stem))


def _some(paths: list[Path]) -> str:
    return ", ".join(path.name for path in paths[:3]) + (f" and {len(paths) - 3} more" if len(paths) > 3 else "")
