"""The Haar transform and its inverse in one pass each. Up to a factor, each is the other's gradient."""

from typing import Any

import torch
from torch import Tensor

from lliediff.ops.cpu import LANES
from lliediff.ops.cpu.simd import Array, inline, kernel, load, store
from lliediff.ops.cpu.threads import launch, share
from lliediff.ops.wavelets import butterfly

_butterfly = inline(butterfly)


class Split(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, features: Tensor, scale: float) -> tuple[Tensor, Tensor]:
        batch, height, width, channels = features.shape
        low, high = (features.new_empty(batch, height // 2, width // 2, bands * channels) for bands in (1, 3))
        launch(_transform, features.contiguous(), low, high, scale, False)
        ctx.scale = scale
        return low, high

    @staticmethod
    def backward(ctx: Any, d_low: Tensor, d_high: Tensor) -> tuple[Tensor, None]:
        return Merge.apply(d_low, d_high, ctx.scale), None


class Merge(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, low: Tensor, high: Tensor, scale: float) -> Tensor:
        batch, height, width, channels = low.shape
        features = low.new_empty(batch, 2 * height, 2 * width, channels)
        launch(_transform, features, low.contiguous(), high.contiguous(), scale, True)
        ctx.scale = scale
        return features

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        return *Split.apply(grad, ctx.scale), None


@kernel
def _transform(part: int, parts: int, features: Array, low: Array, high: Array, scale: float, inverse: bool) -> None:
    batch, height, width, channels = low.shape
    for row in range(*share(batch * height, part, parts)):
        b, y = row // height, row % height
        for x in range(width):
            for c in range(0, channels, LANES):
                corners = (
                    (b, 2 * y, 2 * x, c),
                    (b, 2 * y, 2 * x + 1, c),
                    (b, 2 * y + 1, 2 * x, c),
                    (b, 2 * y + 1, 2 * x + 1, c),
                )
                bands = (b, y, x, c), (b, y, x, channels + c), (b, y, x, 2 * channels + c)
                if inverse:
                    block = _butterfly(
                        load(low, bands[0]), load(high, bands[0]), load(high, bands[1]), load(high, bands[2])
                    )
                    for i in range(4):
                        store(features, corners[i], block[i] * scale)
                else:
                    block = _butterfly(
                        load(features, corners[0]),
                        load(features, corners[1]),
                        load(features, corners[2]),
                        load(features, corners[3]),
                    )
                    store(low, bands[0], block[0] * scale)
                    for i in range(3):
                        store(high, bands[i], block[i + 1] * scale)
