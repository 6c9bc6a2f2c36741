"""Comparing the channels of two feature maps, and picking some, in one pass each. For work without gradients."""

import numpy as np
import torch
from torch import Tensor

from lliediff.ops.cpu import LANES
from lliediff.ops.cpu.matmul import matmul
from lliediff.ops.cpu.simd import Array, accumulate, kernel, load, splat, store
from lliediff.ops.cpu.threads import launch, partial_sums, share

_PIXELS = 128  # summed at a time


def second_moments(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    batch, height, width, channels = a.shape
    sums = partial_sums(batch, channels + 2, channels)
    launch(_second_moments, *(part.contiguous().flatten(1, 2) for part in (a, b)), sums)
    means = sums.sum(0) / (height * width)
    return means[:, :channels], means[:, channels], means[:, channels + 1]


def pick_and_join(source: Tensor, picks: Tensor, rest: Tensor) -> Tensor:
    out = source.new_empty(*source.shape[:3], picks.shape[1] + rest.shape[3])
    rows = (part.contiguous().flatten(1, 2) for part in (source, rest, out))
    launch(_pick_and_join, picks.to(torch.uint32).contiguous(), *rows)
    return out


@kernel
def _second_moments(part: int, parts: int, a: Array, b: Array, sums: Array) -> None:
    channels = a.shape[2]
    products = np.empty((channels, channels), np.float32)
    first, last = share(a.shape[1], part, parts)
    for picture in range(len(a)):
        total = sums[part, picture]
        for start in range(first, last, _PIXELS):
            left, right = a[picture, start : min(start + _PIXELS, last)], b[picture, start : min(start + _PIXELS, last)]
            for c in range(0, channels, LANES):
                left_squares = right_squares = splat(0.0)
                for i in range(len(left)):
                    left_squares += load(left, (i, c)) * load(left, (i, c))
                    right_squares += load(right, (i, c)) * load(right, (i, c))
                accumulate(total, (channels, c), left_squares)
                accumulate(total, (channels + 1, c), right_squares)
            matmul(left.T, right, products[:0], products[:0], products)
            for row in range(channels):
                for c in range(0, channels, LANES):
                    accumulate(total, (row, c), load(products, (row, c)))


@kernel
def _pick_and_join(part: int, parts: int, picks: Array, source: Array, rest: Array, out: Array) -> None:
    count = picks.shape[1]
    for b in range(len(source)):
        for i in range(*share(source.shape[1], part, parts)):
            pixel, joined = source[b, i], out[b, i]
            for c in range(count):
                joined[c] = pixel[picks[b, c]]
            for c in range(0, rest.shape[2], LANES):
                store(joined, (count + c,), load(rest, (b, i, c)))
