"""The optimiser and its learning-rate schedule."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import torch
from torch import nn
from torch.optim.lr_scheduler import LambdaLR

from lliediff.errors import UserError
from lliediff.training.muon import Muon


@dataclass(frozen=True)
class Recipe:
    """The `optimizer` node of conf/train.yaml, which describes each field."""

    name: str = "adamw"
    lr: float = 5e-4
    final_lr: float = 1e-7
    warmup: float = 0.0
    warmup_from: float = 0.0
    peak: float = 1.0
    betas: tuple[float, float] = (0.9, 0.999)
    weight_decay: float = 0.01
    ema_decay: float | None = None

    def __post_init__(self) -> None:
        if self.name not in ("adamw", "muon"):
            raise UserError(f"optimizer.name must be adamw or muon, not {self.name!r}")
        if self.lr <= 0:
            raise UserError("optimizer.lr must be above 0")
        if not all(0 <= share < 1 for share in (self.warmup, self.ema_decay or 0, *self.betas)):
            raise UserError("optimizer.warmup, betas and ema_decay must be at least 0, and under 1")


@dataclass(frozen=True)
class ParameterGroup:
    name: str
    parameters: list[nn.Parameter]
    lr_scale: float = 1.0


def rate_factor(step: int, recipe: Recipe, steps: int) -> float:
    """The learning rate of a step, as a multiple of `recipe.lr`: a linear warm-up, then a cosine."""
    warmup_steps = round(recipe.warmup * steps)
    if step < warmup_steps:
        return recipe.warmup_from + (recipe.peak - recipe.warmup_from) * step / warmup_steps
    progress = (step - warmup_steps) / max(1, steps - warmup_steps)
    floor = recipe.final_lr / recipe.lr
    return floor + (recipe.peak - floor) * (1 + math.cos(math.pi * progress)) / 2


def build_optimizer(
    groups: Sequence[ParameterGroup], recipe: Recipe, steps: int
) -> tuple[torch.optim.Optimizer, LambdaLR]:
    settings = [
        {"name": group.name, "params": group.parameters, "lr": recipe.lr * group.lr_scale}
        for group in groups
        if group.parameters
    ]
    kind = Muon if recipe.name == "muon" else partial(torch.optim.AdamW, foreach=True)
    optimizer = kind(settings, betas=recipe.betas, weight_decay=recipe.weight_decay)
    return optimizer, LambdaLR(optimizer, lambda step: rate_factor(step, recipe, steps))
