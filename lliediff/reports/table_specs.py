"""What a paper's table holds: its rows as overrides, its columns, and the values that the paper printed."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

import yaml
from pydantic import BaseModel, ConfigDict, Field, PositiveInt, ValidationError, model_validator

from lliediff.errors import UserError
from lliediff.metrics.catalog import METRICS

FORMAT_VERSION = 1
TABLES = Path(__file__).parents[2] / "experiments" / "tables"


@dataclass(frozen=True)
class Cost:
    """A column that comes from profile.json."""

    label: str
    digits: int
    read: Callable[[Mapping[str, Any]], float]
    is_time: bool = False


COSTS = {
    "parameters": Cost("Params (M)", 3, lambda p: p["parameters"] / 1e6),
    "backbone_parameters": Cost("Backbone params (M)", 3, lambda p: (p["parameters"] - p["context_parameters"]) / 1e6),
    "context_parameters": Cost("ECAE params (M)", 3, lambda p: p["context_parameters"] / 1e6),
    "lcn_parameters": Cost("LCN params (M)", 3, lambda p: p["lcn_parameters"] / 1e6),
    "gmacs": Cost("GMACs", 2, lambda p: p["macs"] / 1e9),
    "gflops_per_step": Cost("GFLOPs/step", 1, lambda p: p["flops_per_step"] / 1e9),
    "ms_per_step": Cost("ms/step (sample)", 1, lambda p: 1e3 * p["seconds_per_step"], True),
    "ms_per_step_with_context": Cost("ms/step (image)", 1, lambda p: 1e3 * p["seconds_per_image"] / p["steps"], True),
    "ms_per_image": Cost("ms/image", 1, lambda p: 1e3 * p["seconds_per_image"], True),
    "sampling_ms": Cost("ms of sampling", 1, lambda p: 1e3 * p["seconds_per_step"] * p["steps"], True),
    "context_ms": Cost("ms of ECAE", 1, lambda p: 1e3 * p["context_seconds"], True),
}


class RowSpec(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)

    name: str
    overrides: list[str]
    weights_of: list[str] | None = None  # train with these overrides instead, for a row that only samples differently
    data: str = "lol_v1"
    test_folder: str | None = None  # test on the unpaired photos of a folder with this name


class TableSpec(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)

    name: str
    title: str
    columns: list[str] = Field(min_length=1)
    rows: list[RowSpec] = Field(min_length=1)
    compare_to: str | None = None
    average: str | None = None  # the name of a last row with the mean of the others
    published_exposure: Literal["blind", "reference"] = "blind"
    profile_size: tuple[PositiveInt, PositiveInt] = (400, 600)
    notes: list[str] = []
    published: dict[str, dict[str, float]] = {}  # by row and column

    @property
    def scores(self) -> list[str]:
        return [column for column in self.columns if column in METRICS]

    @property
    def costs(self) -> list[str]:
        return [column for column in self.columns if column in COSTS]

    @property
    def exposures(self) -> list[str]:
        return list(dict.fromkeys(["blind", self.published_exposure]))

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        names = [row.name for row in self.rows]
        if unknown := [column for column in self.columns if column not in METRICS and column not in COSTS]:
            raise ValueError(f"unknown column {unknown[0]}; there are {', '.join([*METRICS, *COSTS])}")
        if len(set(names)) < len(names):
            raise ValueError("two rows have the same name")
        if self.compare_to not in (None, *names):
            raise ValueError(f"compare_to names no row: {self.compare_to}")
        return self


def find_tables(name: str, paper: str | None = None) -> list[TableSpec]:
    """The tables for a name such as table4 (of each paper that has one), `all`, or the path of one's own file."""
    if name.lower().endswith((".yaml", ".yml")):
        return [_load(Path(name).expanduser(), {})]
    if not (TABLES / "published.yaml").is_file():
        raise UserError(
            "the papers' tables are in experiments/tables, which an installed wheel doesn't hold. "
            "Clone the repository, and run `make reproduce-table4` or `pip install -e .` in it"
        )
    paths = sorted(TABLES.glob(f"{paper or '*'}_table*.yaml"), key=lambda path: (path.stem[0], len(path.stem), path))
    chosen = [path for path in paths if name.lower() in ("all", path.stem, path.stem.partition("_")[2])]
    if not chosen:
        raise UserError(f"there is no {name}; choose from {', '.join(path.stem for path in paths)}, or all")
    published = _read(TABLES / "published.yaml")
    return [_load(path, published.get(path.stem, {})) for path in chosen]


def _load(path: Path, published: dict[str, Any]) -> TableSpec:
    try:
        return TableSpec.model_validate(_read(path) | {"name": path.stem, "published": published})
    except ValidationError as error:
        problem = error.errors()[0]
        raise UserError(f"{path}: {'.'.join(map(str, problem['loc'])) or 'the table'}: {problem['msg']}") from error


def _read(path: Path) -> dict[str, Any]:
    try:
        content = yaml.safe_load(path.read_bytes())
    except yaml.YAMLError as error:
        raise UserError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from error
    if not isinstance(content, dict):
        raise UserError(f"{path} is not a table: it needs a title, columns and rows")
    if (version := content.pop("format_version", FORMAT_VERSION)) != FORMAT_VERSION:
        raise UserError(f"{path} has table format {version}; upgrade lliediff to open it")
    return content
