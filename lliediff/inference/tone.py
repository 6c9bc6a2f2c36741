"""Setting a picture's mean level without clipping it."""

import numpy as np
import torch
from torch import Tensor

from lliediff.ops.pixels import luma, to_tensor

_SAMPLES = 2**15
_LOG_GAIN_RANGE = 14.0


def apply_gain(image: Tensor, log_gain: float) -> Tensor:
    """Change the exposure of a (3, ...) image. Shadows scale by the gain, and white is approached but never passed."""
    gain = float(np.exp(log_gain))
    if gain <= 1:
        return image * gain
    # The curve acts on the largest channel and the others follow in proportion, so hue and saturation stay.
    # Colours that are bright even then must pale to get brighter, which a share of the per-channel curve allows.
    peak = torch.lerp(image.amax(dim=0, keepdim=True), image, gain / (gain + 16))
    return (image * gain / (1 + (gain - 1) * peak)).clamp_(0, 1)


def gain_for_mean(pixels: np.ndarray, mean: float) -> float:
    """The log gain that takes the mean luma of (H, W, 3) pixels to `mean`."""
    height, width = pixels.shape[:2]
    if height * width > _SAMPLES:  # at random, since a regular grid could fall in step with a pattern
        pixels = pixels[
            np.unravel_index(np.random.default_rng(0).integers(height * width, size=_SAMPLES), (height, width))
        ]
    sample = to_tensor(pixels.reshape(1, -1, 3))
    low, high = -_LOG_GAIN_RANGE, _LOG_GAIN_RANGE
    for _ in range(16):
        middle = (low + high) / 2
        low, high = (middle, high) if luma(apply_gain(sample, middle)).mean() < mean else (low, middle)
    return (low + high) / 2
