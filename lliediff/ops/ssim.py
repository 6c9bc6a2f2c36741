"""Differentiable SSIM, for losses. Scores come from `metrics.fidelity`, which follows the same protocol on 8 bits."""

import torch
from torch import Tensor
from torch.nn import functional

WINDOW, SIGMA = 11, 1.5
C1, C2 = 0.01**2, 0.03**2


def ssim(a: Tensor, b: Tensor) -> Tensor:
    """The mean SSIM of each pair of (B, C, H, W) images in [0, 1], as a (B,) tensor (Wang et al. 2004).

    Nothing is padded. Along a side shorter than the window, the window shrinks to that side.
    """
    # A variance is a small difference of large terms, which half precision would lose.
    dtype = torch.promote_types(a.dtype, torch.float32)
    with torch.autocast(a.device.type, enabled=False):
        a, b = a.to(dtype), b.to(dtype)
        moments = _blur(torch.cat([a, b, a * a + b * b, a * b], dim=1))
        mean_a, mean_b, mean_squares, mean_product = moments.chunk(4, dim=1)
        product, squares = mean_a * mean_b, mean_a.square() + mean_b.square()
        luminance = (2 * product + C1) / (squares + C1)
        structure = (2 * (mean_product - product) + C2) / (mean_squares - squares + C2)
        return (luminance * structure).mean(dim=(1, 2, 3))


def _blur(maps: Tensor) -> Tensor:
    channels, height, width = maps.shape[1:]
    for shape in ((min(WINDOW, height), 1), (1, min(WINDOW, width))):
        offsets = torch.arange(max(shape), dtype=maps.dtype, device=maps.device) - (max(shape) - 1) / 2
        taps = torch.softmax(-offsets.square() / (2 * SIGMA**2), dim=0)
        maps = functional.conv2d(maps, taps.view(shape).repeat(channels, 1, 1, 1), groups=channels)
    return maps
