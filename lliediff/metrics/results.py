"""The content of `metrics.json` and of `lliediff score --json`."""

import hashlib
import json
import math
import platform
from collections.abc import Iterable, Mapping
from importlib.metadata import version
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from lliediff import __version__
from lliediff.errors import UserError
from lliediff.metrics.catalog import METRICS, to_8_bits
from lliediff.metrics.intervals import RESAMPLES, Images, estimate, values_of

FORMAT_VERSION = 1


def mean_scores(images: Images) -> dict[str, float]:
    """Each metric's mean over the images for which it is defined. A metric that no image has is left out."""
    return {name: fmean(values.values()) for name in METRICS if (values := values_of(images, name))}


def build_results(images: Images, missing: Mapping[str, str], **provenance: Any) -> dict[str, Any]:
    """Per-image scores with their means, intervals, protocol and versions. `provenance` is stored as given."""
    mean, missing = mean_scores(images), dict(missing)
    partial: dict[str, str] = {}
    for name, metric in METRICS.items():
        if undefined := sum(name in scores and scores[name] is None for scores in images.values()):
            reason = f"no value for {undefined} of {len(images)} images: it needs {metric.needs}"
            (partial if name in mean else missing)[name] = reason
    intervals = {name: estimate(list(values_of(images, name).values())).interval for name in mean}
    return {
        "format_version": FORMAT_VERSION,
        "mean": mean,
        "interval": {name: interval and list(interval) for name, interval in intervals.items()},
        "missing": missing,
        "partial": partial,
        **provenance,
        "protocol": {
            "pixels": "8-bit RGB at full size",
            "mean": "of the per-image values",
            "interval": f"95% percentile bootstrap over images, {RESAMPLES} resamples",
            **{name: METRICS[name].protocol for name in mean},
        },
        "versions": {
            "lliediff": __version__,
            "python": platform.python_version(),
            **{package: version(package) for package in ("torch", "numpy", "opencv-python-headless")},
        },
        "images": {stem: dict(scores) for stem, scores in images.items()},
    }


def hash_image(pixels: np.ndarray) -> bytes:
    """Of the pixels as they are scored, so the file's format does not matter."""
    digest = hashlib.sha256(repr(pixels.shape).encode())
    digest.update(to_8_bits(pixels).data)
    return digest.digest()


def hash_image_set(hashes: Iterable[bytes]) -> str:
    """One SHA-256 from each image's `hash_image`, in any order."""
    return hashlib.sha256(b"".join(sorted(hashes))).hexdigest()


def read_results(path: Path) -> dict[str, Any]:
    """Stored results. Only `images` is required, so that other tools' scores can be compared too."""
    try:
        results = json.loads(path.read_bytes())  # as bytes, so that a byte-order mark and UTF-16 are understood
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path} is not JSON: {error}") from error
    results = results if isinstance(results, dict) else {}
    if (stored := results.get("format_version", FORMAT_VERSION)) != FORMAT_VERSION:
        raise UserError(f"{path} has format version {stored}; this lliediff reads {FORMAT_VERSION}. Upgrade lliediff")
    images = results.get("images")
    if not isinstance(images, dict) or not all(map(_are_scores, images.values())):
        raise UserError(f'{path} holds no results: expected {{"images": {{STEM: {{METRIC: finite number}}}}}}')
    return results


def _are_scores(scores: Any) -> bool:
    return isinstance(scores, dict) and all(
        value is None or (isinstance(value, int | float) and math.isfinite(value)) for value in scores.values()
    )
