"""An exponential moving average of the weights, which validation and the weights file use."""

from collections.abc import Sequence
from functools import partial

import torch
from lightning.pytorch.callbacks import WeightAveraging
from torch import Tensor, nn


def _update(averages: Sequence[Tensor], values: Sequence[Tensor], count: Tensor, decay: float) -> None:
    if not averages[0].is_floating_point():
        torch._foreach_copy_(list(averages), list(values))
        return
    # The warm-up keeps the random first weights out of a short run's average.
    updates = int(count)
    torch._foreach_lerp_(list(averages), list(values), 1 - min(decay, (1 + updates) / (10 + updates)))


class MovingAverage(WeightAveraging):
    def __init__(self, decay: float) -> None:
        super().__init__(multi_avg_fn=partial(_update, decay=decay))

    @property
    def network(self) -> nn.Module:
        assert self._average_model is not None
        return self._average_model.module.get_submodule("network")
