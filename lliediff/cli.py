"""The `lliediff` command: dispatch only, so that each command pays for its own imports alone."""

import argparse
import importlib
import sys

from lliediff import __version__
from lliediff.errors import UserError

# Each module has `main(arguments: list[str]) -> int`.
COMMANDS = {
    "enhance": ("lliediff.commands.enhance", "brighten photos, folders and videos"),
    "train": ("lliediff.commands.train", "train a network"),
    "eval": ("lliediff.commands.evaluate", "score weights on a test set"),
    "profile": ("lliediff.commands.profile", "count parameters and operations, and time a network"),
    "score": ("lliediff.commands.score", "score any method's output folder"),
    "audit": ("lliediff.commands.audit", "find test images that also stand in a training set"),
    "report": ("lliediff.commands.report", "compare runs in one HTML file"),
    "export": ("lliediff.commands.export", "write GLMA as ONNX"),
    "fetch": ("lliediff.commands.fetch", "download or unpack LOL-v1"),
    "reproduce": ("lliediff.commands.reproduce", "train, evaluate and profile the rows of a paper's table"),
    "dashboard": ("lliediff.commands.dashboard", "build the ablation dashboard in W&B"),
}


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="lliediff",
        usage="lliediff COMMAND [ARGUMENTS]",
        description="Low-light image enhancement.\n\ncommands:\n"
        + "\n".join(f"  {name:<11}{job}" for name, (_, job) in COMMANDS.items()),
        epilog="`lliediff COMMAND --help` describes a command.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=__version__)
    parser.add_argument("command", choices=COMMANDS, metavar="COMMAND", help=argparse.SUPPRESS)
    command = parser.parse_args(sys.argv[1:2] or ["--help"]).command
    try:
        return importlib.import_module(COMMANDS[command][0]).main(sys.argv[2:])
    except (UserError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
