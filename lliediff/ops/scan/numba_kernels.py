"""The scan on a CPU: vectors run across channels, and only one chunk's states exist at a time.

Tensors of a device that has no kernel of its own, such as Apple's GPU, come here too.
"""

from typing import Any

import numpy as np
import torch
from numba import types
from torch import Tensor
from torch.nn import functional

from lliediff.ops.cpu import LANES
from lliediff.ops.cpu.simd import (
    LOG2_E,
    MATRIX,
    Array,
    accumulate,
    exp2,
    kernel,
    lane_sum,
    load,
    prefetch,
    shared,
    sigmoid,
    softplus,
    splat,
    spread,
    store,
)
from lliediff.ops.cpu.threads import launch, share
from lliediff.ops.scan.operator import CHUNK


@torch.no_grad()
def forward(x: Tensor, coefficients: Tensor, *rest: Any) -> tuple[Tensor, Tensor]:
    *parameters, order, keep_states = rest
    device, channels = x.device, x.shape[-1]
    x, step_weight, step_bias, rates, gates, skip = map(_whole_vectors, (x, *parameters))
    batch, length, padded = x.shape
    output = x * skip
    kept = x.new_empty(batch, len(order), -(-length // CHUNK) if keep_states else 0, *rates.shape[1:])
    # A task with more channels makes fewer passes over the coefficients. The cut doesn't change the result.
    groups = min(padded // LANES, torch.get_num_threads() // np.gcd(batch, torch.get_num_threads()))
    arrays = x, coefficients.cpu(), step_weight, step_bias, rates * LOG2_E, gates, _checked(order), output, kept
    launch(_forward, int(groups), *arrays)
    return output[..., :channels].contiguous().to(device), kept[..., :channels].contiguous().to(device)


@torch.no_grad()
def backward(grad: Tensor, kept: Tensor, x: Tensor, coefficients: Tensor, *rest: Tensor) -> list[Tensor]:
    *parameters, order = rest
    device, channels = x.device, x.shape[-1]
    grad, kept, x, step_weight, step_bias, rates, gates, skip = map(_whole_vectors, (grad, kept, x, *parameters))
    batch, directions = len(x), len(order)
    d_x = x.new_empty(directions, *x.shape)
    d_coefficients = x.new_empty(coefficients.shape)
    d_parameters = [x.new_zeros(batch, *part.shape) for part in (step_weight, step_bias, rates, gates)]
    arrays = x, coefficients.cpu(), step_weight, step_bias, rates * LOG2_E, gates, _checked(order), grad, kept
    launch(_backward, *arrays, d_x, d_coefficients, *d_parameters)
    padded = d_x.sum(0).addcmul_(grad, skip), *(part.sum(0) for part in d_parameters), (grad * x).sum((0, 1))
    d_x, *d_parameters = (part[..., :channels].contiguous().to(device) for part in padded)
    return [d_x, d_coefficients.to(device), *d_parameters]


def _whole_vectors(tensor: Tensor) -> Tensor:
    missing = -tensor.shape[-1] % LANES
    return functional.pad(tensor.cpu(), (0, missing)) if missing else tensor.cpu()


def _checked(order: Tensor) -> Tensor:
    if order.min() < 0 or order.max() >= order.shape[1]:
        raise ValueError("the scan's order names a position outside the sequence")
    return order.cpu().long()


_GRID = types.float32[:, :, ::1]


@shared(MATRIX, types.int64[::1], MATRIX, types.float32[::1], MATRIX, types.intp, _GRID, _GRID)
def _discretise(
    coefficients: Array, visits: Array, weight: Array, bias: Array, rates: Array, d: int, steps: Array, decays: Array
) -> None:
    """For one chunk and one vector of channels: Δ before and after its softplus, and Ā (Eq. 5).

    The exponentials are most of the work. In a loop of their own, their constants stay in registers.
    """
    for t in range(len(visits)):
        raw = load(bias, (d,))
        for r in range(len(weight)):
            raw += load(weight, (r, d)) * spread(coefficients, (visits[t], r))
        store(steps, (0, t, 0), raw)
    for t in range(len(visits)):
        store(steps, (1, t, 0), softplus(load(steps, (0, t, 0))))
    for n in range(len(rates)):
        rate = load(rates, (n, d))
        for t in range(len(visits)):
            store(decays, (n, t, 0), exp2(load(steps, (1, t, 0)) * rate))


@kernel
def _forward(
    part: int,
    parts: int,
    groups: int,
    x: Array,
    coefficients: Array,
    step_weight: Array,
    step_bias: Array,
    rates: Array,  # A · log₂e
    gates: Array,
    order: Array,
    output: Array,
    kept: Array,
) -> None:
    """A task is one picture and one group of its channels, in every direction."""
    batch, length, channels = x.shape
    rank, states = step_weight.shape[1], rates.shape[1]
    state = np.empty((states, channels), np.float32)
    steps = np.empty((2, CHUNK, LANES), np.float32)
    decays = np.empty((states, CHUNK + 1, LANES), np.float32)  # the spare row spreads the states over the cache sets
    first_task, last_task = share(batch * groups, part, parts)
    for run in range(first_task * len(order), last_task * len(order)):
        b, group, k = run // len(order) // groups, run // len(order) % groups, run % len(order)
        first, last = share(channels // LANES, group, groups)
        own = coefficients[b, :, k]
        for start in range(0, length, CHUNK):
            visits = order[k, start : start + CHUNK]
            for d in range(first * LANES, last * LANES, LANES):
                for n in range(states):
                    if start == 0:
                        store(state, (n, d), splat(0.0))
                    if kept.shape[2]:
                        store(kept, (b, k, start // CHUNK, n, d), load(state, (n, d)))
                _discretise(own, visits, step_weight[k], step_bias[k], rates[k], d, steps, decays)
                for t in range(len(visits)):
                    # The processor can't guess a path that leaves the row at every step.
                    ahead = order[k, min(start + t + CHUNK, length - 1)]
                    prefetch(x, (b, ahead, d))
                    prefetch(output, (b, ahead, d))
                    if d == first * LANES:
                        for i in range(0, rank + 2 * states + LANES - 1, LANES):
                            prefetch(coefficients, (b, ahead, k, i))
                    position = visits[t]
                    drive = load(steps, (1, t, 0)) * load(x, (b, position, d))
                    y = splat(0.0)
                    for n in range(states):
                        h = drive * spread(coefficients, (b, position, k, rank + n))
                        h += load(decays, (n, t, 0)) * load(state, (n, d))
                        store(state, (n, d), h)
                        y += h * spread(coefficients, (b, position, k, rank + states + n))
                    accumulate(output, (b, position, d), y * load(gates, (k, d)))


@kernel
def _backward(
    part: int,
    parts: int,
    x: Array,
    coefficients: Array,
    step_weight: Array,
    step_bias: Array,
    rates: Array,  # A · log₂e
    gates: Array,
    order: Array,
    grad: Array,
    kept: Array,
    d_x: Array,
    d_coefficients: Array,
    d_step_weight: Array,
    d_step_bias: Array,
    d_rates: Array,
    d_gates: Array,
) -> None:
    """A task is one picture in one direction, last chunk first, one state at a time.

    The scan is linear in x, so the gate is moved to its input, where its gradient costs nothing more.
    """
    batch, _, channels = x.shape
    rank, states = step_weight.shape[1], rates.shape[1]
    d_state = np.empty((states, channels), np.float32)
    steps = np.empty((2, CHUNK, LANES), np.float32)
    decays = np.empty((states, CHUNK + 1, LANES), np.float32)
    local = np.empty((CHUNK, 5, LANES), np.float32)
    drive, d_y, carried, d_drive, d_step = (
        0,
        1,
        2,
        3,
        4,
    )  # gate·Δx, the gradient of Ch, Āh, and two sums over the states
    by_lane = np.zeros((rank + 2 * states, CHUNK + 1, LANES), np.float32)  # d_coefficients, lanes not summed
    for task in range(*share(batch * len(order), part, parts)):
        b, k = task // len(order), task % len(order)
        own = coefficients[b, :, k]
        for chunk in range(kept.shape[2] - 1, -1, -1):
            visits = order[k, chunk * CHUNK : (chunk + 1) * CHUNK]
            for d in range(0, channels, LANES):
                gate = load(gates, (k, d))
                _discretise(own, visits, step_weight[k], step_bias[k], rates[k], d, steps, decays)
                for t in range(len(visits)):
                    ahead = order[k, max((chunk - 1) * CHUNK + t, 0)]
                    prefetch(x, (b, ahead, d))
                    prefetch(grad, (b, ahead, d))
                    prefetch(d_x, (k, b, ahead, d))
                    prefetch(coefficients, (b, ahead, k, d))
                    store(local, (t, drive, 0), load(steps, (1, t, 0)) * load(x, (b, visits[t], d)) * gate)
                    store(local, (t, d_y, 0), load(grad, (b, visits[t], d)))
                    store(local, (t, d_drive, 0), splat(0.0))
                    store(local, (t, d_step, 0), splat(0.0))
                for n in range(states):
                    h = load(kept, (b, k, chunk, n, d)) * gate
                    for t in range(len(visits)):
                        h *= load(decays, (n, t, 0))
                        store(local, (t, carried, 0), h)
                        h = load(local, (t, drive, 0)) * spread(coefficients, (b, visits[t], k, rank + n)) + h
                        accumulate(by_lane, (rank + states + n, t, 0), load(local, (t, d_y, 0)) * h)
                    d_h = load(d_state, (n, d)) if chunk < kept.shape[2] - 1 else splat(0.0)
                    rate, d_rate = load(rates, (k, n, d)), splat(0.0)
                    for t in range(len(visits) - 1, -1, -1):
                        d_h += load(local, (t, d_y, 0)) * spread(coefficients, (b, visits[t], k, rank + states + n))
                        accumulate(by_lane, (rank + n, t, 0), d_h * load(local, (t, drive, 0)))
                        accumulate(local, (t, d_drive, 0), d_h * spread(coefficients, (b, visits[t], k, rank + n)))
                        d_exponent = d_h * load(local, (t, carried, 0))
                        accumulate(local, (t, d_step, 0), d_exponent * rate)
                        d_rate += d_exponent * load(steps, (1, t, 0))
                        d_h *= load(decays, (n, t, 0))
                    store(d_state, (n, d), d_h)
                    accumulate(d_rates, (b, k, n, d), d_rate)
                for t in range(len(visits)):
                    position = visits[t]
                    step, d_scale = load(steps, (1, t, 0)), load(local, (t, d_drive, 0)) * load(x, (b, position, d))
                    store(d_x, (k, b, position, d), load(local, (t, d_drive, 0)) * step * gate)
                    accumulate(d_gates, (b, k, d), d_scale * step)
                    d_raw = load(local, (t, d_step, 0)) * (1 / LOG2_E) + d_scale * gate
                    d_raw *= sigmoid(load(steps, (0, t, 0)))
                    accumulate(d_step_bias, (b, k, d), d_raw)
                    for r in range(rank):
                        accumulate(d_step_weight, (b, k, r, d), d_raw * spread(coefficients, (b, position, k, r)))
                        accumulate(by_lane, (r, t, 0), d_raw * load(step_weight, (k, r, d)))
            for t in range(len(visits)):
                position = visits[t]
                for i in range(rank + 2 * states):
                    d_coefficients[b, position, k, i] = lane_sum(load(by_lane, (i, t, 0)))
                    store(by_lane, (i, t, 0), splat(0.0))
