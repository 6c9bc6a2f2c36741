"""Reading run folders: results, config and curves, each of which may be absent."""

import csv
import io
import json
import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from lliediff.errors import UserError
from lliediff.metrics.intervals import Images
from lliediff.metrics.results import read_results

RUN_FILES = ("metrics.json", "curves.csv")
MOST_RUNS, MOST_SETTINGS = 200, 10_000


@dataclass(frozen=True)
class Run:
    name: str
    folder: Path
    results: dict[str, Any]
    config: dict[str, str] = field(default_factory=dict)  # by dotted key
    curves: dict[str, list[tuple[float, float]]] = field(default_factory=dict)

    @property
    def images(self) -> Images:
        return self.results.get("images", {})

    def fact(self, *keys: str, kind: type = str) -> Any:
        """A nested entry of the results, or an empty `kind` if it is absent or of another kind."""
        value: Any = self.results
        for key in keys:
            value = value.get(key) if isinstance(value, dict) else None
        return value if isinstance(value, kind) else kind()

    def has_data_of(self, other: "Run") -> bool:
        """False if the fingerprints say that the two runs were scored on different images."""
        # The fingerprint of `eval` covers the inputs too, which a scored folder need not have.
        key = "fingerprint" if ("scored_folder" in self.results) == ("scored_folder" in other.results) else "references"
        ours, theirs = self.fact("data", key), other.fact("data", key)
        return ours == theirs or not ours or not theirs

    def picture(self, stem: str, role: str) -> Path | None:
        """Where an image's input, output or reference lies, if the run says."""
        if recorded := self.fact("sources", stem, role):
            return self.folder / recorded
        return self.folder / "images" / f"{stem}.png" if role == "output" else None


def load_runs(paths: Sequence[Path]) -> list[Run]:
    """Each path is a run folder, a folder with runs somewhere below it, or a results file."""
    # abspath, unlike resolve, keeps the name of a link.
    found = list(dict.fromkeys(Path(os.path.abspath(run)) for path in paths for run in _find(path)))  # noqa: PTH100
    found = list(dict.fromkeys(path.parent if path.name == "metrics.json" else path for path in found))
    if len(found) > MOST_RUNS:
        raise UserError(f"that is {len(found)} runs; a report takes at most {MOST_RUNS}")
    return [_load(name, path) for name, path in zip(_short_names(found), found, strict=True)]


def _find(path: Path) -> list[Path]:
    if path.is_file():
        return [path]
    if not path.is_dir():
        raise UserError(f"{path} does not exist")
    runs = []
    for folder, children, names in os.walk(path):
        is_run = any(name in names for name in RUN_FILES)
        runs += [Path(folder)] if is_run else []
        children[:] = [] if is_run else sorted(child for child in children if not child.startswith("."))
    if not runs:
        raise UserError(f"{path} holds no metrics.json. For a folder of images, first run `lliediff score DIR -o RUN`")
    return runs


def _short_names(paths: list[Path]) -> list[str]:
    """As many trailing parts of the paths as tell all of them apart."""
    for length in range(1, max(len(path.parts) for path in paths) + 1):
        names = [Path(*path.parts[-length:]).as_posix() for path in paths]
        if max(Counter(names).values()) == 1:
            break
    return names


def _load(name: str, path: Path) -> Run:
    if path.is_file():
        return Run(name, path.parent, read_results(path))
    results, config, curves = (path / file for file in ("metrics.json", "config.yaml", "curves.csv"))
    return Run(
        name,
        path,
        read_results(results) if results.exists() else {},
        _read_config(config) if config.exists() else {},
        _read_curves(curves) if curves.exists() else {},
    )


def _read_config(path: Path) -> dict[str, str]:
    import yaml

    settings: dict[str, str] = {}
    try:
        for key, value in _flatten(yaml.safe_load(path.read_bytes())):
            if len(settings) == MOST_SETTINGS:  # aliases let a short file stand for a huge tree
                raise UserError(f"{path} has more than {MOST_SETTINGS} settings")
            settings[key] = value
    except (yaml.YAMLError, RecursionError) as error:
        raise UserError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from error
    return settings


def _flatten(node: Any, key: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(node, list) and any(isinstance(item, dict | list) for item in node):
        node = dict(enumerate(node))
    if isinstance(node, dict) and node:
        for name, child in node.items():
            yield from _flatten(child, f"{key}.{name}" if key else str(name))
    elif key:
        yield key, node if isinstance(node, str) else json.dumps(node, default=str, ensure_ascii=False)


def _read_curves(path: Path) -> dict[str, list[tuple[float, float]]]:
    curves: dict[str, dict[float, float]] = defaultdict(dict)  # by step, so that a resumed run's later row wins
    try:
        rows = list(csv.DictReader(io.StringIO(path.read_text(encoding="utf-8-sig", errors="replace"))))
    except csv.Error as error:
        raise UserError(f"{path} is not valid CSV: {error}") from error
    for row in rows:
        for name, text in row.items():
            if name and name != "step" and text:
                with suppress(ValueError, TypeError, KeyError):  # a killed run's last row may be cut short
                    curves[name][float(row["step"])] = float(text)
    return {name: sorted(points.items()) for name, points in curves.items()}
