"""A tone curve that gives a network a head start: it corrects a photo of about the right brightness."""

import torch
from torch import Tensor

BLIND_LEVEL = 0.45  # where a photo's mean is put when no exposure is given; a brighter photo stays as it is
DARKEST_MEAN = 1 / 255


def levelling_gain(mean: Tensor, exposure: Tensor | None = None) -> Tensor:
    """The log gain with which `level` takes the value `mean` to `exposure`. Both are (B,); NaN or None is blind."""
    wanted = mean.clamp(min=BLIND_LEVEL)
    if exposure is not None:
        wanted = torch.where(exposure.isnan(), wanted, exposure)
    return wanted.float().logit(DARKEST_MEAN) - mean.float().logit(DARKEST_MEAN)


def level(dark: Tensor, log_gain: Tensor) -> Tensor:
    """Scale the shadows of (B, 3, H, W) images by the gain, and leave black and white in place."""
    gain = log_gain.exp()[:, None, None, None]
    values = dark.clamp(0, 1)
    return (gain * values / (1 + (gain - 1) * values)).to(dark.dtype)
