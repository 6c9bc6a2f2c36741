"""`lliediff dashboard`."""

import argparse


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="lliediff dashboard", description="Save a view in W&B that compares the runs of a sweep."
    )
    parser.add_argument("--entity", required=True, help="your W&B user or team")
    parser.add_argument("--project", default="lliediff")
    parser.add_argument("--group", help="show only this sweep: the name of its folder")
    options = parser.parse_args(arguments)

    from lliediff.training.dashboard import publish

    print(publish(options.entity, options.project, options.group))
    return 0
