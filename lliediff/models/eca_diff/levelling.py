"""The head start of a network with `level_input`: it corrects a levelled copy of the photo, and doesn't paint one."""

import torch
from torch import Tensor
from torch.nn import functional

BLIND_LEVEL = 0.45  # where a photo's mean is put when no exposure is given; a brighter photo stays as it is
DARKEST_MEAN = 1 / 255
BANDS = 4


def level(dark: Tensor, mean: Tensor, exposure: Tensor) -> Tensor:
    """Apply a tone curve that takes the value `mean` to `exposure`, and leaves black and white in place."""
    wanted = torch.where(exposure.isnan(), mean.clamp(min=BLIND_LEVEL), exposure)
    gain = (wanted.float().logit(DARKEST_MEAN) - mean.float().logit(DARKEST_MEAN)).exp()[:, None, None, None]
    values = dark.clamp(0, 1)
    return (gain * values / (1 + (gain - 1) * values)).to(dark.dtype)


def detail_bands(images: Tensor) -> list[Tensor]:
    """The grey and the coloured part of the finest detail, and of the next finest."""
    bands = []
    for spacing in (1, 2):
        smooth = _blur(images, spacing)
        grey = (images - smooth).mean(dim=1, keepdim=True)
        bands += [grey, images - smooth - grey]
        images = smooth
    return bands


def correct(levelled: Tensor, bands: list[Tensor], outputs: Tensor) -> Tensor:
    """The first three outputs are added to the photo. Each other says, by pixel, how much of a band is noise."""
    corrected = levelled + outputs[:, :3]
    for band, share in zip(bands, outputs[:, 3:].split(1, dim=1), strict=True):
        corrected = torch.addcmul(corrected, band, 0.5 + share, value=-1)
    return corrected


def _blur(images: Tensor, spacing: int) -> Tensor:
    """A 3×3 binomial filter whose taps stand `spacing` apart."""
    padded = functional.pad(images, (spacing,) * 4, mode="replicate")
    rows = padded[..., : -2 * spacing, :] + 2 * padded[..., spacing:-spacing, :] + padded[..., 2 * spacing :, :]
    return (rows[..., : -2 * spacing] + 2 * rows[..., spacing:-spacing] + rows[..., 2 * spacing :]) / 16
