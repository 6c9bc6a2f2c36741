"""The report's gallery: the worst images, embedded as previews, with a slider and zoom."""

import base64
import json
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import zip_longest
from pathlib import Path

import cv2

from lliediff.errors import UserError
from lliediff.media.photos import read_rgb
from lliediff.metrics.catalog import METRICS, to_8_bits
from lliediff.metrics.intervals import values_of
from lliediff.reports.page import asset
from lliediff.reports.runs import Run
from lliediff.reports.scores import metric_names
from lliediff.reports.tables import escape, one_line

LONGEST_SIDE = 1600
ROLES = ("input", "output", "reference")
_JPEG = (cv2.IMWRITE_JPEG_QUALITY, 95, cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444)


def gallery(runs: Sequence[Run], count: int) -> str:
    """An HTML section with up to `count` images, taken from each run's worst in turn."""
    worst = dict.fromkeys(stem for stems in zip_longest(*map(_worst_first, runs)) for stem in stems if stem is not None)
    stems = list(worst)[:count]
    if not stems:
        return ""
    paths = [
        {stem: {role: run.picture(stem, role) for role in ROLES} for stem in stems if stem in run.images}
        for run in runs
    ]
    wanted = list(dict.fromkeys(p for by_stem in paths for roles in by_stem.values() for p in roles.values() if p))
    with ThreadPoolExecutor(4) as pool:
        previews = dict(zip(wanted, pool.map(_preview, wanted), strict=True))
    # Runs often hold copies of the same inputs and references, which are embedded once.
    index = {preview: place for place, preview in enumerate(dict.fromkeys(filter(None, previews.values())))}
    place_of = {path: index[preview] for path, preview in previews.items() if preview}
    lost = [path for path, preview in previews.items() if not preview]
    notes = [f"The {len(stems)} worst of {len(worst)} images; --images shows more."] if len(stems) < len(worst) else []
    notes += [f"{len(lost)} pictures could not be read, such as {lost[0]}."] if lost else []
    content = {
        "pictures": list(index),
        "metrics": [
            {"name": name, "label": metric.label, "digits": metric.digits, "higher": metric.higher_is_better}
            for name in metric_names(runs)
            for metric in [METRICS[name]]
        ],
        "runs": [
            {"name": one_line(run.name), "images": images}
            for run, by_stem in zip(runs, paths, strict=True)
            if (
                images := [
                    {"stem": one_line(stem), "scores": run.images[stem]}
                    | {role: place_of[path] for role, path in roles.items() if path in place_of}
                    for stem, roles in by_stem.items()
                    if roles["output"] in place_of
                ]
            )
        ],
    }
    viewer = ""
    if content["runs"]:
        notes.append(f"Previews are JPEG, at most {LONGEST_SIDE} pixels long; the scores come from the originals.")
        data = json.dumps(content).replace("<", "\\u003c")  # so that no name can end the script element
        viewer = (
            f"<style>{asset('gallery.css')}</style>{asset('gallery.html')}"
            f'<script type="application/json" id="gallery-data">{data}</script>'
            f'<script type="module">{asset("gallery.js")}</script>'
        )
    return f'<section><h2>Gallery</h2>{viewer}<p class="note">{escape(" ".join(notes))}</p></section>'


def _worst_first(run: Run) -> list[str]:
    """By the run's first metric. An image that it could not score, such as a black one, comes first."""
    name = next(iter(metric_names([run])), None)
    if name is None:
        return list(run.images)
    values, sign = values_of(run.images, name), 1 if METRICS[name].higher_is_better else -1
    return sorted(run.images, key=lambda stem: sign * values[stem] if stem in values else float("-inf"))


def _preview(path: Path) -> str | None:
    """A data URL; None if the file has moved or is damaged, which should not cost the rest of the report."""
    try:
        rgb = read_rgb(path)
    except UserError:
        return None
    if (scale := LONGEST_SIDE / max(rgb.shape[:2])) < 1:
        size = [max(1, round(side * scale)) for side in rgb.shape[1::-1]]
        rgb = cv2.resize(rgb, size, interpolation=cv2.INTER_AREA)
    _, encoded = cv2.imencode(".jpg", cv2.cvtColor(to_8_bits(rgb), cv2.COLOR_RGB2BGR), _JPEG)
    return "data:image/jpeg;base64," + base64.b64encode(encoded.tobytes()).decode()
