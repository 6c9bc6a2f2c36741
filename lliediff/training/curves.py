"""curves.csv: a row for each logged step and each validation."""

import csv
from pathlib import Path
from typing import Any

from lliediff.files import atomic_path


class Curves:
    """Lightning's CSVLogger deletes the file when a run resumes; this keeps it up to the checkpoint's step."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._columns = ["step"]

    def start(self, step: int) -> None:
        rows = [row for row in self._read() if int(row["step"]) <= step]
        self._columns = list(rows[0]) if rows else ["step"]
        self._rewrite(rows)

    def add(self, step: int, values: dict[str, float]) -> None:
        row = {"step": step} | {name: f"{value:.6g}" for name, value in values.items()}
        if new := [name for name in row if name not in self._columns]:
            self._columns += new
            self._rewrite(self._read())
        with self.path.open("a", newline="", encoding="utf-8") as file:
            csv.DictWriter(file, self._columns).writerow(row)

    def _read(self) -> list[dict[str, Any]]:
        if not self.path.exists():
            return []
        with self.path.open(newline="", encoding="utf-8") as file:
            return list(csv.DictReader(file))

    def _rewrite(self, rows: list[dict[str, Any]]) -> None:
        with atomic_path(self.path) as partial, partial.open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, self._columns)
            writer.writeheader()
            writer.writerows(rows)
