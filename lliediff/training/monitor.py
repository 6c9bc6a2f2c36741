"""Gathers what a run measures, and shows it in the terminal and to the loggers."""

import time
from collections import defaultdict
from typing import Any, cast

import numpy as np
import torch
from lightning.pytorch import Callback, LightningModule, Trainer
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn, TimeRemainingColumn
from torch import Tensor

from lliediff.metrics.results import mean_scores
from lliediff.ops.pixels import to_pixels
from lliediff.training.checkpoints import ends_a_step
from lliediff.training.curves import Curves
from lliediff.training.module import EnhancementModule
from lliediff.training.tracking import Tracker

_PANELS = 4


class Monitor(Callback):
    def __init__(self, curves: Curves, tracker: Tracker, log_every: int, batch_size: int) -> None:
        self.curves, self.tracker, self.log_every, self.batch_size = curves, tracker, log_every, batch_size
        self._terms: dict[str, list[Tensor]] = defaultdict(list)
        self._rates: dict[str, float] = {}
        self._panels: dict[str, np.ndarray] = {}
        self._steps, self._since = 0, 0.0
        self._console = Console()
        self._bar = Progress(
            TextColumn("{task.description}"),
            BarColumn(),
            MofNCompleteColumn(),
            TimeElapsedColumn(),
            TimeRemainingColumn(),
            TextColumn("{task.fields[loss]}"),
            console=self._console,
            refresh_per_second=2,
            speed_estimate_period=600,
        )

    def on_train_start(self, trainer: Trainer, module: LightningModule) -> None:
        self._task = self._bar.add_task("Training", total=trainer.max_steps, completed=trainer.global_step, loss="")
        self._since = time.perf_counter()
        if trainer.is_global_zero:
            self.curves.start(trainer.global_step)
            if self._console.is_terminal:
                self._bar.start()

    def on_before_optimizer_step(self, trainer: Trainer, module: LightningModule, optimizer: Any) -> None:
        self._rates = {f"lr/{group['name']}": group["lr"] for group in optimizer.param_groups}

    def on_train_batch_end(
        self, trainer: Trainer, module: LightningModule, outputs: Any, batch: Any, index: int
    ) -> None:
        for name, value in outputs["terms"].items():
            self._terms[name].append(value)
        if not ends_a_step(trainer, index):
            return
        self._steps += 1
        self._bar.advance(self._task)
        if trainer.global_step % self.log_every and trainer.global_step < trainer.max_steps:
            return
        means = torch.stack([torch.stack(values).float().mean() for values in self._terms.values()])
        means = trainer.strategy.reduce(means, reduce_op="mean")
        row = {f"train/{name}": mean for name, mean in zip(self._terms, means.tolist(), strict=True)} | self._rates
        row["images_per_second"] = self._steps * self.batch_size / (time.perf_counter() - self._since)
        self._terms.clear()
        self._steps, self._since = 0, time.perf_counter()
        self._bar.update(self._task, loss=f"loss {row['train/total']:.4f}")
        self._log(trainer, row)

    def on_validation_start(self, trainer: Trainer, module: LightningModule) -> None:
        self._validating_since = time.perf_counter()
        self._bar.update(self._task, description="Validating")

    def on_validation_batch_end(
        self, trainer: Trainer, module: LightningModule, outputs: Any, batch: Any, index: int, dataloader_idx: int = 0
    ) -> None:
        if index < _PANELS and trainer.is_global_zero:
            stem, dark, reference = batch
            self._panels[stem] = to_pixels(torch.cat([dark, outputs, reference], dim=-1))

    def on_validation_end(self, trainer: Trainer, module: LightningModule) -> None:
        means = mean_scores(cast(EnhancementModule, module).validation_scores)
        if trainer.is_global_zero:
            self.tracker.log_panels(trainer.global_step, self._panels)
            scores = "  ".join(f"{name} {value:.3f}" for name, value in means.items())
            self._console.print(f"Validation at step {trainer.global_step}: {scores}", highlight=False, soft_wrap=True)
        self._log(trainer, {f"val/{name}": value for name, value in means.items()})
        self._bar.update(self._task, description="Training")
        self._since += time.perf_counter() - self._validating_since

    def on_train_end(self, trainer: Trainer, module: LightningModule) -> None:
        self._stop_bar()

    def on_exception(self, trainer: Trainer, module: LightningModule, exception: BaseException) -> None:
        self._stop_bar()

    def _stop_bar(self) -> None:
        if self._bar.live.is_started:
            self._bar.stop()

    def _log(self, trainer: Trainer, row: dict[str, float]) -> None:
        if trainer.is_global_zero:
            self.curves.add(trainer.global_step, row)
            self.tracker.log(trainer.global_step, row)
