"""The scan on a CPU: vectors run across channels, and only one chunk's states exist at a time.

Tensors of a device that has no kernel of its own, such as Apple's GPU, come here too.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from lliediff.ops.cpu import LANES
from lliediff.ops.cpu.simd import (
    LOG2_E,
    accumulate,
    exp2,
    inline,
    kernel,
    lane_sum,
    load,
    prefetch,
    sigmoid,
    softplus,
    splat,
    store,
)
from lliediff.ops.cpu.threads import launch
from lliediff.ops.scan.operator import CHUNK

Array = Any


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
    launch(_forward, batch * groups, int(groups), *arrays)
    return output[..., :channels].contiguous().to(device), kept[..., :channels].contiguous().to(device)


def backward(grad: Tensor, kept: Tensor, x: Tensor, coefficients: Tensor, *rest: Tensor) -> list[Tensor]:
    *parameters, order = rest
    device, channels = x.device, x.shape[-1]
    grad, kept, x, step_weight, step_bias, rates, gates, skip = map(_whole_vectors, (grad, kept, x, *parameters))
    batch, directions = len(x), len(order)
    d_x = x.new_empty(directions, *x.shape)
    d_coefficients = x.new_empty(coefficients.shape)
    d_parameters = [x.new_zeros(batch, *part.shape) for part in (step_weight, step_bias, rates, gates)]
    arrays = x, coefficients.cpu(), step_weight, step_bias, rates * LOG2_E, gates, _checked(order), grad, kept
    launch(_backward, batch * directions, *arrays, d_x, d_coefficients, *d_parameters)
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


@inline
def _raw_step(coefficients: Array, weight: Array, bias: Array, b: int, position: int, k: int, d: int) -> Any:
    """Δ before its softplus."""
    raw = load(bias, (k, d))
    for r in range(weight.shape[1]):
        raw += load(weight, (k, r, d)) * coefficients[b, position, k, r]
    return raw


@kernel
def _forward(
    task: int,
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
    """One picture and one group of its channels, in every direction."""
    b, group = task // groups, task % groups
    _, length, channels = x.shape
    rank, states = step_weight.shape[1], rates.shape[1]
    first, last = channels // LANES * group // groups * LANES, channels // LANES * (group + 1) // groups * LANES
    state = np.empty((states, channels), np.float32)
    steps = np.empty((CHUNK, LANES), np.float32)
    for k in range(order.shape[0]):
        for start in range(0, length, CHUNK):
            count = min(CHUNK, length - start)
            for d in range(first, last, LANES):
                for n in range(states):
                    if start == 0:
                        store(state, (n, d), splat(0.0))
                    if kept.shape[2]:
                        store(kept, (b, k, start // CHUNK, n, d), load(state, (n, d)))
                for t in range(count):
                    raw = _raw_step(coefficients, step_weight, step_bias, b, order[k, start + t], k, d)
                    store(steps, (t, 0), softplus(raw))
                for t in range(count):
                    # The processor can't guess a path that leaves the row at every step.
                    ahead = order[k, min(start + t + CHUNK, length - 1)]
                    prefetch(x, (b, ahead, d))
                    prefetch(output, (b, ahead, d))
                    if d == first:
                        for i in range(0, rank + 2 * states + LANES - 1, LANES):
                            prefetch(coefficients, (b, ahead, k, i))
                    position = order[k, start + t]
                    step = load(steps, (t, 0))
                    drive = step * load(x, (b, position, d))
                    y = splat(0.0)
                    for n in range(states):
                        h = drive * coefficients[b, position, k, rank + n]
                        h += exp2(step * load(rates, (k, n, d))) * load(state, (n, d))
                        store(state, (n, d), h)
                        y += h * coefficients[b, position, k, rank + states + n]
                    accumulate(output, (b, position, d), y * load(gates, (k, d)))


@kernel
def _backward(
    task: int,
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
    """One picture in one direction, last chunk first."""
    b, k = task // order.shape[0], task % order.shape[0]
    _, length, channels = x.shape
    rank, states = step_weight.shape[1], rates.shape[1]
    d_state = np.zeros((states, channels), np.float32)
    history = np.empty((CHUNK + 1, states, LANES), np.float32)
    decays = np.empty((CHUNK, states, LANES), np.float32)
    steps = np.empty((CHUNK, 2, LANES), np.float32)  # Δ and the slope of its softplus
    by_lane = np.zeros((CHUNK, rank + 2 * states, LANES), np.float32)  # sums over channels, but for the last 16
    for chunk in range(kept.shape[2] - 1, -1, -1):
        start = chunk * CHUNK
        count = min(CHUNK, length - start)
        for d in range(0, channels, LANES):
            for n in range(states):
                store(history, (0, n, 0), load(kept, (b, k, chunk, n, d)))
            for t in range(count):
                raw = _raw_step(coefficients, step_weight, step_bias, b, order[k, start + t], k, d)
                store(steps, (t, 0, 0), softplus(raw))
                store(steps, (t, 1, 0), sigmoid(raw))
            for t in range(count):
                ahead = order[k, max(start + t - CHUNK, 0)]
                prefetch(x, (b, ahead, d))
                prefetch(grad, (b, ahead, d))
                prefetch(d_x, (k, b, ahead, d))
                prefetch(coefficients, (b, ahead, k, d))
                position = order[k, start + t]
                step = load(steps, (t, 0, 0))
                drive = step * load(x, (b, position, d))
                for n in range(states):
                    decay = exp2(step * load(rates, (k, n, d)))
                    store(decays, (t, n, 0), decay)
                    h = drive * coefficients[b, position, k, rank + n] + decay * load(history, (t, n, 0))
                    store(history, (t + 1, n, 0), h)
            for t in range(count - 1, -1, -1):
                position = order[k, start + t]
                step, x_t, d_output = load(steps, (t, 0, 0)), load(x, (b, position, d)), load(grad, (b, position, d))
                drive, d_y = step * x_t, d_output * load(gates, (k, d))
                y = d_drive = d_step = splat(0.0)
                for n in range(states):
                    h, c = load(history, (t + 1, n, 0)), coefficients[b, position, k, rank + states + n]
                    y += h * c
                    accumulate(by_lane, (t, rank + states + n, 0), d_y * h)
                    d_h = load(d_state, (n, d)) + d_y * c
                    accumulate(by_lane, (t, rank + n, 0), d_h * drive)
                    d_drive += d_h * coefficients[b, position, k, rank + n]
                    d_h *= load(decays, (t, n, 0))
                    store(d_state, (n, d), d_h)
                    d_exponent = d_h * load(history, (t, n, 0))
                    d_step += d_exponent * load(rates, (k, n, d))
                    accumulate(d_rates, (b, k, n, d), d_exponent * step)
                store(d_x, (k, b, position, d), d_drive * step)
                accumulate(d_gates, (b, k, d), d_output * y)
                d_raw = (d_step * (1 / LOG2_E) + d_drive * x_t) * load(steps, (t, 1, 0))
                accumulate(d_step_bias, (b, k, d), d_raw)
                for r in range(rank):
                    accumulate(d_step_weight, (b, k, r, d), d_raw * coefficients[b, position, k, r])
                    accumulate(by_lane, (t, r, 0), d_raw * load(step_weight, (k, r, d)))
        for t in range(count):
            position = order[k, start + t]
            for i in range(rank + 2 * states):
                d_coefficients[b, position, k, i] = lane_sum(load(by_lane, (t, i, 0)))
                store(by_lane, (t, i, 0), splat(0.0))
