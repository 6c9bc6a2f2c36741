"""`lliediff reproduce`."""

import argparse
import shlex
import sys
from pathlib import Path

from lliediff.commands.process import tune_process
from lliediff.errors import UserError


def main(arguments: list[str]) -> int:
    options = _parser().parse_intermixed_args(arguments)

    from filelock import FileLock, Timeout

    from lliediff.reports.table_specs import find_tables
    from lliediff.training.reproduce.plan import Request
    from lliediff.training.reproduce.session import Session

    budget = options.budget or ("small" if options.data else "smoke")
    out = options.out or Path("runs/reproduce") / (budget if options.data else f"synthetic-{budget}")
    data = options.data and options.data.expanduser().resolve()
    if data and not data.is_dir():
        raise UserError(f"{data} is not a folder. `lliediff fetch` gets LOL-v1, or unpacks your zip of it")
    overrides = [f"trainer.devices={options.devices}"] if options.devices else []
    overrides += [f"logger.mode={options.wandb}"] if options.wandb else []
    request = Request(out.expanduser().resolve(), budget, data, options.seeds, [*overrides, *options.overrides])
    session = Session(find_tables(options.table, options.paper), request, tune_process)
    session.announce()
    if options.dry_run:
        return 0
    request.out.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(request.out / ".lock", timeout=0):
            problems = session.run()
    except Timeout:
        raise UserError(f"another `lliediff reproduce` is running in {request.out}") from None
    if problems:
        print("\n".join(["error: these rows are incomplete; run again to retry them.", *problems]), file=sys.stderr)
    if session.setting.is_pipeline_check:
        print(_next_steps(options))
    return int(bool(problems))


def _next_steps(options: argparse.Namespace) -> str:
    data = shlex.quote(str(options.data or "data/lol_v1"))
    if options.table == "table4":
        start = f"make reproduce-table4{f' PAPER={options.paper}' * bool(options.paper)} DATA={data}"
        small, paper = f"{start} SEEDS=0,1,2", f"{start} BUDGET=paper"
    else:
        start = f"lliediff reproduce {shlex.quote(options.table)}{f' --paper {options.paper}' * bool(options.paper)}"
        small, paper = f"{start} --data {data} --seeds 0,1,2", f"{start} --data {data} --budget paper"
    program = Path(sys.executable).with_name("lliediff")  # `make` never activates its environment
    program = program.relative_to(Path.cwd()) if program.is_relative_to(Path.cwd()) else Path("lliediff")
    lines = [] if options.data else [f"{shlex.quote(str(program))} fetch   # LOL-v1; or add --zip FILE"]
    lines += [f"{small}   # scaled down, for a CPU", f"{paper}   # the published recipe, for a GPU"]
    return "\n  ".join(["That was a pipeline check. For the real thing:", *lines])


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="lliediff reproduce",
        description="Train, evaluate and profile every row of a table, and write it as Markdown, CSV, LaTeX and HTML. "
        "Run it again to go on where it stopped.",
    )
    parser.add_argument("table", metavar="TABLE", help="table1 to table12, all, or a YAML file of your own")
    parser.add_argument("overrides", nargs="*", metavar="OVERRIDE", help="as for `lliediff train`, for every row")
    parser.add_argument("--paper", choices=["eca", "glma"], help="default: each that has the table")
    parser.add_argument("--budget", choices=["smoke", "small", "paper"], help="default: small with --data, else smoke")
    parser.add_argument("--data", type=Path, metavar="DIR", help="LOL-v1, or a folder with several data sets in it")
    parser.add_argument("--devices", metavar="N", help="train each row on N devices")
    parser.add_argument("--seeds", type=_seeds, default=[0], metavar="0,1,2", help="default: 0")
    parser.add_argument("--wandb", choices=["online", "offline", "disabled"], help="default: offline")
    parser.add_argument("--out", type=Path, metavar="DIR", help="default: under runs/reproduce")
    parser.add_argument("--dry-run", action="store_true", help="say what would run and for how long, and stop")
    return parser


def _seeds(text: str) -> list[int]:
    words = text.strip("[]").replace(",", " ").split()
    if not words or not all(word.isdecimal() and int(word) < 2**32 for word in words):
        raise argparse.ArgumentTypeError(f"expected whole numbers such as 0,1,2, not {text!r}")
    return list(dict.fromkeys(map(int, words)))
