"""Which test images of one folder also stand in another, or among recorded fingerprints."""

import os
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from lliediff.data.layouts import find_sides
from lliediff.data.pairing import pair_folders
from lliediff.data.scenes import closest_matches, find_overlap
from lliediff.errors import UserError
from lliediff.media.photos import find_photos, read_rgb
from lliediff.ops.fingerprints import fingerprint

FORMAT_VERSION = 1
MAX_THREADS = 8  # each holds a decoded photo


def photos_under(folder: Path) -> list[Path]:
    if photos := find_photos(folder, recursive=True):
        return photos
    raise UserError(f"{folder} holds no photos")


def name_test_images(folder: Path) -> dict[str, list[Path]]:
    """Each test image's files: both halves of a pair under one stem, and a stem that repeats with its folder."""
    photos = photos_under(folder)
    named: dict[str, list[Path]] = {}
    if sides := find_sides(folder):
        named = {sample.stem: [sample.dark, *filter(None, [sample.reference])] for sample in pair_folders(*sides)}
    paired = {path for paths in named.values() for path in paths}
    loose = [path for path in photos if path not in paired]
    uses = Counter([*named, *(path.stem for path in loose)])
    return named | {
        path.stem if uses[path.stem] == 1 else path.relative_to(folder).as_posix(): [path] for path in loose
    }


def fingerprint_files(paths: Sequence[Path]) -> list[str]:
    with ThreadPoolExecutor(min(MAX_THREADS, os.cpu_count() or 1)) as pool:
        return list(pool.map(lambda path: fingerprint(read_rgb(path)), paths))


def audit(test: dict[str, list[Path]], train: Sequence[str], train_names: Sequence[str] | None) -> dict[str, Any]:
    """`train` holds fingerprints. With their `train_names`, each find also names a training image that it matches."""
    marks = iter(fingerprint_files([path for paths in test.values() for path in paths]))
    prints = {stem: [next(marks) for _ in paths] for stem, paths in test.items()}
    overlap = find_overlap(prints, train)
    matches = {}
    if train_names:
        found = [(kind, stem, mark) for kind, stems in overlap.items() for stem in stems for mark in prints[stem]]
        for (kind, stem, _), match in zip(found, closest_matches([mark for *_, mark in found], train), strict=True):
            if match and match[0] == kind:
                matches[stem] = train_names[match[1]]
    counts = {"test_images": len(test), "training_files": len(train)}
    return {"format_version": FORMAT_VERSION, **overlap, "matches": matches, **counts}
