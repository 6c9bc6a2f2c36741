"""One W&B run for each job. It is offline unless asked, never prompts, and never stops training."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType, TracebackType
from typing import Any, Literal

import numpy as np

from lliediff.errors import UserError
from lliediff.training.launch import Job


@dataclass(frozen=True)
class TrackerSettings:
    mode: Literal["online", "offline", "disabled"] = "disabled"
    project: str = "lliediff"
    entity: str | None = None
    group: str | None = None
    name: str | None = None


def import_wandb() -> ModuleType:
    os.environ.setdefault("WANDB_ERROR_REPORTING", "false")  # read when wandb is imported and when its service starts
    import wandb

    return wandb


def require_login() -> None:
    if not import_wandb().login(prompt=False):
        raise UserError("W&B has no API key: run `wandb login`, or set WANDB_API_KEY")


class Tracker:
    """A context manager: the run is marked as failed if the block raises."""

    def __init__(self, settings: TrackerSettings, job: Job, config: Any) -> None:
        self.settings, self.job, self.config = settings, job, config
        self._run: Any = None

    def __enter__(self) -> "Tracker":
        if self.settings.mode == "online":
            with _tolerated("W&B can't go online, so this run is logged offline"):
                self._start("online")
        if self.settings.mode != "disabled" and self._run is None:
            with _tolerated("W&B can't start, so only curves.csv is written"):
                self._start("offline")
        return self

    def _start(self, mode: Literal["online", "offline"]) -> None:
        wandb = import_wandb()
        if mode == "online":
            require_login()
        # The id outlives the process, so that a resumed job goes on in the same run.
        id_file = self.job.folder / "wandb" / "id.txt"
        if not id_file.exists():
            id_file.parent.mkdir(exist_ok=True)
            id_file.write_text(os.urandom(6).hex())
        self._run = wandb.init(
            mode=mode,
            dir=self.job.folder,
            id=id_file.read_text(),
            resume="allow" if mode == "online" else None,
            project=self.settings.project,
            entity=self.settings.entity,
            group=self.settings.group or self.job.sweep,
            name=self.settings.name or self.job.name,
            job_type="train",
            config=self.config,
            reinit="create_new",
            settings=wandb.Settings(silent=mode == "offline", console="off", init_timeout=30),
        )
        # W&B drops rows whose own step goes back, as it does after a resume; an axis of ours may.
        self._run.define_metric("*", step_metric="step")

    def log(self, step: int, values: dict[str, Any]) -> None:
        if self._run:
            with _tolerated("W&B lost a row"):
                self._run.log({"step": step} | values)

    def log_panels(self, step: int, panels: dict[str, np.ndarray]) -> None:
        if self._run:
            wandb = import_wandb()
            with _tolerated("W&B lost the validation pictures"):
                images = [
                    wandb.Image(pixels, caption=f"{stem}: input, output, reference", file_type="jpg")
                    for stem, pixels in panels.items()
                ]
                self.log(step, {"val/panels": images})

    def log_results(self, step: int, results: dict[str, Any], weights: Path) -> None:
        if self._run:
            wandb = import_wandb()
            with _tolerated("W&B lost the final results"):
                names: list[Any] = list(results["mean"])
                rows = [[stem, *map(scores.get, names)] for stem, scores in results["images"].items()]
                means = {f"test/{name}": mean for name, mean in results["mean"].items()}
                self.log(step, means | {"test/images": wandb.Table(columns=["image", *names], data=rows)})
                artifact = wandb.Artifact(f"weights-{self._run.id}", type="model")
                artifact.add_file(str(weights), policy="immutable", skip_cache=True)  # no second copy on disk
                self._run.log_artifact(artifact)

    def __exit__(self, kind: type | None, error: BaseException | None, traceback: TracebackType | None) -> None:
        if self._run:
            with _tolerated("W&B could not close the run"):
                self._run.finish(exit_code=int(error is not None))


@contextmanager
def _tolerated(consequence: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        print(f"warning: {consequence} ({error})", file=sys.stderr)
