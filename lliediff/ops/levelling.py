"""A tone curve that gives a network a head start: it corrects a photo of about the right brightness."""

import torch
from torch import Tensor

from lliediff.ops.pixels import luma

BLIND_LEVEL = 0.45  # where a photo's mean is put when no exposure is given; a brighter photo stays as it is
DARKEST_MEAN = 1 / 255
# Metering by a power mean weighs highlights, so that a lit subject before a black sky is not burnt out.
METER_POWER, METERED_LEVEL = 3, 0.5


def meter(images: Tensor) -> Tensor:
    """(B, 3, H, W) -> (B,): the mean of a power of the luma."""
    return luma(images).pow(METER_POWER).mean(dim=(-2, -1))


def metered_gain(reading: Tensor) -> Tensor:
    """The log gain for what `meter` read. It is 0 for a photo that is bright enough."""
    brightness = reading.clamp(min=0) ** (1 / METER_POWER)
    return levelling_gain(brightness, brightness.clamp(min=METERED_LEVEL))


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
