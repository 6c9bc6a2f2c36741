"""`lliediff enhance`: brighten photos, folders and videos."""

import argparse
import signal
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import lliediff
from lliediff.commands.process import tune_process
from lliediff.errors import UserError

if TYPE_CHECKING:
    from lliediff.media.jobs import Job


def _parse(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="lliediff enhance",
        description="Brighten photos, folders and videos. Results keep their size, format, depth and metadata. "
        "An interrupted batch continues when it is run again.",
    )
    add = parser.add_argument
    add("inputs", nargs="+", type=_path, metavar="INPUT", help="photos, videos, or folders at any depth")
    add("-o", "--output", required=True, type=_path, metavar="OUT", help="a folder, or a file name for one input")
    add("--weights", metavar="W", help="a weights file, a run folder or a bundled name (default: glma)")
    add("--fast", action="store_true", help="run the network at reduced size; keeps more of the noise")
    add("--brightness", type=float, metavar="B", help="the result's mean level, between 0 and 1, such as 0.45")
    add("--steps", type=int, metavar="N", help="sampling steps, for diffusion weights")
    add("--device", metavar="D", help="cpu, cuda, cuda:1 or mps (default: the best there is)")
    add("--overwrite", action="store_true", help="replace results that exist; an input is never replaced")
    add("--format", choices=("jpg", "png", "tif", "webp"), help="for photos (default: the input's; RAW becomes tif)")
    add("--compare", action="store_true", help="also write each photo beside its result, as NAME.compare.EXT")
    add("--strip-metadata", action="store_true", help="drop EXIF and a video's tags; the colour profile stays")
    add(
        "--smoothing",
        type=float,
        default=1.0,
        metavar="S",
        help="seconds over which a video's tone is smoothed; 0 is off",
    )
    add("--tile", type=int, metavar="N", help="the side of the largest square run at once; less needs less memory")
    return parser.parse_intermixed_args(arguments)


def _path(text: str) -> Path:
    return Path(text).expanduser()


def main(arguments: list[str]) -> int:
    options = _parse(arguments)
    tune_process()
    from lliediff.inference.batch import Batch
    from lliediff.media.jobs import clear_partials, names_one_file, plan_jobs

    jobs = plan_jobs(options.inputs, options.output, options.format and f".{options.format}", options.compare)
    waiting = [job for job in jobs if options.overwrite or not all(path.exists() for path in job.outputs)]
    if not waiting and names_one_file(options.output):
        raise UserError(f"{options.output} exists; --overwrite replaces it")
    failed = 0
    if waiting:
        settings = {name: getattr(options, name) for name in ("fast", "brightness", "steps", "tile")}
        enhancer = lliediff.load(options.weights, options.device, **settings)
        enhancer.stream(options.smoothing)  # refuses a bad value before any work
        clear_partials(waiting)
        with _tidy_exit(), _progress_bar(waiting) as on_progress, warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="PIL")  # they name no file, and what matters becomes an error
            batch = Batch(enhancer, options.overwrite, options.strip_metadata, options.smoothing, on_progress)
            with closing(batch.run(waiting)) as outcomes:
                for job, error in outcomes:
                    if error is not None:
                        failed += 1
                        named = str(job.source) in str(error)
                        print(f"error: {error}" if named else f"error: {job.source}: {error}", file=sys.stderr)
    summary = f"{len(waiting) - failed} enhanced into {options.output}"
    if skipped := len(jobs) - len(waiting):
        summary += f"; {skipped} already there (--overwrite replaces them)"
    print(summary + (f"; {failed} failed" if failed else ""))
    return 1 if failed else 0


@contextmanager
def _tidy_exit() -> Iterator[None]:
    """Let `kill` unwind as Ctrl-C does, which removes the file being written."""
    previous = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)


@contextmanager
def _progress_bar(jobs: list["Job"]) -> Iterator[Callable[["Job", float], None]]:
    """Yield a function that takes the current job and the share of it that is done."""
    if not sys.stderr.isatty():
        yield lambda job, share: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

    places = {job: index for index, job in enumerate(jobs)}
    columns = BarColumn(), TaskProgressColumn(), TimeRemainingColumn(), TextColumn("{task.description}", markup=False)
    with Progress(*columns, console=Console(stderr=True), transient=True, speed_estimate_period=600) as progress:
        task = progress.add_task("", total=len(jobs))
        yield lambda job, share: progress.update(
            task, completed=places[job] + share, description=f"{places[job] + 1}/{len(jobs)} {job.source.name}"
        )
