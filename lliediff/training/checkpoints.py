"""Callbacks that keep a run's state: the checkpoint to resume from, and the best weights so far."""

import signal
import sys
import threading
import time
from pathlib import Path
from types import FrameType
from typing import Any, cast

import torch
from lightning.pytorch import Callback, LightningModule, Trainer
from lightning.pytorch.plugins.io import TorchCheckpointIO

from lliediff.errors import UserError
from lliediff.files import atomic_path
from lliediff.inference.weights import read_header, save_weights
from lliediff.metrics.results import mean_scores
from lliediff.training.averaging import MovingAverage
from lliediff.training.module import EnhancementModule
from lliediff.training.run_folder import RunFolder

FORMAT_VERSION = 1
# SIGUSR2 is submitit's notice that a Slurm job is about to be requeued.
STOP_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGUSR2") if hasattr(signal, name)]


def ends_a_step(trainer: Trainer, batch_index: int) -> bool:
    return (batch_index + 1) % trainer.accumulate_grad_batches == 0


class AtomicCheckpointIO(TorchCheckpointIO):
    """Lightning writes through the system's temporary folder, from which a move to another disk isn't atomic."""

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        with atomic_path(Path(path)) as partial:
            torch.save(checkpoint | {"format_version": FORMAT_VERSION}, partial)

    def load_checkpoint(self, path: Any, map_location: Any = "cpu", weights_only: bool | None = None) -> dict[str, Any]:
        try:
            checkpoint = torch.load(path, map_location, weights_only=True)
            version = checkpoint["format_version"]
        except Exception as error:  # torch raises many kinds for a damaged file
            raise UserError(f"{path} is damaged, or is not a checkpoint of lliediff") from error
        if version > FORMAT_VERSION:
            raise UserError(f"{path} has checkpoint format {version}; upgrade lliediff to open it")
        return checkpoint


class LastCheckpoint(Callback):
    """Saves every so many seconds, after each validation, at the end, and when a signal asks the run to stop.

    It saves only between steps, and only once a step's validation is over. So the live and the averaged weights are
    never swapped in a checkpoint, and no validation is lost.
    """

    def __init__(self, folder: RunFolder, seconds: float, validation_interval: int | None) -> None:
        self.folder, self.seconds, self.validation_interval = folder, seconds, validation_interval
        self._saved_at = time.monotonic()
        self._signal = 0
        self._host_handlers = {number: signal.getsignal(number) for number in STOP_SIGNALS}

    def on_train_start(self, trainer: Trainer, module: LightningModule) -> None:
        # Lightning's own SIGTERM handler talks to the other ranks in the middle of a step. It restores all on exit.
        if threading.current_thread() is threading.main_thread():
            for number in STOP_SIGNALS:
                signal.signal(number, self._ask_to_stop)

    def _ask_to_stop(self, number: int, frame: FrameType | None) -> None:
        if number == signal.SIGINT == self._signal:
            raise SystemExit(128 + number)  # a second Ctrl-C doesn't wait
        self._signal = number

    def on_train_batch_end(
        self, trainer: Trainer, module: LightningModule, outputs: Any, batch: Any, index: int
    ) -> None:
        if not ends_a_step(trainer, index):
            return
        is_last = trainer.global_step == trainer.max_steps
        if self.validation_interval and (is_last or trainer.global_step % self.validation_interval == 0):
            trainer.should_stop = is_last  # makes Lightning validate, wherever in the interval the last step falls
        else:
            self._between_steps(trainer, module, due=is_last or time.monotonic() - self._saved_at >= self.seconds)

    def on_validation_end(self, trainer: Trainer, module: LightningModule) -> None:
        self._between_steps(trainer, module, due=True)

    def _between_steps(self, trainer: Trainer, module: LightningModule, *, due: bool) -> None:
        # Clocks and signals differ between ranks, and all must act at the same step.
        wishes = torch.tensor([int(due), self._signal], device=module.device)
        if trainer.world_size > 1:
            torch.distributed.all_reduce(wishes, torch.distributed.ReduceOp.MAX)
        due, number = wishes.tolist()
        healthy = not cast(EnhancementModule, module).skipped_in_a_row
        if ((due or number) and healthy) or trainer.global_step == trainer.max_steps:
            trainer.save_checkpoint(self.folder.last_checkpoint, weights_only=False)
            self._saved_at = time.monotonic()
        if number:
            self._signal = 0
            self._stop(trainer, number)

    def _stop(self, trainer: Trainer, number: int) -> None:
        handler = self._host_handlers[number]
        if callable(handler) and number != signal.SIGINT:
            handler(number, None)  # submitit requeues the job and exits, or lets it go on
            return
        if trainer.is_global_zero:
            print(f"Stopped at step {trainer.global_step}. To go on: {self.folder.resume_command}", file=sys.stderr)
        raise SystemExit(128 + number)


class BestWeights(Callback):
    """Keeps the weights with the highest plain PSNR on the validation scenes."""

    def __init__(self, folder: RunFolder, average: MovingAverage | None) -> None:
        self.path, self.average = folder.best_weights, average

    def on_validation_end(self, trainer: Trainer, module: LightningModule) -> None:
        if not trainer.is_global_zero:
            return
        module = cast(EnhancementModule, module)
        means = mean_scores(module.validation_scores)
        # The file itself remembers the score to beat, so a resumed run makes the same choice.
        best = read_header(self.path) if self.path.exists() else None
        if best is None or means["psnr"] > best["training"]["validation"]["psnr"]:
            network = self.average.network if self.average else module.network
            save_weights(self.path, network, {"step": trainer.global_step, "validation": means})
