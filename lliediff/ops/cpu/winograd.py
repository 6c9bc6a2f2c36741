"""3×3 convolution by Winograd's F(4×4, 3×3): 36 products for 16 pixels, instead of 144.

The matrices are those of Lavin and Gray, "Fast Algorithms for Convolutional Neural Networks" (2016).
"""

import math
from typing import Any

import numpy as np
import torch
from numba import types
from torch import Tensor
from torch.autograd.function import once_differentiable

from lliediff.ops.cpu import LANES
from lliediff.ops.cpu.matmul import matmul
from lliediff.ops.cpu.simd import Array, inline, kernel, load, shared, splat, store
from lliediff.ops.cpu.threads import as_rows, launch, partial_sums, share

_G = np.array([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]) / 24
_FILTER_TRANSFORM = torch.from_numpy(np.kron(_G, _G).astype(np.float32))
_TILES = 24  # handled at a time
_POINTS = 37  # one spare, or successive tiles would compete for the same cache sets


class Convolution(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        x = x.contiguous()
        ctx.save_for_backward(x, weight)
        return _convolve(x, weight.permute(2, 3, 1, 0), bias)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        (x, weight), grad = ctx.saved_tensors, grad.contiguous()
        sums = partial_sums(36, *weight.shape[:2])
        launch(_filter_gradient, x, grad, sums)
        with torch.autocast("cpu", enabled=False):
            d_weight = (sums.sum(0).flatten(1).T @ _FILTER_TRANSFORM).view(weight.shape)
            return _convolve(grad, weight.flip(2, 3).permute(2, 3, 0, 1), None), d_weight, grad.sum((0, 1, 2))


def _convolve(x: Tensor, filters: Tensor, bias: Tensor | None) -> Tensor:
    """`filters` is (3, 3, inputs, outputs)."""
    out = x.new_empty(*x.shape[:-1], filters.shape[-1])
    # Panels of a few outputs each stay in the cache however wide the layer is.
    panels = filters.unflatten(3, (-1, math.gcd(filters.shape[3], 2 * LANES))).transpose(2, 3)
    transformed = (_FILTER_TRANSFORM @ panels.reshape(9, -1)).view(36, *panels.shape[2:])
    launch(_forward, x, transformed, as_rows(bias), out)
    return out


@inline
def _tile_count(x: Array) -> int:
    return len(x) * ((x.shape[1] + 3) // 4) * ((x.shape[2] + 3) // 4)


@inline
def _tile_corner(x: Array, tile: int) -> tuple[int, int, int]:
    down, across = (x.shape[1] + 3) // 4, (x.shape[2] + 3) // 4
    return tile // (down * across), tile // across % down * 4, tile % across * 4


@inline
def _pixel(x: Array, b: int, row: int, column: int, c: int) -> Any:
    return load(x, (b, row, column, c)) if 0 <= row < x.shape[1] and 0 <= column < x.shape[2] else splat(0.0)


@inline
def _load_six(points: Array, t: int, first: int, stride: int, c: int) -> tuple[Any, ...]:
    return (
        load(points, (t, first, c)),
        load(points, (t, first + stride, c)),
        load(points, (t, first + 2 * stride, c)),
        load(points, (t, first + 3 * stride, c)),
        load(points, (t, first + 4 * stride, c)),
        load(points, (t, first + 5 * stride, c)),
    )


@inline
def _store_six(points: Array, t: int, first: int, stride: int, c: int, values: tuple[Any, ...]) -> None:
    for i in range(6):
        store(points, (t, first + i * stride, c), values[i])


@inline
def _input_transform(v: tuple[Any, ...]) -> tuple[Any, ...]:
    """Bᵀv."""
    even, odd, far_even, far_odd = v[4] - 4.0 * v[2], v[3] - 4.0 * v[1], v[4] - v[2], 2.0 * (v[3] - v[1])
    first, last = 4.0 * v[0] - 5.0 * v[2] + v[4], 4.0 * v[1] - 5.0 * v[3] + v[5]
    return first, even + odd, even - odd, far_even + far_odd, far_even - far_odd, last


@inline
def _output_transform(v: tuple[Any, ...]) -> tuple[Any, ...]:
    """Aᵀv."""
    even, odd, far_even, far_odd = v[1] + v[2], v[1] - v[2], v[3] + v[4], v[3] - v[4]
    return v[0] + even + far_even, odd + 2.0 * far_odd, even + 4.0 * far_even, odd + 8.0 * far_odd + v[5]


@inline
def _gradient_transform(v: tuple[Any, ...]) -> tuple[Any, ...]:
    """Av."""
    even, odd, far_even, far_odd = v[0] + v[2], v[1] + v[3], v[0] + 4.0 * v[2], 2.0 * v[1] + 8.0 * v[3]
    return v[0], even + odd, even - odd, far_even + far_odd, far_even - far_odd, v[3]


@shared(types.float32[:, :, :, ::1], types.intp, types.intp, types.float32[:, :, ::1])
def _transform_inputs(x: Array, first: int, count: int, points: Array) -> None:
    for t in range(count):
        b, top, left = _tile_corner(x, first + t)
        for i in range(6):
            y = top + i - 1
            for c in range(0, x.shape[3], LANES):
                row = (
                    _pixel(x, b, y, left - 1, c),
                    _pixel(x, b, y, left, c),
                    _pixel(x, b, y, left + 1, c),
                    _pixel(x, b, y, left + 2, c),
                    _pixel(x, b, y, left + 3, c),
                    _pixel(x, b, y, left + 4, c),
                )
                _store_six(points, t, 6 * i, 1, c, _input_transform(row))
        for j in range(6):
            for c in range(0, x.shape[3], LANES):
                _store_six(points, t, j, 6, c, _input_transform(_load_six(points, t, j, 6, c)))


@kernel
def _forward(part: int, parts: int, x: Array, filters: Array, bias: Array, out: Array) -> None:
    tiles = _TILES if filters.size < 2**18 else 3 * _TILES  # large filters are worth reading less often
    inputs = np.empty((tiles, _POINTS, x.shape[3]), np.float32)
    products = np.empty((tiles, _POINTS, out.shape[3]), np.float32)
    nothing = bias[:0]
    first, last = share(_tile_count(x), part, parts)
    for start in range(first, last, tiles):
        count = min(tiles, last - start)
        _transform_inputs(x, start, count, inputs)
        for point in range(36):
            # Point (1, 1) reaches all 16 pixels with weight 1, so it carries the bias.
            offset = bias if point == 7 else nothing
            for panel in range(filters.shape[1]):
                columns = slice(panel * filters.shape[3], (panel + 1) * filters.shape[3])
                target = products[:count, point, columns]
                matmul(inputs[:count, point], filters[point, panel], offset[:, columns], nothing, target)
        for t in range(count):
            b, top, left = _tile_corner(x, start + t)
            for j in range(6):
                for c in range(0, out.shape[3], LANES):
                    column = _output_transform(_load_six(products, t, j, 6, c))
                    for i in range(4):
                        store(products, (t, 6 * i + j, c), column[i])
            for i in range(min(4, x.shape[1] - top)):
                for c in range(0, out.shape[3], LANES):
                    row = _output_transform(_load_six(products, t, 6 * i, 1, c))
                    for j in range(4):
                        if left + j < x.shape[2]:
                            store(out, (b, top + i, left + j, c), row[j])


@kernel
def _filter_gradient(part: int, parts: int, x: Array, grad: Array, sums: Array) -> None:
    inputs = np.empty((_TILES, _POINTS, x.shape[3]), np.float32)
    d_products = np.empty((_TILES, _POINTS, grad.shape[3]), np.float32)
    first, last = share(_tile_count(x), part, parts)
    for start in range(first, last, _TILES):
        count = min(_TILES, last - start)
        _transform_inputs(x, start, count, inputs)
        for t in range(count):
            b, top, left = _tile_corner(x, start + t)
            for i in range(4):
                for c in range(0, grad.shape[3], LANES):
                    row = (
                        _pixel(grad, b, top + i, left, c),
                        _pixel(grad, b, top + i, left + 1, c),
                        _pixel(grad, b, top + i, left + 2, c),
                        _pixel(grad, b, top + i, left + 3, c),
                    )
                    _store_six(d_products, t, 6 * i, 1, c, _gradient_transform(row))
            for j in range(6):
                for c in range(0, grad.shape[3], LANES):
                    _store_six(d_products, t, j, 6, c, _gradient_transform(_load_six(d_products, t, j, 6, c)[:4]))
        for point in range(36):
            total = sums[part, point]
            matmul(d_products[:count, point].T, inputs[:count, point], total[:0], total, total)
