"""What both methods share in training, and the module for networks that enhance in one pass."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from lightning.pytorch import LightningModule
from torch import Tensor, nn

from lliediff.data.crops import Batch
from lliediff.diffusion import Sampler
from lliediff.errors import UserError
from lliediff.inference.run import run_network, size_multiple, takes_frame_reading
from lliediff.metrics.catalog import Scores
from lliediff.metrics.scorer import ImageScorer
from lliediff.ops.padding import pad_run_crop
from lliediff.training.optimizers import ParameterGroup, Recipe, build_optimizer

MOST_SKIPPED_STEPS = 10


@dataclass
class _Judges:
    """Holds modules outside the module tree, so that checkpoints, DDP and the EMA copy never see a frozen VGG."""

    loss: nn.Module
    scorer: ImageScorer

    def __deepcopy__(self, memo: dict[int, Any]) -> "_Judges":
        return self


class EnhancementModule(LightningModule):
    """A subclass gives `losses`, and `parameter_groups` if its parts learn at different rates."""

    def __init__(
        self,
        network: nn.Module,
        loss: nn.Module,
        recipe: Recipe,
        sampler: Sampler | None = None,
        validation_metrics: Sequence[str] = ("psnr", "ssim"),
    ) -> None:
        super().__init__()
        self.network = network
        self.recipe = recipe
        self.sampler = sampler
        self._judges = _Judges(loss, ImageScorer(validation_metrics, paired=True))
        self.skipped_in_a_row = 0
        self.validation_scores: dict[str, Scores] = {}

    @property
    def loss(self) -> nn.Module:
        return self._judges.loss

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        """Each loss term by name, and their weighted sum as "total"."""
        raise NotImplementedError

    def parameter_groups(self) -> list[ParameterGroup]:
        return [ParameterGroup("network", list(self.network.parameters()))]

    def configure_optimizers(self) -> Any:
        optimizer, schedule = build_optimizer(self.parameter_groups(), self.recipe, self.trainer.max_steps)
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}

    def on_fit_start(self) -> None:
        self._judges.loss.to(self.device)

    def training_step(self, batch: Batch) -> dict[str, Any]:
        torch.manual_seed(int(batch["seed"][0]))  # dropout too must repeat after a resume
        terms = self.losses(batch)
        total = terms["total"]
        # A non-finite loss can have finite gradients. Poisoning them lets every rank learn of it and skip the step.
        poison = torch.where(total.isfinite(), 1.0, torch.nan)
        return {"loss": total * poison, "terms": {name: value.detach() for name, value in terms.items()}}

    def on_before_optimizer_step(self, optimizer: torch.optim.Optimizer) -> None:
        gradients = [parameter.grad for parameter in self.network.parameters() if parameter.grad is not None]
        if nn.utils.get_total_norm(gradients).isfinite():
            self.skipped_in_a_row = 0
            return
        self.network.zero_grad()  # optimisers pass over a parameter that has no gradient
        self.skipped_in_a_row += 1
        if self.skipped_in_a_row >= min(MOST_SKIPPED_STEPS, self.trainer.max_steps):
            raise UserError(
                f"the loss or its gradient was not finite for {self.skipped_in_a_row} steps in a row, up to step "
                f"{self.global_step + 1}. The last good checkpoint is kept. Try a lower optimizer.lr"
            )

    def validation_step(self, pair: tuple[str, Tensor, Tensor]) -> Tensor:
        stem, dark, reference = pair
        output = run_network(self.network, dark[None], sampler=self.sampler)[0]
        with torch.autocast(self.device.type, enabled=False):
            self._judges.scorer.update(stem, output, reference)
        return output

    def on_validation_epoch_end(self) -> None:
        self.validation_scores = self._judges.scorer.compute()
        self._judges.scorer.reset()


class RegressionModule(EnhancementModule):
    def losses(self, batch: Batch) -> dict[str, Tensor]:
        told = {"frame_reading": batch["dark_reading"]} if takes_frame_reading(self.network) else {}
        output = pad_run_crop(partial(self.network, **told), batch["dark"], size_multiple(self.network))
        return self.loss(output.float(), batch["reference"])
