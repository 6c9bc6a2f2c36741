"""Scoring a folder of any method's outputs, under the same protocol as `eval`."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from pathlib import Path
from threading import Lock
from typing import Any

from lliediff.data.pairing import pair_folders, photos_by_stem
from lliediff.media.photos import read_rgb
from lliediff.metrics.catalog import MetricSet, Scores
from lliediff.metrics.results import build_results, hash_image, hash_image_set

MOST_THREADS = 8
LARGE_IMAGE = 4_000_000  # pixels


def score_folder(
    folder: Path,
    reference_dir: Path | None = None,
    names: Sequence[str] | None = None,
    *,
    input_dir: Path | None = None,
    device: str = "cpu",
    on_progress: Callable[[int, int], None] = lambda done, total: None,
) -> dict[str, Any]:
    """The results of `build_results`. With `input_dir`, images are filed under the inputs' stems, as `eval` does."""
    files = {stem: {"output": path} for stem, path in photos_by_stem(folder).items()}
    for role, partner_dir in (("reference", reference_dir), ("input", input_dir)):
        for sample in pair_folders(folder, partner_dir) if partner_dir else ():
            assert sample.reference is not None
            files[sample.stem][role] = sample.reference
    only_adds_words = reference_dir and all(paths["reference"].stem in stem for stem, paths in files.items())
    naming_role = "input" if input_dir else "reference" if only_adds_words else "output"  # 1_fake_B is filed as 1
    files = {paths[naming_role].stem: paths for paths in files.values()}
    metrics = MetricSet(names, paired=reference_dir is not None)
    uses_torch = any(name.startswith("lpips") for name in metrics.names)
    one_at_a_time, hashes = Lock(), []

    def score(stem: str) -> Scores:
        output = read_rgb(files[stem]["output"])
        reference = read_rgb(files[stem]["reference"]) if reference_dir else None
        if reference is not None or input_dir:
            hashes.append(hash_image(read_rgb(files[stem]["input"]) if reference is None else reference))
        # torch has threads of its own, and several large images at once would take too much memory.
        with one_at_a_time if uses_torch or output.size > 3 * LARGE_IMAGE else nullcontext():
            return metrics.score(str(files[stem]["output"]), output, reference, device)

    images: dict[str, Scores] = {}
    with ThreadPoolExecutor(min(os.cpu_count() or 1, MOST_THREADS)) as pool:
        for stem, scores in zip(files, pool.map(score, files), strict=True):
            images[stem] = scores
            on_progress(len(images), len(files))
    data_dir, fingerprint = reference_dir or input_dir, hash_image_set(hashes) if hashes else None
    return build_results(
        images,
        metrics.missing,
        scored_folder=str(folder.absolute()),
        exposure="unknown",
        data={
            "name": "paired" if reference_dir else "unpaired",
            "root": data_dir and str(data_dir.absolute()),
            "fingerprint": fingerprint,
            "references": fingerprint if reference_dir else None,
            "notes": [],
        },
        sources={stem: {role: str(path.absolute()) for role, path in paths.items()} for stem, paths in files.items()},
    )
