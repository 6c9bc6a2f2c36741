"""The one way from a dark picture to a bright one, for validation, evaluation and enhancing alike."""

from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from lliediff.diffusion import Sampler
from lliediff.errors import UserError
from lliediff.ops.padding import pad_run_crop


def is_diffusion(network: nn.Module) -> bool:
    return getattr(network, "is_diffusion", False)


def takes_frame_reading(network: nn.Module) -> bool:
    """Whether a network wants to be told what `levelling.meter` reads on the photo that a crop is from."""
    return getattr(network, "takes_frame_reading", False)


def size_multiple(network: nn.Module) -> int:
    return getattr(network, "size_multiple", 1)


@torch.no_grad()
def run_network(
    network: nn.Module,
    dark: Tensor,
    *,
    sampler: Sampler | None = None,
    exposure: Tensor | None = None,
    seed: int = 0,
    **conditions: Any,
) -> Tensor:
    """Enhance (B, 3, H, W) images in [0, 1]. Only a diffusion network reads the three named keywords."""
    if is_diffusion(network):
        conditions |= {"sampler": sampler, "exposure": exposure, "seed": seed}
    # Lightning's mixed precision must not make validation scores differ from those of `eval`.
    with torch.autocast(dark.device.type, enabled=False):
        bright = pad_run_crop(partial(network, **conditions), dark, size_multiple(network)).float()
    if not bright.sum().isfinite():
        raise UserError("the network gave values that are not finite; its weights have diverged or are damaged")
    return bright.clamp(0, 1)
