"""Working through a large picture a few rows at a time, so that it never exists as floats."""

from collections.abc import Callable, Iterator

import numpy as np
import torch
from numpy.typing import DTypeLike
from torch import Tensor
from torch.nn import functional

from lliediff.ops.pixels import to_pixels, to_tensor

_BAND_PIXELS = 2**18  # small enough to stay in the cache


def bands(pixels: np.ndarray, multiple: int = 1) -> Iterator[slice]:
    """Slices that cover the rows, each starting on a multiple."""
    height, width = pixels.shape[:2]
    step = multiple * max(1, _BAND_PIXELS // (width * multiple))
    return (slice(top, min(top + step, height)) for top in range(0, height, step))


def map_pixels(function: Callable[[Tensor], Tensor], pixels: np.ndarray, dtype: DTypeLike) -> np.ndarray:
    """Apply a function of single pixels, which maps (3, h, w) floats to the same."""
    result = np.empty(pixels.shape, dtype)
    for rows in bands(pixels):
        result[rows] = to_pixels(function(to_tensor(pixels[rows])), dtype)
    return result


def mean_over_bands(mean: Callable[[Tensor], Tensor], pixels: np.ndarray) -> Tensor:
    """Apply a function that averages over the pixels of (1, 3, h, w) floats."""
    sums = [mean(to_tensor(pixels[rows])[None]) * (rows.stop - rows.start) for rows in bands(pixels)]
    return torch.stack(sums).sum(0) / len(pixels)


def shrink(pixels: np.ndarray, factor: int) -> Tensor:
    """(H, W, 3) pixels -> the (3, ⌈H / factor⌉, ⌈W / factor⌉) means of their blocks."""
    blocks = [functional.avg_pool2d(to_tensor(pixels[rows]), factor, ceil_mode=True) for rows in bands(pixels, factor)]
    return torch.cat(blocks, dim=1)
