"""Between stored pixels (HWC integers) and the networks' tensors (CHW floats in [0, 1])."""

import numpy as np
import torch
from numpy.typing import DTypeLike
from torch import Tensor

LUMA_WEIGHTS = (0.299, 0.587, 0.114)


def to_tensor(pixels: np.ndarray) -> Tensor:
    """HWC uint8, uint16 or floats in [0, 1] -> a new CHW float32 tensor in [0, 1]."""
    planes = torch.from_numpy(np.array(pixels.transpose(2, 0, 1), dtype=np.float32, order="C"))
    return planes.div_(np.iinfo(pixels.dtype).max) if pixels.dtype.kind == "u" else planes


def to_pixels(image: Tensor, dtype: DTypeLike = np.uint8) -> np.ndarray:
    """CHW floats -> a new HWC array, clipped to [0, 1] and, for an integer type, rounded to its range."""
    planes = image.detach().float().clamp(0, 1)
    if np.dtype(dtype).kind == "u":
        planes.mul_(np.iinfo(np.dtype(dtype)).max).round_()  # type: ignore[type-var]
    return np.stack(list(planes.cpu().numpy().astype(dtype, copy=False)), axis=-1)


def luma(images: Tensor) -> Tensor:
    """(..., 3, H, W) -> (..., H, W)."""
    red, green, blue = images.unbind(-3)
    return LUMA_WEIGHTS[0] * red + LUMA_WEIGHTS[1] * green + LUMA_WEIGHTS[2] * blue


def mean_luma(images: Tensor) -> Tensor:
    """(B, 3, H, W) -> (B,)."""
    return luma(images.mean(dim=(-2, -1), keepdim=True))[..., 0, 0]
