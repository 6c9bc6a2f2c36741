"""`lliediff fetch`."""

import argparse
import shlex
from pathlib import Path

from lliediff.errors import UserError


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="lliediff fetch",
        description="Download LOL-v1 (Wei, Wang, Yang and Liu, BMVC 2018), or unpack your own zip, and check it.",
    )
    parser.add_argument(
        "name", nargs="?", choices=["lol_v1"], help="the only set that can be fetched; see docs/data.md"
    )
    parser.add_argument("-o", "--out", type=Path, default=Path("data/lol_v1"), help="default: %(default)s")
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--zip", type=Path, metavar="FILE", help="a zip that you already have")
    source.add_argument("--url", help="default: a third party's copy on Hugging Face")
    parser.add_argument("--sha256", metavar="HEX", help="refuse a zip with any other hash")
    options = parser.parse_args(arguments)

    from rich.progress import BarColumn, DownloadColumn, Progress, TimeRemainingColumn

    from lliediff.data import fetch

    target, contents = options.out.expanduser(), fetch.LOL_V1
    if target.is_dir() and any(target.iterdir()):
        try:
            fetch.verify(target, contents)
        except UserError as error:
            raise UserError(f"{target} is neither empty nor LOL-v1 ({error}). Name another folder with -o") from error
        print(f"LOL-v1 is already in {target}.")
    else:
        origin = options.zip.expanduser() if options.zip else options.url or fetch.LOL_V1_URL
        print(f"Getting LOL-v1 from {origin}", flush=True)
        with Progress(BarColumn(), DownloadColumn(), TimeRemainingColumn(), transient=True) as bar:
            task = bar.add_task("", total=None)
            found = fetch.fetch(
                origin,
                target,
                contents,
                options.sha256,
                lambda done, size: bar.update(task, completed=done, total=size),
            )
        print(f"Unpacked into {target}. The zip's SHA-256 is {found}.")
    print(
        f"All {contents.train_count} training pairs decode at {contents.width}×{contents.height}, "
        f"and the {contents.test_count} test pairs are the official ones, pixel for pixel.\n"
        f"Next: lliediff train data=lol_v1 {shlex.quote(f'data.root={target}')} budget=small"
    )
    return 0
