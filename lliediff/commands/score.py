"""`lliediff score`: score any method's output folder."""

import argparse
import json
import sys
from pathlib import Path

from lliediff.commands.process import tune_process
from lliediff.errors import UserError
from lliediff.files import write_json

METRIC_HELP = (
    "comma-separated, from psnr, ssim, psnr_gt_mean, ssim_gt_mean, lpips_alex, lpips_vgg, niqe and brisque, or all. "
    "Naming a metric downloads its model once (default: those that can run without a download, except lpips_vgg)"
)


def main(arguments: list[str]) -> int:
    options = _parse(arguments)
    from lliediff.metrics.folders import score_folder
    from lliediff.metrics.results import read_results

    tune_process()
    target = options.output and options.output / "metrics.json"
    if target and target.exists() and "scored_folder" not in read_results(target):
        raise UserError(f"{target} holds another run's results; choose another -o")
    if options.output and options.output.is_file():
        raise UserError(f"{options.output} is a file; -o takes a folder")
    if options.device != "cpu":
        from lliediff.inference.enhancer import choose_device

        options.device = str(choose_device(options.device))
    names = None if options.metrics is None else options.metrics.split(",")
    results = score_folder(
        options.folder, options.reference, names, input_dir=options.input, device=options.device, on_progress=_progress
    )
    if options.json:
        print(json.dumps(results, indent=2, allow_nan=False))
    else:
        from lliediff.reports.terminal import print_results

        print_results(results, per_image=options.per_image)
    if not results["mean"]:
        raise UserError("no metric could run: " + "; ".join(f"{k}: {why}" for k, why in results["missing"].items()))
    if target:
        write_json(target, results)
    return 0


def _parse(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="lliediff score", description="Score any method's output folder, under the protocol of `lliediff eval`."
    )
    parser.add_argument("folder", type=_path, metavar="DIR", help="the enhanced images")
    parser.add_argument("--reference", type=_path, metavar="DIR", help="the well-lit images, paired by name")
    parser.add_argument("--metrics", metavar="A,B", help=METRIC_HELP)
    parser.add_argument("--json", action="store_true", help="print the full results as JSON")
    parser.add_argument("--per-image", action="store_true", help="also print each image's scores")
    parser.add_argument("-o", "--output", type=_path, metavar="RUN_DIR", help="write metrics.json there, for `report`")
    parser.add_argument("--input", type=_path, metavar="DIR", help="the dark images, for the report's gallery")
    parser.add_argument("--device", default="cpu", help="where LPIPS runs, such as cuda (default: cpu)")
    return parser.parse_args(arguments)


def _path(text: str) -> Path:
    return Path(text).expanduser()


def _progress(done: int, total: int) -> None:
    if sys.stderr.isatty():
        print(f"scored {done} of {total}\r" if done < total else "\x1b[K", end="", file=sys.stderr, flush=True)
