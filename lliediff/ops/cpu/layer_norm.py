"""Layer normalisation over few channels, where PyTorch's kernel spends most of its time between pixels."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from lliediff.ops.cpu import LANES
from lliediff.ops.cpu.simd import Array, accumulate, inline, kernel, lane_sum, load, splat, store
from lliediff.ops.cpu.threads import as_rows, launch, partial_sums, share

_PIXELS = 32  # each stage runs over this many, so that one pixel's long chain of sums overlaps the next one's


class LayerNorm(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor, epsilon: float) -> Tensor:
        out, moments = x.new_empty(x.shape), x.new_empty(2, x.numel() // len(weight))
        launch(_forward, *map(as_rows, (x, weight, bias, out)), moments, epsilon)
        ctx.save_for_backward(x, weight, moments)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, weight, moments = ctx.saved_tensors
        d_x, sums = x.new_empty(x.shape), partial_sums(2, len(weight))
        launch(_backward, *map(as_rows, (grad, x, weight, d_x)), moments, sums)
        return d_x, *sums.sum(0), None


@inline
def _normalised(x: Array, moments: Array, i: int, c: int) -> Any:
    return (load(x, (i, c)) - moments[0, i]) * moments[1, i]


@kernel
def _forward(
    part: int, parts: int, x: Array, weight: Array, bias: Array, out: Array, moments: Array, epsilon: float
) -> None:
    """`moments` receives each pixel's mean and the inverse of its deviation."""
    channels, each = x.shape[1], np.float32(1 / x.shape[1])
    first, last = share(len(x), part, parts)
    for start in range(first, last, _PIXELS):
        stop = min(start + _PIXELS, last)
        for i in range(start, stop):
            total = splat(0.0)
            for c in range(0, channels, LANES):
                total += load(x, (i, c))
            moments[0, i] = lane_sum(total) * each
        for i in range(start, stop):
            total = splat(0.0)
            for c in range(0, channels, LANES):
                centred = load(x, (i, c)) - moments[0, i]
                total += centred * centred
            moments[1, i] = np.float32(1) / np.sqrt(lane_sum(total) * each + np.float32(epsilon))
        for i in range(start, stop):
            for c in range(0, channels, LANES):
                store(out, (i, c), _normalised(x, moments, i, c) * load(weight, (0, c)) + load(bias, (0, c)))


@kernel
def _backward(
    part: int, parts: int, grad: Array, x: Array, weight: Array, d_x: Array, moments: Array, sums: Array
) -> None:
    channels, each = x.shape[1], np.float32(1 / x.shape[1])
    for i in range(*share(len(x), part, parts)):
        total = along = splat(0.0)
        for c in range(0, channels, LANES):
            normalised, d_out = _normalised(x, moments, i, c), load(grad, (i, c))
            accumulate(sums, (part, 0, c), d_out * normalised)
            accumulate(sums, (part, 1, c), d_out)
            d_normalised = d_out * load(weight, (0, c))
            total += d_normalised
            along += d_normalised * normalised
        mean, mean_along = lane_sum(total) * each, lane_sum(along) * each
        for c in range(0, channels, LANES):
            d_centred = load(grad, (i, c)) * load(weight, (0, c)) - mean - _normalised(x, moments, i, c) * mean_along
            store(d_x, (i, c), d_centred * moments[1, i])
