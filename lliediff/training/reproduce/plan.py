"""Turns a table into jobs. A job's folder is named by a hash of all that decides its result.

So a finished job is found again, tables share what they have in common, and a changed job starts afresh.
"""

import copy
import hashlib
import json
import os
import platform
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from hydra import compose, initialize_config_dir
from omegaconf import DictConfig, OmegaConf

from lliediff.errors import UserError
from lliediff.reports.reproduction import RowFiles
from lliediff.reports.table_specs import COSTS, RowSpec, TableSpec
from lliediff.training.launch import CONF, Job, quote_path, user_errors
from lliediff.training.reproduce.inputs import Inputs, Source, digest_at
from lliediff.training.run_folder import flatten, is_free

Kind = Literal["train", "eval", "profile"]
FIDELITY = ["psnr", "ssim", "psnr_gt_mean", "ssim_gt_mean"]
_RESERVED = {
    **{"budget": "use --budget", "data.root": "use --data", "seed": "use --seeds", "output_dir": "use --out"},
    **{"experiment": "each row names its own", "exposure": "the table sets it", "resume": "it always resumes"},
}


@dataclass(frozen=True)
class Request:
    out: Path
    budget: str
    data: Path | None = None
    seeds: Sequence[int] = (0,)
    overrides: Sequence[str] = ()


@dataclass(eq=False)
class Work:
    kind: Kind
    title: str
    config: DictConfig
    job: Job
    after: "Work | None" = None  # the training whose weights it scores
    images: int = 0  # that it enhances
    pairs: int = 0  # that it trains and validates on
    error: str | None = None

    @property
    def result(self) -> Path:
        return self.job.folder / ("profile.json" if self.kind == "profile" else "metrics.json")

    @property
    def is_done(self) -> bool:
        return self.result.is_file() and (self.after is None or self.after.is_done)


@dataclass
class RowPlan:
    spec: RowSpec
    scores: dict[tuple[str, int], Work] = field(default_factory=dict)  # by exposure and seed
    profile: Work | None = None
    paper_profile: Work | None = None
    is_benchmark: bool = False
    no_data: str | None = None

    @property
    def problems(self) -> list[str]:
        works = [
            *(work.after for work in self.scores.values()),
            *self.scores.values(),
            self.profile,
            self.paper_profile,
        ]
        errors = [f"{work.kind} failed: {work.error}" for work in works if work and work.error]
        return list(dict.fromkeys([*filter(None, [self.no_data]), *errors]))

    def files(self) -> RowFiles:
        """The results that exist now."""
        profile, paper = (work.result if work and work.is_done else None for work in (self.profile, self.paper_profile))
        scores = {key: work.result for key, work in self.scores.items() if work.is_done}
        return RowFiles(self.spec.name, scores, profile, paper, self.is_benchmark, self.problems)

    def shown_run(self) -> Path | None:
        """The folder for a gallery: the training's own, which has curves too, if it scored what this row scores."""
        work = next((work for work in self.scores.values() if work.is_done), None)
        if work and work.after and not (self.spec.weights_of or self.spec.test_folder):
            work = work.after
        return work.job.folder if work else None


class Planner:
    def __init__(self, request: Request) -> None:
        self.request, self.inputs = request, Inputs(request.data)
        self.works: dict[str, Work] = {}
        self._composed: dict[tuple[str, ...], DictConfig] = {}
        self._overrides = [quote_path(override, sweeping=False) for override in request.overrides]
        self._set_by_user = {key.lstrip("+~"): value for key, _, value in (o.partition("=") for o in self._overrides)}
        for key in self._set_by_user.keys() & _RESERVED.keys():
            raise UserError(f"{key} can't be overridden here: {_RESERVED[key]}")
        if request.data is None and self._set_by_user.get("data", "synthetic") != "synthetic":
            raise UserError(f"data={self._set_by_user['data']} needs --data DIR")
        if (here := str(Path.cwd())) not in sys.path:
            sys.path.append(here)  # for a `_target_` in the user's own module

    def plan(self, table: TableSpec) -> list[RowPlan]:
        with initialize_config_dir(str(CONF), version_base="1.3"), user_errors():
            return [self._row(table, row) for row in table.rows]

    def _row(self, table: TableSpec, row: RowSpec) -> RowPlan:
        plan, title = RowPlan(row), f"{table.name}, {row.name}"
        name = self._set_by_user.get("data") or (row.data if self.request.data else "synthetic")
        config = self._config(row.overrides, name)
        if table.costs:
            timed = any(COSTS[column].is_time for column in table.costs)
            plan.profile = self._profile(title, table, row, config, timed=timed)
            paper = self._compose(*row.overrides, f"data={name}", "budget=paper")
            plan.paper_profile = self._profile(f"{title}, paper size", table, row, paper, timed=False)
        if not table.scores:
            plan.is_benchmark = True
            return plan
        try:
            source = self.inputs.dataset(config.data.name)
            test = self.inputs.unpaired(row.test_folder) if row.test_folder and self.request.data else source
        except UserError as error:
            plan.no_data = str(error)
            return plan
        plan.is_benchmark = source.is_benchmark and name == row.data and not config.data.limit
        recipe = row.weights_of or row.overrides
        trained = self._config(recipe, name)
        for seed in self.request.seeds:
            training = self._train(f"{title}, seed {seed}", table, recipe, trained, source, seed)
            for exposure in table.exposures:
                plan.scores[exposure, seed] = self._eval(title, table, training, config, test, exposure)
        return plan

    def _config(self, overrides: Sequence[str], data: str) -> DictConfig:
        return self._compose(*overrides, f"data={data}", f"budget={self.request.budget}", *self._overrides)

    def _compose(self, *overrides: str) -> DictConfig:
        if overrides not in self._composed:  # Hydra takes a tenth of a second for each
            self._composed[overrides] = compose("train", list(overrides))
            OmegaConf.resolve(self._composed[overrides])
        return self._composed[overrides]

    def _train(
        self, title: str, table: TableSpec, recipe: list[str], base: DictConfig, source: Source, seed: int
    ) -> Work:
        config = copy.deepcopy(base)
        config.seed, config.resume, config.data.root = seed, True, _text(source.root)
        settings = {key: value for key, value in _flat(config).items() if not is_free(key)}
        files = [source.digest, digest_at(config.init_weights), digest_at(config.data.extra_photos_dir)]
        identity = [settings, files, self.inputs.code(settings)]
        work = self._work("train", title, f"{_slug(recipe)}-seed{seed}", config, identity, table)
        work.images, work.pairs = (min(n, config.data.limit or n) for n in (source.test_count, source.train_count))
        return work

    def _eval(self, title: str, table: TableSpec, training: Work, row: DictConfig, test: Source, exposure: str) -> Work:
        trained = training.config
        unpaired = test.name == "unpaired"
        if "metrics" in self._set_by_user:
            metrics = row.metrics
        elif self.request.data is None and not set(table.scores) <= set(FIDELITY):
            metrics = None  # a pipeline check downloads nothing
        else:
            metrics = list(dict.fromkeys([*([] if unpaired else FIDELITY), *table.scores]))
        config = OmegaConf.create(
            {
                "weights": _text(training.job.folder / "weights.safetensors"),
                "model": row.model,
                "data": OmegaConf.merge(_plain(trained.data), {"name": test.name, "root": _text(test.root)}),
                "split": "test",
                "sampler": row.sampler,
                "exposure": None if exposure == "blind" else exposure,
                "metrics": metrics,
                "seed": trained.seed,
                "device": _device(row),
            }
        )
        settings = {key: value for key, value in _flat(config).items() if key not in ("weights", "device")}
        settings = {key: value for key, value in settings.items() if not (key.startswith("data.") and is_free(key))}
        identity = [training.job.folder.name.rpartition("-")[2], settings, test.digest]
        title = f"{title}, seed {trained.seed}, exposure {exposure}"
        work = self._work("eval", title, f"{training.job.name}-{exposure}", config, identity, table)
        work.after, work.images = training, min(test.test_count, trained.data.limit or test.test_count)
        return work

    def _profile(self, title: str, table: TableSpec, row: RowSpec, source: DictConfig, *, timed: bool) -> Work:
        height, width = table.profile_size
        config = OmegaConf.create({"model": source.model, "sampler": source.sampler, "weights": None, "time": timed})
        config.update({"height": height, "width": width, "device": _device(source) if timed else None})
        settings = _flat(config)
        machine = [platform.node(), *map(os.environ.get, ("OMP_NUM_THREADS", "CUDA_VISIBLE_DEVICES"))]
        identity = [settings, self.inputs.code(settings), timed and machine]
        return self._work("profile", title, _slug(row.overrides), config, identity, table)

    def _work(self, kind: Kind, title: str, name: str, config: DictConfig, identity: Any, table: TableSpec) -> Work:
        key = hashlib.sha256(json.dumps([kind, identity], sort_keys=True).encode()).hexdigest()[:12]
        if key not in self.works:
            parent = self.request.out / kind
            folder = next(parent.glob(f"*-{key}"), parent / f"{name}-{key}")  # another table may have named it
            OmegaConf.update(config, "output_dir", _text(folder), force_add=True)
            # An override that is part of the recipe makes `train` keep this config, and compare the stored one.
            job = Job(folder, name, f"{table.name}-{self.request.budget}", (f"budget={self.request.budget}",))
            self.works[key] = Work(kind, title, config, job)
        return self.works[key]


def _plain(node: DictConfig) -> Any:
    return OmegaConf.to_container(node)


def _flat(config: DictConfig) -> dict[str, Any]:
    return flatten(_plain(config))


def _text(path: Path | None) -> str | None:
    return None if path is None else str(path)


def _device(config: DictConfig) -> str | None:
    return config.trainer.accelerator if config.trainer.accelerator in ("cpu", "cuda", "mps") else None


def _slug(overrides: Sequence[str]) -> str:
    words = "-".join(override.removeprefix("experiment=") for override in overrides)
    return re.sub(r"[^\w.]+", "-", words).strip("-.")[:80] or "default"
