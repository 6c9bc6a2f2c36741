"""Tables in the terminal."""

from pathlib import Path
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from lliediff.metrics.catalog import METRICS
from lliediff.reports.runs import Run
from lliediff.reports.scores import heading, image_table, score_notes
from lliediff.reports.tables import ABSENT, Cell, Number, Table, one_line


def print_table(table: Table) -> None:
    grid = RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for name, numeric in zip(table.header, table.numeric_columns(), strict=True):
        grid.add_column(_text(name), justify="right" if numeric else "left", overflow="fold")
    for row in table.rows:
        grid.add_row(*map(_text, row))
    console = Console() if Console().is_terminal else Console(width=1000)  # a log keeps each row on one line
    console.print(Text(one_line(table.title), style="bold"), grid)
    for note in table.notes:
        console.print(Text(one_line(note), style="dim"), soft_wrap=True)
    console.print()


def print_results(results: dict[str, Any], per_image: bool = False) -> None:
    """Print what `metrics.results.build_results` gave: the means, their intervals and every caveat."""
    run = Run("", Path(), results)
    if per_image:
        print_table(image_table([run]))
    rows: list[list[Cell]] = []
    for name, mean in results["mean"].items():
        number = Number(mean, METRICS[name].digits, results["interval"][name])
        rows.append([heading(name), Number(mean, number.digits), number.interval_text])
    count = len(run.images)
    print_table(Table(f"{count} image{'s' * (count != 1)}", ["Metric", "Mean", "Interval"], rows, score_notes([run])))


def _text(cell: Cell) -> Text:
    """As Text, so that brackets in a name are not read as markup."""
    if isinstance(cell, Number):
        return Text.assemble((cell.text, "bold" * cell.bold), (f" {cell.interval_text}".rstrip(), "dim"))
    return Text(one_line(ABSENT if cell is None else cell))
