"""The kinds of picture that the Python API takes, each to RGB pixels and back to its own kind."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from PIL import Image, ImageOps
from torch import Tensor

from lliediff.errors import UserError
from lliediff.media.photo import eight_bit_channels

# (H, W, 3) pixels, and whether they are grey -> new pixels of that shape and type
PixelFunction = Callable[[np.ndarray, bool], np.ndarray]


def map_picture(function: PixelFunction, picture: Any) -> Any:
    if isinstance(picture, Image.Image):
        return _map_image(function, picture)
    if isinstance(picture, np.ndarray):
        return _map_array(function, picture)
    if isinstance(picture, Tensor):
        return _map_tensor(function, picture)
    raise UserError(f"expected a PIL image, a NumPy array or a tensor, not {type(picture).__name__}")


def _map_image(function: PixelFunction, image: Image.Image) -> Image.Image:
    image = ImageOps.exif_transpose(image)  # a copy, whose EXIF says "upright"
    deep = image.mode == "F" or image.mode.startswith("I;16")
    channels = np.asarray(image) if deep or image.mode == "I" else eight_bit_channels(image)
    result = Image.fromarray(_map_array(function, channels))
    result.info = {key: image.info[key] for key in ("icc_profile", "exif", "dpi") if key in image.info}
    return result


def _map_array(function: PixelFunction, array: np.ndarray) -> np.ndarray:
    if not (array.ndim == 2 or (array.ndim == 3 and array.shape[2] <= 4)) or array.size == 0:
        raise UserError(f"an array must be (H, W) or (H, W, C) with 1 to 4 channels, not {array.shape}")
    if array.dtype.kind == "f":
        if not (array.min() >= -0.01 and array.max() <= 1.01):  # resampling overshoots a little; NaN fails too
            raise UserError(f"floats must lie in [0, 1], and these span {array.min():g} to {array.max():g}")
    elif array.dtype.kind != "u" or array.itemsize > 2:
        raise UserError(f"pixels must be uint8, uint16 or floats, not {array.dtype}")
    channels = np.atleast_3d(array).astype(array.dtype.newbyteorder("="), copy=False)
    colours = 1 if channels.shape[2] < 3 else 3
    rgb = np.broadcast_to(channels[..., :colours], (*channels.shape[:2], 3))
    bright = function(rgb.clip(0, 1) if array.dtype.kind == "f" else rgb, colours == 1)
    if channels.shape[2] != 3:
        bright = np.dstack([bright[..., :colours], channels[..., colours:]])
    return bright.reshape(array.shape)


def _map_tensor(function: PixelFunction, tensor: Tensor) -> Tensor:
    if tensor.ndim not in (3, 4) or tensor.shape[-3] > 4 or tensor.numel() == 0:
        raise UserError(f"a tensor must be (C, H, W) or (B, C, H, W) with 1 to 4 channels, not {tuple(tensor.shape)}")
    if tensor.ndim == 4:
        return torch.stack([_map_tensor(function, image) for image in tensor])
    planes = tensor.detach().to("cpu", torch.float32 if tensor.is_floating_point() else tensor.dtype)
    bright = _map_array(function, planes.permute(1, 2, 0).numpy())
    return torch.from_numpy(bright).permute(2, 0, 1).contiguous().to(tensor)
