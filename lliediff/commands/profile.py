"""`lliediff profile`."""

from lliediff.commands.process import tune_process


def main(arguments: list[str]) -> int:
    from lliediff.training.launch import launch

    tune_process()
    return launch("profile", arguments, "lliediff.training.profiling.profile")
