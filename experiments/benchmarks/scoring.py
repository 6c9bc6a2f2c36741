"""Time `lliediff score` against scikit-image, and each metric on a small and a large image.

python experiments/benchmarks/scoring.py OUTPUT_DIR REFERENCE_DIR
"""

import argparse
import json
import math
import statistics
import time
from pathlib import Path

import cv2
from processes import measure

from lliediff.data.pairing import pair_folders
from lliediff.media.photos import read_rgb
from lliediff.metrics.catalog import MetricSet
from lliediff.reports.tables import Cell, Number, Table

SIZES = ((600, 400), (4000, 3000))
# The script that people write by hand, with the quickest common reader.
SCIKIT_IMAGE = """
import json, sys
import numpy as np
from PIL import Image
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

protocol = dict(gaussian_weights=True, use_sample_covariance=False, data_range=255, channel_axis=2)
scores = []
for pair in zip(sys.argv[1::2], sys.argv[2::2]):
    a, b = (np.asarray(Image.open(path).convert("RGB")) for path in pair)
    scores.append([peak_signal_noise_ratio(a, b), structural_similarity(a, b, **protocol)])
print(json.dumps({"mean": dict(zip(["psnr", "ssim"], np.mean(scores, axis=0)))}))
"""


def run(arguments: list[str]) -> tuple[float, float, dict[str, float]]:
    """Wall seconds, CPU seconds and mean scores of a fresh Python process."""
    cost = measure(*arguments)
    return cost.seconds, cost.cpu_seconds, json.loads(cost.printed)["mean"]


def time_folder(outputs: Path, references: Path, repeats: int) -> Table:
    samples = pair_folders(outputs, references)
    ours = ["-m", "lliediff", "score", str(outputs), "--reference", str(references), "--metrics", "psnr,ssim", "--json"]
    theirs = ["-c", SCIKIT_IMAGE, *(str(path) for sample in samples for path in (sample.dark, sample.reference))]
    our_runs, their_runs = zip(*((run(ours), run(theirs)) for _ in range(repeats)), strict=True)
    if not all(math.isclose(value, their_runs[0][2][name], abs_tol=1e-4) for name, value in our_runs[0][2].items()):
        raise SystemExit(f"the scores differ: {our_runs[0][2]} and {their_runs[0][2]}")
    rows: list[list[Cell]] = []
    for index, clock in enumerate(("Wall", "CPU")):
        mine, peer = (statistics.median(result[index] for result in runs) for runs in (our_runs, their_runs))
        rows.append([clock, Number(mine), Number(peer), Number(peer / mine, 1)])
    title = f"PSNR and SSIM of {len(samples)} pairs, start-up and reading included"
    return Table(title, ["Seconds", "lliediff score", "scikit-image", "Ratio"], rows)


def time_metrics(outputs: Path, references: Path, repeats: int) -> Table:
    cv2.setNumThreads(1)
    sample = pair_folders(outputs, references)[0]
    pairs = [[cv2.resize(read_rgb(path), size) for path in (sample.dark, sample.reference)] for size in SIZES]
    rows: list[list[Cell]] = []
    for name in MetricSet(None, paired=True).names:  # those whose model files are at hand
        metric = MetricSet([name], paired=True)
        rows.append([name])
        for pair in pairs:
            times = []
            for _ in range(repeats):
                start = time.process_time()
                metric.score(name, *pair)
                times.append(time.process_time() - start)
            rows[-1].append(Number(1000 * statistics.median(times), 1))
    return Table("CPU milliseconds an image", ["Metric", *(f"{width}×{height}" for width, height in SIZES)], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("outputs", type=Path)
    parser.add_argument("references", type=Path)
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    for benchmark in (time_folder, time_metrics):
        print(benchmark(options.outputs, options.references, options.repeats).to_markdown())
