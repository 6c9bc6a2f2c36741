"""`lliediff report`: compare runs in one HTML file."""

import argparse
from pathlib import Path

from lliediff.errors import UserError


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="lliediff report",
        description="Compare runs in one self-contained HTML file. Its tables also come as Markdown, CSV and LaTeX.",
    )
    parser.add_argument(
        "runs",
        nargs="+",
        type=Path,
        metavar="RUN_DIR",
        help="from train, eval or score -o; or a folder of runs; or a results file. The first is the baseline",
    )
    parser.add_argument("-o", "--output", type=Path, default=Path("report.html"), metavar="FILE.html")
    parser.add_argument("--images", type=int, default=24, metavar="N", help="the gallery's size (default: 24)")
    parser.add_argument("--title", help="the page's heading")
    options = parser.parse_args(arguments)
    if options.images < 0:
        raise UserError("--images can't be negative")
    from lliediff.reports.comparison import write_report

    runs = [path.expanduser() for path in options.runs]
    page, *tables = write_report(runs, options.output.expanduser(), options.images, options.title)
    print(f"Report: {page.absolute().as_uri()}")
    if tables:
        print(f"Its tables lie beside it as {', '.join(sorted({path.suffix for path in tables}))} files.")
    return 0
