"""A paper's table with our values. Published ones only ever stand in columns and plots that are named so."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

from lliediff.files import write_text
from lliediff.metrics.catalog import METRICS
from lliediff.metrics.results import read_results
from lliediff.reports.page import figures, page
from lliediff.reports.plots import Series, plot
from lliediff.reports.runs import Run
from lliediff.reports.scores import heading
from lliediff.reports.seeds import Repeated, difference, over_seeds
from lliediff.reports.table_specs import COSTS, TableSpec
from lliediff.reports.tables import Cell, Number, Table

Columns = dict[str, list[Cell]]


@dataclass(frozen=True)
class RowFiles:
    name: str
    scores: Mapping[tuple[str, int], Path]  # metrics.json, by exposure and seed
    profile: Path | None
    paper_profile: Path | None
    is_benchmark: bool  # run on the data that the paper used
    problems: Sequence[str] = ()


@dataclass(frozen=True)
class Setting:
    budget: str
    seeds: Sequence[int]
    overrides: Sequence[str]
    is_pipeline_check: bool


class Reproduction:
    def __init__(self, spec: TableSpec, rows: Sequence[RowFiles], setting: Setting) -> None:
        self.spec, self.rows, self.setting = spec, rows, setting
        self.title = f"{spec.title} (budget {setting.budget})"
        if setting.is_pipeline_check:
            self.title = f"Pipeline check, not a result. {self.title}"
        self._results = {path: read_results(path) for row in rows for path in row.scores.values()}
        self._profiles: dict[Path | None, Any] = {
            path: json.loads(path.read_bytes()) for row in rows for path in (row.profile, row.paper_profile) if path
        }
        self._names: list[Cell] = [row.name for row in rows]
        self._quality, self._cost = self._quality_columns(), self._cost_columns()

    def tables(self) -> list[Table]:
        """Quality, differences and cost, as far as the paper's table has them. The first has the general notes."""
        parts = [("Quality", self._quality, self._quality_notes()), ("Cost", self._cost, self._cost_notes())]
        tables: list[Table] = []
        for subject, columns, notes in parts:
            if columns:
                title = f"{self.title}: {subject.lower()}"
                tables.append(self._table(title, columns, notes if tables else [*self._general_notes(), *notes]))
        return [*tables, *filter(None, [self._differences()])]

    def write(self, folder: Path) -> Path:
        """Write NAME.md, .tex, .csv and .html, and return the last."""
        tables, stem = self.tables(), folder / self.spec.name
        # One wide sheet. It has no title, so each row says what it is.
        kind = "pipeline check" if self.setting.is_pipeline_check else "measured"
        marks: Columns = {"Run": [f"{kind}, budget {self.setting.budget}"] * len(self.rows)}
        self._table(self.title, self._quality | self._cost | marks, []).write(stem)
        write_text(Path(f"{stem}.md"), "\n".join(table.to_markdown() for table in tables))
        write_text(Path(f"{stem}.tex"), "\n".join(table.to_latex() for table in tables))
        sections = [table.to_html() for table in tables]
        sections.insert(1, figures("Plots", self._plots()))
        sections.append(self._runs(folder).to_html(folded=True))
        write_text(target := Path(f"{stem}.html"), page(self.title, sections))
        return target

    def _table(self, title: str, columns: Columns, notes: Sequence[str]) -> Table:
        rows = [list(cells) for cells in zip(self._names, *columns.values(), strict=True)]
        if self.spec.average and self._quality.keys() <= columns.keys():
            rows.append([self.spec.average, *(self._average(label, cells) for label, cells in columns.items())])
        return Table(title, ["Row", *columns], rows, notes)

    def _average(self, label: str, cells: list[Cell]) -> Cell:
        numbers = [cell for cell in cells if isinstance(cell, Number)]
        if len(numbers) < len(cells) or label == "Seeds" or label.endswith("SD over seeds"):
            return None
        return Number(fmean(number.value for number in numbers), max(number.digits for number in numbers))

    def _repeated(self, row: RowFiles, exposure: str, metric: str) -> Repeated | None:
        runs = [self._results[path]["images"] for (kind, _), path in row.scores.items() if kind == exposure]
        return over_seeds(runs, metric)

    def _published(self, row: RowFiles, column: str) -> float | None:
        if self.setting.is_pipeline_check or (column in METRICS and not row.is_benchmark):
            return None
        return self.spec.published.get(row.name, {}).get(column)

    def _published_column(self, label: str, column: str) -> Columns:
        values = [self._published(row, column) for row in self.rows]
        digits = max((len(f"{value:g}".partition(".")[2]) for value in values if value is not None), default=None)
        if digits is None:
            return {}
        return {f"{label}, published": [None if value is None else Number(value, digits) for value in values]}

    def _label(self, metric: str, exposure: str) -> str:
        if len(self.spec.exposures) == 1 or metric.endswith("gt_mean"):
            return heading(metric)
        return f"{heading(metric)}, {'blind' if exposure == 'blind' else 'reference exposure'}"

    def _quality_columns(self) -> Columns:
        columns: Columns = {}
        for metric in self.spec.scores:
            gt_mean = [(name, "blind") for name in [f"{metric}_gt_mean"] if name in METRICS]
            # The protocol that the paper is taken to use comes last, beside its value.
            last = (metric, self.spec.published_exposure)
            for name, exposure in [*dict.fromkeys(c for c in [(metric, "blind"), *gt_mean] if c != last), last]:
                scores, digits = [self._repeated(row, exposure, name) for row in self.rows], METRICS[name].digits
                estimates = [score.estimate if score else None for score in scores]
                columns[self._label(name, exposure)] = [
                    Number(e.mean, digits, e.interval) if e else None for e in estimates
                ]
            columns |= self._published_column(METRICS[metric].label, metric)
            spreads = [score.spread if score else None for score in scores]
            if len(self.setting.seeds) > 1:
                cells: list[Cell] = [None if spread is None else Number(spread, digits) for spread in spreads]
                columns[f"{self._label(*last)}, SD over seeds"] = cells
        if columns and len(self.setting.seeds) > 1:
            counts = [sum(kind == self.spec.published_exposure for kind, _ in row.scores) for row in self.rows]
            columns["Seeds"] = [Number(count, 0) for count in counts]
        return columns

    def _cost_of(self, path: Path | None, column: str) -> float | None:
        return COSTS[column].read(self._profiles[path]) if path else None

    def _cost_columns(self) -> Columns:
        columns: Columns = {}
        for column in self.spec.costs:
            cost = COSTS[column]
            sizes = {"as run": [row.profile for row in self.rows]}
            if not cost.is_time:
                sizes["paper size"] = [row.paper_profile for row in self.rows]
            for size, paths in sizes.items():
                values = [self._cost_of(path, column) for path in paths]
                columns[f"{cost.label}, {size}"] = [None if v is None else Number(v, cost.digits) for v in values]
            columns |= self._published_column(cost.label, column)
        return columns

    def _differences(self) -> Table | None:
        baseline = next((row for row in self.rows if row.name == self.spec.compare_to), None)
        if baseline is None or self.setting.is_pipeline_check:
            return None
        lines: list[list[Cell]] = []
        for metric in self.spec.scores:
            for exposure in self.spec.exposures:
                theirs, digits = self._repeated(baseline, exposure, metric), METRICS[metric].digits
                for row in self.rows:
                    ours = self._repeated(row, exposure, metric)
                    if row is not baseline and ours and theirs and (gap := difference(ours, theirs)):
                        change = Number(gap.over_images.mean, digits, gap.over_images.interval, signed=True)
                        margin = None if gap.seed_margin is None else Number(gap.seed_margin, digits)
                        lines.append([self._label(metric, exposure), row.name, change, margin, gap.verdict])
        note = (
            "Brackets: 95% bootstrap interval of the differences, paired by image. Seed noise: half of Welch's 95% "
            "interval over the seeds' means. A difference is above the noise if it passes both tests. Nothing "
            "corrects for the number of comparisons."
        )
        header = ["Score", "Row", "Difference", "Seed noise ±", "Above the noise"]
        return Table(f"Differences from {baseline.name}", header, lines, [note]) if lines else None

    def _general_notes(self) -> list[str]:
        notes = []
        if self.setting.is_pipeline_check:
            notes.append("These scores only show that every row runs. They say nothing about the methods.")
        elif self.setting.budget != "paper":
            notes.append("A scaled-down network, trained briefly, neither confirms nor refutes the paper.")
        if any(label.endswith(", published") for label in self._quality | self._cost):
            notes.append('Columns marked "published" are copied from the paper. All others were measured.')
        if self.spec.published and not self.setting.is_pipeline_check and not all(r.is_benchmark for r in self.rows):
            notes.append("Published scores are left out of rows that did not run on the paper's test set.")
        if self.setting.overrides:
            notes.append(f"Overrides: {' '.join(self.setting.overrides)}")
        expected = len(self.setting.seeds) * len(self.spec.exposures) if self.spec.scores else 0
        for row in self.rows:
            is_whole = len(row.scores) == expected and (not self.spec.costs or (row.profile and row.paper_profile))
            if not is_whole:
                notes.append(f"{row.name} is incomplete: {'; '.join(row.problems) or 'not run yet'}.")
        return [*notes, *self.spec.notes]

    def _quality_notes(self) -> list[str]:
        seeds = ", ".join(map(str, self.setting.seeds))
        notes = [
            f"Seeds: {seeds}. Scores are means over images and seeds; brackets are 95% bootstrap intervals over images."
        ]
        if any("GT-mean" in label for label in self._quality):
            notes.append("GT-mean scales the output to the reference's brightness, which a real photo doesn't offer.")
        if "reference" in self.spec.exposures:
            notes.append(
                "Reference exposure tells the network the reference's brightness, as the paper very likely did. "
                "Blind scores use nothing but the dark photo."
            )
        for path, results in self._results.items():
            run = Run("", path.parent, results)
            notes += [f"Data: {note.rstrip('.')}." for note in run.fact("data", "notes", kind=list)]
            missing = run.fact("missing", kind=dict) | run.fact("partial", kind=dict)
            notes += [f"{METRICS[name].label}: {missing[name]}." for name in self.spec.scores if name in missing]
            if seen := {stem for stems in run.fact("overlap", kind=dict).values() for stem in stems}:
                notes.append(f"{len(seen)} of {len(run.images)} test images show a scene that is also in training.")
        return list(dict.fromkeys(notes))

    def _cost_notes(self) -> list[str]:
        height, width = self.spec.profile_size
        notes = [f'For one {width}×{height} photo. "Paper size" is our network at the size that the paper describes.']
        for size, paths in (("as run", "profile"), ("at the paper's size", "paper_profile")):
            steps = {self._profiles[path]["steps"] for row in self.rows if (path := getattr(row, paths))}
            if len(steps) == 1 and steps != {1}:
                notes.append(f"Sampling takes {steps.pop()} steps {size}.")
        timed = {f"{p['device']} (threads: {p['threads']})" for p in self._profiles.values() if "device" in p}
        if timed:
            notes.append(f"Our times are from {', '.join(sorted(timed))}.")
        if any(COSTS[c].is_time and self._published_column("", c) for c in self.spec.costs):
            notes.append("Published times are from the authors' GPU, at the paper's size.")
        return notes

    def _plots(self) -> list[str]:
        """Each score against a cost; the paper's values get a plot of their own."""
        spec, plots = self.spec, []
        across = next((c for c in ("gflops_per_step", "gmacs", "ms_per_image", *spec.costs) if c in spec.costs), None)
        for column in spec.scores or spec.costs[-1:]:
            x_column = None if across == column else across
            ours, theirs = [], []
            for number, row in enumerate(self.rows):
                x = self._cost_of(row.profile, x_column) if x_column else number + 1
                ours.append(Series(row.name, [] if x is None else [(x, y) for y in self._heights(row, column)]))
                x = self._published(row, x_column) if x_column and self._published_column("", x_column) else number + 1
                y = self._published(row, column)
                theirs.append(Series(row.name, [] if x is None or y is None else [(x, y)]))
            label = self._label(column, spec.published_exposure) if column in METRICS else COSTS[column].label
            x_label = COSTS[x_column].label if x_column else "row"
            plots.append(plot(f"Measured: {label}", ours, x_label))
            x_label = x_label if x_column and self._published_column("", x_column) else "row"
            plots.append(plot(f"Published: {(METRICS | COSTS)[column].label}", theirs, x_label))
        return plots

    def _heights(self, row: RowFiles, column: str) -> list[float]:
        """A cost, or a score between the ends of its interval."""
        if column in COSTS:
            return [value for value in [self._cost_of(row.profile, column)] if value is not None]
        score = self._repeated(row, self.spec.published_exposure, column)
        return sorted([score.estimate.mean, *(score.estimate.interval or ())]) if score else []

    def _runs(self, folder: Path) -> Table:
        lines: list[list[Cell]] = [
            [row.name, str(seed), exposure, path.relative_to(folder).as_posix()]
            for row in self.rows
            for (exposure, seed), path in row.scores.items()
        ]
        return Table("Where the scores come from", ["Row", "Seed", "Exposure", "File"], lines)
