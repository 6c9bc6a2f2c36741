"""What a network with `level_input` predicts: corrections to a levelled copy of the photo, not a new picture."""

import torch
from torch import Tensor
from torch.nn import functional

BANDS = 4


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
