"""The two passes of a group norm and its activation, for inference: gather moments, then scale, shift and activate."""

from torch import Tensor

from lliediff.ops.cpu import LANES
from lliediff.ops.cpu.simd import Array, accumulate, kernel, load, sigmoid, splat, store
from lliediff.ops.cpu.threads import launch, partial_sums, share

_PIXELS = 64  # summed at a time, which also keeps rounding errors small


def channel_moments(x: Tensor) -> Tensor:
    rows = x.contiguous().flatten(1, 2)
    sums = partial_sums(len(x), 2, x.shape[-1])
    launch(_moments, rows, sums)
    return sums.sum(0) / rows.shape[1]


def affine_silu(x: Tensor, scale: Tensor, shift: Tensor) -> Tensor:
    out = x.new_empty(x.shape)
    launch(_affine_silu, x.contiguous().flatten(1, 2), scale.contiguous(), shift.contiguous(), out.flatten(1, 2))
    return out


@kernel
def _moments(part: int, parts: int, x: Array, sums: Array) -> None:
    first, last = share(x.shape[1], part, parts)
    for b in range(len(x)):
        for start in range(first, last, _PIXELS):
            for c in range(0, x.shape[2], LANES):
                total = squares = splat(0.0)
                for i in range(start, min(start + _PIXELS, last)):
                    value = load(x, (b, i, c))
                    total += value
                    squares += value * value
                accumulate(sums, (part, b, 0, c), total)
                accumulate(sums, (part, b, 1, c), squares)


@kernel
def _affine_silu(part: int, parts: int, x: Array, scale: Array, shift: Array, out: Array) -> None:
    for b in range(len(x)):
        for i in range(*share(x.shape[1], part, parts)):
            for c in range(0, x.shape[2], LANES):
                value = load(x, (b, i, c)) * load(scale, (b, c)) + load(shift, (b, c))
                store(out, (b, i, c), value * sigmoid(value))
