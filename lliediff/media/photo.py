"""A decoded photo, with all that must survive enhancement."""

import io
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from PIL import Image

MAX_PIXELS = 250_000_000


@dataclass(frozen=True)
class Photo:
    rgb: np.ndarray  # (H, W, 3), uint8 or uint16, upright
    alpha: np.ndarray | None = None  # (H, W), of the same type
    grey: bool = False  # stored as one channel, which `rgb` repeats
    icc: bytes | None = None
    exif: bytes | None = None  # from its TIFF header on, and already saying "upright"
    dpi: tuple[float, float] | None = None
    format: str | None = None  # of the file's content, whatever its name says
    encoding: dict[str, Any] = field(default_factory=dict)  # what writing that format again has to know

    def stored_channels(self) -> np.ndarray:
        """(H, W, 1 to 4): grey or RGB, then alpha."""
        colour = self.rgb[..., :1] if self.grey else self.rgb
        return colour if self.alpha is None else np.dstack([colour, self.alpha])


def from_channels(channels: np.ndarray, **metadata: Any) -> Photo:
    """The inverse of `Photo.stored_channels`."""
    channels = np.atleast_3d(channels)
    count = channels.shape[2]
    return Photo(
        rgb=np.repeat(channels[..., :1], 3, axis=2) if count < 3 else np.ascontiguousarray(channels[..., :3]),
        alpha=channels[..., -1].copy() if count in (2, 4) else None,
        grey=count < 3,
        **metadata,
    )


def check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise ValueError(f"{width}×{height} is past the limit of {MAX_PIXELS // 10**6} megapixels")


def eight_bit_channels(image: Image.Image) -> np.ndarray:
    """Grey or RGB, then alpha if there is any. CMYK and Lab become sRGB, and `image.info` then says so."""
    if image.mode == "LAB" or (image.mode == "CMYK" and image.info.get("icc_profile")):
        from PIL import ImageCms

        srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB"))
        source = ImageCms.createProfile("LAB") if image.mode == "LAB" else io.BytesIO(image.info["icc_profile"])
        image.info["icc_profile"] = srgb.tobytes()
        with suppress(ImageCms.PyCMSError):  # a profile that doesn't describe these pixels is as good as none
            return np.array(ImageCms.profileToProfile(image, source, srgb, outputMode="RGB"))
    mode = ("L" if image.mode in ("1", "L", "LA", "La") else "RGB") + ("A" if image.has_transparency_data else "")
    return np.array(image if image.mode == mode else image.convert(mode))
