"""The report on one run or many."""

from collections.abc import Sequence
from pathlib import Path

from lliediff.errors import UserError
from lliediff.files import write_text
from lliediff.metrics.catalog import METRICS
from lliediff.reports import scores
from lliediff.reports.gallery import gallery
from lliediff.reports.page import figures, page
from lliediff.reports.plots import Series, plot
from lliediff.reports.runs import Run, load_runs
from lliediff.reports.tables import Table


def write_report(paths: Sequence[Path], target: Path, images: int = 24, title: str | None = None) -> list[Path]:
    """Write the page, and its tables beside it as TARGET-scores.md and so on. Returns the files, the page first."""
    if target.suffix.lower() not in (".html", ".htm") or target.is_dir():
        raise UserError(f"the report needs a file name that ends in .html, not {target}")
    runs = load_runs(paths)
    scored = [run for run in runs if run.images]
    tables: dict[str, Table] = {}
    if scored:
        tables["scores"] = scores.score_table(scored)
        if differences := scores.difference_table(scored):
            tables["differences"] = differences
    sections = [table.to_html() for table in tables.values()]
    sections += [gallery(scored, images), _curves(runs)]
    if config := scores.config_table(runs):
        sections.append(config.to_html(folded=len(config.header) == 2))
    if scored:
        tables["images"] = scores.image_table(scored)
        sections.append(scores.provenance_table(scored).to_html())
        sections += [table.to_html(folded=True) for table in (scores.protocol_table(scored), tables["images"])]
    unscored = [run.name for run in runs if not run.images]
    subtitle = "Low-light image enhancement" + (f". No test scores for {', '.join(unscored)}." if unscored else "")
    title = title or (runs[0].name if len(runs) == 1 else f"{len(runs)} runs compared")
    write_text(target, page(title, sections, subtitle))
    written = [target]
    for name, table in tables.items():
        written += table.write(target.with_name(f"{target.stem}-{name}"))
    return written


def _curves(runs: Sequence[Run]) -> str:
    names = dict.fromkeys(name for run in runs for name in run.curves)
    plots = []
    for name in sorted(names, key=lambda name: (name != "train/total", not name.startswith("val/"), "lr" in name)):
        repeats_total = all(run.curves.get(name) == run.curves.get("train/total") for run in runs)
        if name == "train/total" or not repeats_total:
            series = [Series(run.name, run.curves.get(name, [])) for run in runs]
            plots.append(plot(_curve_title(name), series, "step"))
    return figures("Training", plots)


def _curve_title(column: str) -> str:
    group, _, name = column.partition("/")
    if group == "val" and name in METRICS:
        return f"Validation {scores.heading(name)}"
    if column == "train/total":
        return "Training loss"
    return f"Learning rate, {name}" if group == "lr" and name else column.replace("_", " ").capitalize()
