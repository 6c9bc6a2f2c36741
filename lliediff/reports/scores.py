"""The tables that compare runs, with the notes that keep their numbers from misleading."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import compress

from lliediff.metrics.catalog import METRICS
from lliediff.metrics.intervals import FEW_IMAGES, estimate, paired_difference, values_of
from lliediff.reports.runs import Run
from lliediff.reports.tables import Cell, Number, Table

INTERVAL_NOTE = "Brackets hold 95% bootstrap intervals over the images."
GT_MEAN_NOTE = "GT-mean scores first scale each output to its reference's brightness, so they are not blind."


def metric_names(runs: Sequence[Run]) -> list[str]:
    return [name for name in METRICS if any(values_of(run.images, name) for run in runs)]


def heading(name: str) -> str:
    return f"{METRICS[name].label} {'↑' if METRICS[name].higher_is_better else '↓'}"


def score_table(runs: Sequence[Run]) -> Table:
    names = metric_names(runs)
    comparable = all(run.images.keys() == runs[0].images.keys() and all(map(run.has_data_of, runs)) for run in runs)
    rows: list[list[Cell]] = [[_with_exposure(run), Number(len(run.images), 0)] for run in runs]
    for name in names:
        values = [list(values_of(run.images, name).values()) for run in runs]
        estimates = [estimate(sample) if sample else None for sample in values]
        means = [found.mean for found in estimates if found and found.count == len(runs[0].images)]
        best = (max if METRICS[name].higher_is_better else min)(means) if comparable and len(means) > 1 else None
        digits = METRICS[name].digits
        for row, found in zip(rows, estimates, strict=True):
            row.append(Number(found.mean, digits, found.interval, bold=found.mean == best) if found else None)
    notes = [] if comparable else ["These runs were not scored on the same images, so their means can't be compared."]
    return Table("Scores", ["Run", "Images", *map(heading, names)], rows, [*notes, *score_notes(runs)])


def score_notes(runs: Sequence[Run]) -> list[str]:
    """How to read the scores, then each caveat once, with the runs that it concerns unless it concerns all."""
    concerned = defaultdict(list)
    for run in runs:
        for note in _caveats(run):
            concerned[note].append(run.name)
    notes = [INTERVAL_NOTE] if any(len(run.images) > 1 for run in runs) else []
    notes += [GT_MEAN_NOTE] if any(name.endswith("gt_mean") for name in metric_names(runs)) else []
    return notes + [note if len(who) == len(runs) else f"{', '.join(who)}: {note}" for note, who in concerned.items()]


def difference_table(runs: Sequence[Run]) -> Table | None:
    """Each run minus the first, image by image: far more sensitive than comparing two intervals."""
    baseline, names = runs[0], metric_names(runs)
    rows: list[list[Cell]] = []
    for run in runs[1:]:
        if (shared := len(run.images.keys() & baseline.images.keys())) and run.has_data_of(baseline):
            rows.append([_with_exposure(run), Number(shared, 0)])
            for name in names:
                found, digits = paired_difference(run.images, baseline.images, name), METRICS[name].digits
                cell = Number(found.mean, digits, found.interval, True, found.is_significant) if found else None
                rows[-1].append(cell)
    notes = [
        "Each run minus the baseline, on the images that both scored. "
        f"Bold: the 95% interval excludes zero, on {FEW_IMAGES} images or more. "
        "It covers the choice of test images, not the training seed."
    ]
    header = ["Run", "Images", *map(heading, names)]
    return Table(f"Paired differences from {_with_exposure(baseline)}", header, rows, notes) if rows else None


def image_table(runs: Sequence[Run]) -> Table:
    names = metric_names(runs)
    rows: list[list[Cell]] = [
        [*([run.name] if len(runs) > 1 else []), stem, *(_number(scores.get(name), name) for name in names)]
        for run in runs
        for stem, scores in run.images.items()
    ]
    return Table("Each image", [*(["Run"] if len(runs) > 1 else []), "Image", *map(heading, names)], rows)


def provenance_table(runs: Sequence[Run]) -> Table:
    header = ["Run", "Data", "Data fingerprint", "Weights' SHA-256", "Exposure", "lliediff", "Seconds an image"]
    rows: list[list[Cell]] = []
    for run in runs:
        facts = [run.fact("data", "name"), run.fact("data", "fingerprint")[:12], run.fact("weights", "sha256")[:12]]
        facts += [run.fact("exposure"), run.fact("versions", "lliediff")]
        seconds = run.fact("seconds_per_image", kind=float)
        rows.append([run.name, *(fact or None for fact in facts), Number(seconds, 3) if seconds else None])
    filled = [any(column) for column in zip(*rows, strict=True)]
    return Table("Provenance", list(compress(header, filled)), [list(compress(row, filled)) for row in rows])


def protocol_table(runs: Sequence[Run]) -> Table:
    rules = (rule for run in runs for rule in run.fact("protocol", kind=dict).items())
    return Table("Protocol", ["Of", "Rule"], list(dict.fromkeys((_label(key), str(text)) for key, text in rules)))


def config_table(runs: Sequence[Run]) -> Table | None:
    """The settings in which runs differ; or all of them, if only one run has a config."""
    runs = [run for run in runs if run.config]
    keys = dict.fromkeys(key for run in runs for key in run.config if key != "output_dir")
    rows: list[list[Cell]] = [[key, *(run.config.get(key) for run in runs)] for key in keys]
    if len(runs) > 1:
        rows = [row for row in rows if len(set(row[1:])) > 1]
    title = "Config differences" if len(runs) > 1 else "Config"
    return Table(title, ["Setting", *(run.name for run in runs)], rows) if rows else None


def _number(value: float | None, name: str) -> Number | None:
    return None if value is None else Number(value, METRICS[name].digits)


def _label(name: str) -> str:
    return METRICS[name].label if name in METRICS else name.capitalize()


def _with_exposure(run: Run) -> str:
    """The label stands in the name, so that it survives in CSV and in a pasted row."""
    exposure = run.fact("exposure")
    return f"{run.name} ({exposure} exposure)" if exposure in ("reference", "user") else run.name


def _caveats(run: Run) -> Iterator[str]:
    if run.fact("exposure") == "reference":
        yield "The network was told each reference's brightness, so no score here is blind."
    if run.fact("exposure") == "unknown" and run.fact("data", "references"):
        yield "Scored from files: whether the method used the references' brightness is not known."
    if 1 < len(run.images) < FEW_IMAGES:
        yield f"With fewer than {FEW_IMAGES} images, the intervals are too narrow."
    identical, same_scene = (len(run.fact("overlap", kind, kind=list)) for kind in ("identical", "same_scene"))
    if identical:
        yield f"{identical} of the {len(run.images)} test images are identical to training images."
    if same_scene:
        yield f"{same_scene} of the {len(run.images)} test images show a scene that is also in the training set."
    yield from map(str, run.fact("data", "notes", kind=list))
    for key, state in (("missing", "is missing"), ("partial", "is partial")):
        for name, reason in run.fact(key, kind=dict).items():
            yield f"{_label(name)} {state}: {reason}."
