"""Activation functions and their slopes, on rows that are already in the cache."""

import math
from typing import Any

from numba import types

from lliediff.ops.cpu import ACTIVATIONS, LANES
from lliediff.ops.cpu.simd import MATRIX, Array, exp, inline, load, shared, sigmoid, splat, store, where_less

IDENTITY, RELU, SIGMOID, SILU, GELU = map(ACTIVATIONS.index, ("identity", "relu", "sigmoid", "silu", "gelu"))


@inline
def _gelu(x: Any) -> tuple[Any, Any]:
    """The exact GELU, through formula 26.2.17 of Abramowitz and Stegun, which is good to 1e-7."""
    density = exp(-0.5 * x * x) * (1 / math.sqrt(2 * math.pi))
    t = 1.0 / (1.0 + 0.2316419 * where_less(x, 0.0, 0.0 - x, x))
    tail = density * t * ((((1.330274429 * t - 1.821255978) * t + 1.781477937) * t - 0.356563782) * t + 0.319381530)
    below = where_less(x, 0.0, tail, 1.0 - tail)
    return x * below, below + x * density


@shared(types.intp, MATRIX, MATRIX, MATRIX)
def activate(kind: int, rows: Array, out: Array, slopes: Array) -> None:
    """`out` may be `rows`. `slopes` is left out if it has no rows."""
    for i in range(len(rows)):
        for c in range(0, rows.shape[1], LANES):
            x = load(rows, (i, c))
            if kind == IDENTITY:
                value, slope = x, splat(1.0)
            elif kind == RELU:
                value, slope = where_less(x, 0.0, 0.0, x), where_less(0.0, x, 1.0, 0.0)
            elif kind == GELU:
                value, slope = _gelu(x)
            else:
                value = sigmoid(x)
                slope = value - value * value
                if kind == SILU:
                    value, slope = x * value, value + x * slope
            store(out, (i, c), value)
            if len(slopes):
                store(slopes, (i, c), slope)


@shared(MATRIX, MATRIX, MATRIX)
def multiply(a: Array, b: Array, out: Array) -> None:
    for i in range(len(a)):
        for c in range(0, a.shape[1], LANES):
            store(out, (i, c), load(a, (i, c)) * load(b, (i, c)))
