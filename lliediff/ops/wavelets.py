"""Single-level 2-D wavelet transforms of (B, H, W, C) features with even sides, in any precision.

The bands are half of the orthonormal ones, so the low band is a local mean and keeps its scale from level to level.
The high bands lie side by side, (B, H/2, W/2, 3C), in PyWavelets' order: horizontal, vertical and diagonal detail.
"""

import warnings

import torch
from torch import Tensor, nn

from lliediff.errors import UserError, import_extra
from lliediff.ops.cpu import kernels_take


def build_wavelet(name: str) -> "Haar | LibraryWavelet":
    return Haar() if name == "haar" else LibraryWavelet(name)


class Haar(nn.Module):
    def split(self, features: Tensor) -> tuple[Tensor, Tensor]:
        if kernels_take(features) and features.shape[1] % 2 == features.shape[2] % 2 == 0:
            from lliediff.ops.cpu.haar import Split

            return Split.apply(features, 0.25)
        top, bottom = (features * 0.25).unflatten(1, (-1, 2)).unflatten(3, (-1, 2)).unbind(2)
        low, *high = butterfly(*top.unbind(3), *bottom.unbind(3))
        return low, torch.cat(high, dim=-1)

    def merge(self, low: Tensor, high: Tensor) -> Tensor:
        if kernels_take(low, high) and high.shape == (*low.shape[:-1], 3 * low.shape[-1]):
            from lliediff.ops.cpu.haar import Merge

            return Merge.apply(low, high, 1.0)
        top_left, top_right, bottom_left, bottom_right = butterfly(low, *high.chunk(3, dim=-1))
        rows = torch.stack([top_left, top_right], dim=3), torch.stack([bottom_left, bottom_right], dim=3)
        return torch.stack(rows, dim=2).flatten(3, 4).flatten(1, 2)


def butterfly(a: Tensor, b: Tensor, c: Tensor, d: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The Haar transform of a 2×2 block. Applied twice, it gives four times the block."""
    top, bottom, top_change, bottom_change = a + b, c + d, a - b, c - d
    return top + bottom, top - bottom, top_change + bottom_change, top_change - bottom_change


class LibraryWavelet(nn.Module):
    """Any discrete basis of PyWavelets. The picture wraps round at its edges, so that the bands are exactly half."""

    def __init__(self, name: str) -> None:
        super().__init__()
        pywt = import_extra("pywt", "wavelets")
        with warnings.catch_warnings(action="ignore"):  # it imports the deprecated pkg_resources
            library = import_extra("pytorch_wavelets", "wavelets")
        if name not in pywt.wavelist(kind="discrete"):
            raise UserError(f"unknown wavelet {name!r}; try haar, db2, sym4, coif1 or bior2.2")
        self.taps = pywt.Wavelet(name).dec_len
        self.analysis = library.DWTForward(J=1, wave=name, mode="periodization")
        self.synthesis = library.DWTInverse(wave=name, mode="periodization")

    def split(self, features: Tensor) -> tuple[Tensor, Tensor]:
        _, height, width, _ = features.shape
        with torch.autocast(features.device.type, enabled=False):
            low, (high,) = self.analysis(self._tiled(features, self.taps))
        bands = torch.cat([low, *high.unbind(2)], dim=1)[..., : height // 2, : width // 2]
        bands = (bands / 2).permute(0, 2, 3, 1).to(features.dtype)
        return bands[..., : low.shape[1]], bands[..., low.shape[1] :]

    def merge(self, low: Tensor, high: Tensor) -> Tensor:
        _, height, width, _ = low.shape
        bands = torch.stack(self._tiled(high, self.taps // 2).chunk(3, dim=1), dim=2)
        with torch.autocast(low.device.type, enabled=False):
            features = self.synthesis((self._tiled(low, self.taps // 2), [bands]))
        return (features[..., : 2 * height, : 2 * width] * 2).permute(0, 2, 3, 1).to(low.dtype)

    def _tiled(self, features: Tensor, side: int) -> Tensor:
        """The library wraps round only once, so a picture smaller than the filter is repeated first."""
        _, height, width, _ = features.shape
        features = features.permute(0, 3, 1, 2).to(self.analysis.h0_col.dtype)
        return features.repeat(1, 1, -(-side // height), -(-side // width))
