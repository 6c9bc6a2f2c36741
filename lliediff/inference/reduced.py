"""The fast path: enhance a shrunken copy, then give it back the detail that shrinking took."""

import math

import numpy as np
import torch
from numpy.typing import DTypeLike
from torch import Tensor
from torch.nn import functional

from lliediff.inference.bands import bands
from lliediff.ops.pixels import luma, to_pixels, to_tensor

WORKING_PIXELS = 600_000
WINDOW = 3
PRIOR = 0.1
SHARE = 0.6
COLOUR = 0.1
FLOOR = 2 / 255


def reduction(height: int, width: int) -> int:
    return max(2, math.ceil(math.sqrt(height * width / WORKING_PIXELS)))


def carry_up(pixels: np.ndarray, dark: Tensor, bright: Tensor, factor: int, dtype: DTypeLike) -> np.ndarray:
    """Enhance (H, W, 3) pixels as the network took `dark`, their shrunken (3, h, w) copy, to `bright`.

    As in the guided filter (He, Sun and Tang), the result is locally a linear function of the full-size picture, so
    its edges are that picture's.
    """
    luma_slope, colour_slope = _slopes(dark, bright)
    # bright + luma_slope · (luma − its shrunken value) + colour_slope · (colour − its shrunken value)
    grey_slope = luma_slope - colour_slope
    maps = torch.cat([grey_slope, colour_slope, bright - grey_slope * luma(dark) - colour_slope * dark])
    result = np.empty(pixels.shape, dtype)
    for rows in bands(pixels, factor):
        first = max(rows.start // factor - 1, 0)  # one more row on each side, for the interpolation
        near = maps[None, :, first : math.ceil(rows.stop / factor) + 1]
        enlarged = functional.interpolate(near, scale_factor=factor, mode="bilinear")[0]
        enlarged = enlarged[:, rows.start - first * factor : rows.stop - first * factor, : pixels.shape[1]]
        full = to_tensor(pixels[rows])
        detailed = torch.addcmul(enlarged[4:], enlarged[:3], luma(full)).addcmul_(enlarged[3:4], full)
        result[rows] = to_pixels(detailed, dtype)
    return result


def _slopes(dark: Tensor, bright: Tensor) -> tuple[Tensor, Tensor]:
    """How much each output channel gains from detail in luma, and from detail in colour."""
    guide = luma(dark)[None]
    level, bright_level = _local_mean(guide), _local_mean(bright)
    variance = (_local_mean(guide * guide) - level * level).clamp_(min=0)
    covariance = _local_mean(guide * bright) - level * bright_level
    # A flat area says nothing of the slope. There it follows the gain, or fine texture would be lost.
    gain = (bright_level + FLOOR) / (level + FLOOR)
    faint = (PRIOR * level + FLOOR) ** 2
    # The more a picture is brightened, the more of its fine detail is noise.
    prior = gain * (SHARE + (1 - SHARE) / gain.clamp(min=1))
    luma_slope = _local_mean(((covariance + faint * prior) / (variance + faint)).clamp_(min=0))

    # Fine colour in a dark photo is mostly noise: it passes at clear colour edges, and elsewhere is not amplified.
    colour = dark - guide
    colour_variance = (_local_mean(colour * colour) - _local_mean(colour) ** 2).mean(dim=0, keepdim=True).clamp_(min=0)
    edge = colour_variance / (colour_variance + (COLOUR * level + FLOOR) ** 2)
    overall = luma(luma_slope)[None]
    return luma_slope, torch.lerp(overall.clamp(max=1), overall, edge)


def _local_mean(planes: Tensor) -> Tensor:
    padded = functional.pad(planes, (WINDOW // 2,) * 4, mode="replicate")
    return padded.unfold(1, WINDOW, 1).sum(-1).unfold(2, WINDOW, 1).sum(-1) / WINDOW**2
