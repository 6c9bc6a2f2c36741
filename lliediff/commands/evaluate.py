"""`lliediff eval`."""

from lliediff.commands.process import tune_process


def main(arguments: list[str]) -> int:
    from lliediff.training.launch import launch

    tune_process()
    return launch("eval", arguments, "lliediff.training.evaluation.evaluate")
