"""Runs the jobs that have no result yet, one after another."""

import shutil
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence

from lliediff.errors import UserError
from lliediff.metrics.catalog import MetricSet
from lliediff.training.reproduce.plan import Work
from lliediff.training.reproduce.processes import JobError, call_apart

TASKS = {
    "train": "lliediff.training.fit.train",
    "eval": "lliediff.training.evaluation.evaluate",
    "profile": "lliediff.training.profiling.profile",
}


def unfinished(works: Iterable[Work]) -> list[Work]:
    """Seed by seed, so that a whole table stands before the repeats begin."""
    works = list(works)
    seeds = list(dict.fromkeys(work.config.seed for work in works if work.kind == "train"))
    waiting = [work for work in works if not work.is_done]
    return sorted(waiting, key=lambda work: 0 if work.kind == "profile" else seeds.index(work.config.seed))


def check_metrics(works: Iterable[Work]) -> None:
    """A metric that can't run is an error now, not after hours of training."""
    named = {
        (names if isinstance(names, str) else ",".join(names), work.config.data.name != "unpaired")
        for work in works
        if work.kind == "eval" and (names := work.config.metrics) is not None
    }
    for names, paired in named:
        try:
            MetricSet(names.split(","), paired)
        except UserError as error:
            raise UserError(f"{error}. To go on with the metrics that can run, add metrics=null") from error


def estimate(works: Sequence[Work], prepare: Callable[[], None]) -> list[float] | None:
    try:
        return call_apart("lliediff.training.reproduce.estimate.estimate_seconds", (works,), prepare)
    except JobError:
        return None


def run(works: Sequence[Work], seconds: Sequence[float] | None, prepare: Callable[[], None]) -> Iterator[Work]:
    """Yields each job as it ends, with `error` set if it failed. `prepare` is called first in each job's process."""
    pace = {kind: [30.0, 30.0] for kind in TASKS}  # seconds taken and estimated; the start damps the first jobs
    for index, work in enumerate(works):
        if work.after and not work.after.is_done:
            continue
        progress = f"[{index + 1}/{len(works)}"
        if seconds:
            ahead = zip(works[index:], seconds[index:], strict=True)
            progress += f", {in_words(sum(guess * pace[job.kind][0] / pace[job.kind][1] for job, guess in ahead))} left"
        print(f"\n{progress}] {work.kind}: {work.title}")
        resumed = work.job.folder.exists()
        if resumed and work.kind == "eval":
            shutil.rmtree(work.job.folder)  # half of the images; only training can be continued
        started = time.monotonic()
        try:
            call_apart(TASKS[work.kind], (work.config, work.job), prepare)
        except JobError as error:
            work.error = str(error)
            print(f"error: {work.title}: {error}", file=sys.stderr)
        if seconds and not resumed and not work.error:
            pace[work.kind][0] += time.monotonic() - started
            pace[work.kind][1] += seconds[index]
        yield work


def in_words(seconds: float) -> str:
    for unit, size, most in (("minute", 60, 120), ("hour", 3600, 72)):
        if (count := max(1, round(seconds / size))) < most:
            return f"about {count} {unit}{'s' * (count > 1)}"
    return f"about {round(seconds / 86400)} days"
