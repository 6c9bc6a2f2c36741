"""A 1×1 convolution, a depthwise one and an activation, in one pass.

A tile is worked through row by row. The few rows that the depthwise filter spans stay in a ring, zeros round the
picture included, so the widened features never reach memory. The backward pass computes them again.
"""

from typing import Any

import numpy as np
import torch
from numba import types
from torch import Tensor
from torch.autograd.function import once_differentiable

from lliediff.ops.cpu import LANES
from lliediff.ops.cpu.activations import GELU, IDENTITY, RELU, SIGMOID, SILU, activate
from lliediff.ops.cpu.matmul import add_rows, matmul
from lliediff.ops.cpu.simd import (
    MATRIX,
    Array,
    accumulate,
    inline,
    inline_returning_arrays,
    kernel,
    load,
    shared,
    splat,
    store,
    where_less,
)
from lliediff.ops.cpu.threads import as_rows, launch, partial_sums, share

TILE_HEIGHT, TILE_WIDTH = 64, 32
_GRID = types.float32[:, :, ::1]


def as_taps(filters: Tensor) -> Tensor:
    """(size, size, channels) from a depthwise convolution's weight."""
    return filters[:, 0].permute(1, 2, 0).contiguous()


class WidenAndFilter(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None, filters: Tensor, shift: Tensor, kind: int, train: bool
    ) -> Tensor:
        x, taps = x.contiguous(), as_taps(filters)
        out = x.new_empty(*x.shape[:-1], len(weight))
        keep_slopes = train and kind in (SIGMOID, SILU, GELU)
        slopes = x.new_empty(*x.shape[:2], x.shape[2] * keep_slopes, len(weight))
        launch(_forward, x, as_rows(weight.T), as_rows(bias), taps, as_rows(shift), kind, out, slopes)
        ctx.save_for_backward(x, weight, bias, taps, out if kind == RELU else slopes)
        ctx.kind = kind
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, weight, bias, taps, slopes = ctx.saved_tensors
        d_x = torch.empty_like(x)
        sums = partial_sums(*weight.shape), partial_sums(2, len(weight)), partial_sums(*taps.shape)
        parameters = as_rows(weight), as_rows(weight.T), as_rows(bias), taps.flip(0, 1)
        launch(_backward, grad.contiguous(), slopes, x, *parameters, ctx.kind, d_x, *sums)
        d_weight, (d_bias, d_shift), d_taps = (part.sum(0) for part in sums)
        d_filters = d_taps.flip(0, 1).permute(2, 0, 1).contiguous().unsqueeze(1)
        return d_x, d_weight, None if bias is None else d_bias, d_filters, d_shift, None, None


@inline
def tile_count(x: Array) -> int:
    return len(x) * -(-x.shape[1] // TILE_HEIGHT) * -(-x.shape[2] // TILE_WIDTH)


@inline
def tile_bounds(x: Array, tile: int) -> tuple[int, int, int, int, int]:
    """The picture, top, bottom, left and right of a tile."""
    down, across = -(-x.shape[1] // TILE_HEIGHT), -(-x.shape[2] // TILE_WIDTH)
    top, bottom = share(x.shape[1], tile // across % down, down)
    left, right = share(x.shape[2], tile % across, across)
    return tile // (down * across), top, bottom, left, right


@inline_returning_arrays
def new_ring(taps: Array) -> Array:
    return np.empty((len(taps), TILE_WIDTH + len(taps) - 1, taps.shape[2]), np.float32)


@inline
def _clear_outside(ring: Array, picture: Array, y: int, left: int, right: int) -> tuple[int, int, int]:
    """Zero what lies outside the picture in the ring's place for row y.

    Returns the columns of the rest, and the column at which that place begins.
    """
    row, reach = ring[y % len(ring)], len(ring) // 2
    first, last = max(left - reach, 0), min(right + reach, picture.shape[1])
    if not 0 <= y < len(picture):
        last = first
    origin = left - reach
    for i in range(len(row)):
        if not first <= origin + i < last:
            for c in range(0, row.shape[1], LANES):
                store(row, (i, c), splat(0.0))
    return first, last, origin


@shared(_GRID, _GRID, MATRIX, MATRIX, types.intp, types.intp, types.intp)
def widen_row(ring: Array, picture: Array, weight: Array, bias: Array, y: int, left: int, right: int) -> None:
    first, last, origin = _clear_outside(ring, picture, y, left, right)
    if last > first:
        matmul(picture[y, first:last], weight, bias, bias[:0], ring[y % len(ring), first - origin : last - origin])


@shared(_GRID, _GRID, MATRIX, types.intp, MATRIX)
def filter_row(ring: Array, taps: Array, shift: Array, y: int, out: Array) -> None:
    """Row y of the depthwise convolution, four pixels at a time."""
    size = len(taps)
    oldest = (y - size // 2) % size
    for c in range(0, out.shape[1], LANES):
        for i in range(0, len(out), 4):
            first = second = third = fourth = load(shift, (0, c)) if len(shift) else splat(0.0)
            for dy in range(size):
                slot = oldest + dy if oldest + dy < size else oldest + dy - size
                for dx in range(size):
                    tap = load(taps, (dy, dx, c))
                    first += tap * load(ring, (slot, i + dx, c))
                    second += tap * load(ring, (slot, i + dx + 1, c))
                    third += tap * load(ring, (slot, i + dx + 2, c))
                    fourth += tap * load(ring, (slot, i + dx + 3, c))
            # Past the end of the row, the later stores overwrite the earlier.
            store(out, (min(i + 3, len(out) - 1), c), fourth)
            store(out, (min(i + 2, len(out) - 1), c), third)
            store(out, (min(i + 1, len(out) - 1), c), second)
            store(out, (i, c), first)


@kernel
def _forward(
    part: int,
    parts: int,
    x: Array,
    weight: Array,
    bias: Array,
    taps: Array,
    shift: Array,
    kind: int,
    out: Array,
    slopes: Array,
) -> None:
    ring, reach = new_ring(taps), len(taps) // 2
    scratch = np.empty((TILE_WIDTH, taps.shape[2]), np.float32)
    for tile in range(*share(tile_count(x), part, parts)):
        b, top, bottom, left, right = tile_bounds(x, tile)
        row = scratch[: right - left]
        for y in range(top - 2 * reach, bottom):
            widen_row(ring, x[b], weight, bias, y + reach, left, right)
            if y >= top:
                filter_row(ring, taps, shift, y, row)
                activate(kind, row, out[b, y, left:right], slopes[b, y, left:right])


@inline
def _add_tap_gradients(ring: Array, widened: Array, y: int, d_taps: Array) -> None:
    """For filters of size 3 or 5."""
    size = len(ring)
    for dy in range(size):
        slot = (y - size // 2 + dy) % size
        for c in range(0, widened.shape[1], LANES):
            first = second = third = fourth = fifth = splat(0.0)
            for i in range(len(widened)):
                value = load(widened, (i, c))
                first += value * load(ring, (slot, i, c))
                second += value * load(ring, (slot, i + 1, c))
                third += value * load(ring, (slot, i + 2, c))
                if size == 5:
                    fourth += value * load(ring, (slot, i + 3, c))
                    fifth += value * load(ring, (slot, i + 4, c))
            accumulate(d_taps, (dy, 0, c), first)
            accumulate(d_taps, (dy, 1, c), second)
            accumulate(d_taps, (dy, 2, c), third)
            if size == 5:
                accumulate(d_taps, (dy, 3, c), fourth)
                accumulate(d_taps, (dy, 4, c), fifth)


@kernel
def _backward(
    part: int,
    parts: int,
    grad: Array,
    slopes: Array,  # for ReLU, the output
    x: Array,
    weight: Array,
    transposed: Array,
    bias: Array,
    flipped_taps: Array,
    kind: int,
    d_x: Array,
    d_weight: Array,
    d_biases: Array,
    d_flipped_taps: Array,
) -> None:
    """Here the ring holds the gradient before the activation."""
    ring, reach, nothing = new_ring(flipped_taps), len(flipped_taps) // 2, bias[:0]
    scratch = np.empty((TILE_WIDTH, len(weight)), np.float32)
    for tile in range(*share(tile_count(x), part, parts)):
        b, top, bottom, left, right = tile_bounds(x, tile)
        row = scratch[: right - left]
        for y in range(top - 2 * reach, bottom):
            first, last, origin = _clear_outside(ring, x[b], y + reach, left, right)
            inside = ring[(y + reach) % len(ring), first - origin : last - origin]
            for i in range(last - first):
                for c in range(0, len(weight), LANES):
                    value = load(grad, (b, y + reach, first + i, c))
                    if kind != IDENTITY:
                        slope = load(slopes, (b, y + reach, first + i, c))
                        value = where_less(0.0, slope, value, 0.0) if kind == RELU else value * slope
                    store(inside, (i, c), value)
            if y >= top:
                inputs = x[b, y, left:right]
                add_rows(ring[y % len(ring), reach : reach + len(row)], d_biases[part, 1:])
                matmul(inputs, transposed, bias, nothing, row)
                _add_tap_gradients(ring, row, y, d_flipped_taps[part])
                filter_row(ring, flipped_taps, nothing, y, row)
                add_rows(row, d_biases[part])
                matmul(row, weight, nothing, nothing, d_x[b, y, left:right])
                matmul(row.T, inputs, nothing, d_weight[part], d_weight[part])
