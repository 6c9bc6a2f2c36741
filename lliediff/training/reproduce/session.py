"""One call of `lliediff reproduce`: plan the tables, say what lies ahead, run it, and write what there is."""

from collections.abc import Callable, Sequence

from lliediff.errors import UserError
from lliediff.reports.comparison import write_report
from lliediff.reports.reproduction import Reproduction, Setting
from lliediff.reports.table_specs import TableSpec
from lliediff.reports.terminal import print_table
from lliediff.training.reproduce import runner
from lliediff.training.reproduce.plan import Planner, Request
from lliediff.training.run_folder import is_free

GALLERY_IMAGES = 6


class Session:
    """`prepare` is called first in the process of each job."""

    def __init__(self, tables: Sequence[TableSpec], request: Request, prepare: Callable[[], None]) -> None:
        self.request, self.prepare = request, prepare
        self.planner = Planner(request)
        self.tables = [(table, self.planner.plan(table)) for table in tables]
        self.rows = [row for _, rows in self.tables for row in rows]
        if all(row.no_data for row in self.rows):
            raise UserError(self.rows[0].no_data)
        trains = any(table.scores for table in tables)
        is_check = request.budget == "smoke" or (trains and request.data is None)
        overrides = [override for override in request.overrides if not is_free(override.partition("=")[0])]
        self.setting = Setting(request.budget, request.seeds, overrides, is_check)
        self.waiting = runner.unfinished(self.planner.works.values())
        self.seconds: list[float] | None = None

    def announce(self) -> None:
        request, total = self.request, len(self.planner.works)
        names = ", ".join(table.name for table, _ in self.tables)
        print(f"Tables: {names} ({len(self.rows)} row{'s' * (len(self.rows) > 1)})")
        for source in self.planner.inputs.sources.values():
            print(f"Data:   {source.description}")
        for reason in dict.fromkeys(row.no_data for row in self.rows if row.no_data):
            print(f"Absent: {reason}. Its rows stay empty.")
        print(f"Budget: {request.budget}{', a pipeline check' * self.setting.is_pipeline_check}")
        print(f"Seeds:  {', '.join(map(str, request.seeds))}\nOutput: {request.out}")
        print(f"Jobs:   {len(self.waiting)} to run, {total - len(self.waiting)} finished already", flush=True)
        if self.waiting:
            runner.check_metrics(self.waiting)
            self.seconds = runner.estimate(self.waiting, self.prepare)
            guess = self.seconds and f"{runner.in_words(sum(self.seconds))} on this machine, as a first guess"
            print(f"Time:   {guess or 'unknown; timing the networks failed'}", flush=True)

    def run(self) -> list[str]:
        """Returns a line for each problem that left a row incomplete."""
        self._write()  # no table of an earlier config stays behind, however this run ends
        try:
            for work in runner.run(self.waiting, self.seconds, self.prepare):
                if work.kind == "eval":
                    self._write()  # a run can take days, and its table fills as it goes
        finally:
            reproductions = self._write()
        print()
        for reproduction in reproductions:
            for part in reproduction.tables():
                print_table(part)
        for table, rows in self.tables:
            stem = self.request.out / table.name
            print(f"Wrote {stem}.html, .md, .csv and .tex")
            if runs := list(filter(None, (row.shown_run() for row in rows))):
                page = write_report(runs, self.request.out / "galleries" / f"{table.name}.html", GALLERY_IMAGES)[0]
                print(f"  pictures and training curves: {page}")
        return [
            f"  {table.name}, {row.spec.name}: {problem}"
            for table, rows in self.tables
            for row in rows
            for problem in row.problems
        ]

    def _write(self) -> list[Reproduction]:
        written = [Reproduction(table, [row.files() for row in rows], self.setting) for table, rows in self.tables]
        for reproduction in written:
            reproduction.write(self.request.out)
        return written
