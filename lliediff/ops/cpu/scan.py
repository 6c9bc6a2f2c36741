"""The selective scan's loops: vectors run across channels, and only one chunk's states exist at a time."""

from typing import Any

import numpy as np
from numba import types

from lliediff.ops.cpu import LANES
from lliediff.ops.cpu.simd import (
    LOG2_E,
    MATRIX,
    Array,
    accumulate,
    exp2,
    inline,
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
from lliediff.ops.cpu.threads import share
from lliediff.ops.scan.operator import CHUNK

_GRID = types.float32[:, :, ::1]
STATES_AT_ONCE = 4  # they stay in registers, and their chains of products overlap


@shared(MATRIX, types.int64[::1], MATRIX, types.float32[::1], types.intp, _GRID)
def _step_sizes(coefficients: Array, visits: Array, weight: Array, bias: Array, d: int, steps: Array) -> None:
    """For one chunk and one vector of channels: Δ before and after its softplus."""
    for t in range(len(visits)):
        raw = load(bias, (d,))
        for r in range(len(weight)):
            raw += load(weight, (r, d)) * spread(coefficients, (visits[t], r))
        store(steps, (0, t, 0), raw)
    for t in range(len(visits)):
        store(steps, (1, t, 0), softplus(load(steps, (0, t, 0))))


@shared(MATRIX, types.int64[::1], types.int64[::1], types.intp, _GRID)
def _gather_mixing(coefficients: Array, visits: Array, upcoming: Array, rank: int, mixing: Array) -> None:
    """Copy a chunk's B and C side by side."""
    states = (coefficients.shape[1] - rank) // 2
    for t in range(len(visits)):
        if t < len(upcoming):  # the processor can't guess a path that leaves the row at every step
            for i in range(0, coefficients.shape[1] + LANES - 1, LANES):
                prefetch(coefficients, (upcoming[t], i))
        for side in range(2):
            for n in range(0, states - LANES + 1, LANES):
                store(mixing, (t, side, n), load(coefficients, (visits[t], rank + side * states + n)))
            for n in range(states - states % LANES, states):
                mixing[t, side, n] = coefficients[visits[t], rank + side * states + n]


@inline
def _four(rows: Array, n: int, d: int) -> tuple[Any, Any, Any, Any]:
    return load(rows, (n, d)), load(rows, (n + 1, d)), load(rows, (n + 2, d)), load(rows, (n + 3, d))


@inline
def _store_four(rows: Array, n: int, d: int, vectors: tuple[Any, Any, Any, Any]) -> None:
    for i in range(4):
        store(rows, (n + i, d), vectors[i])


@kernel
def scan_forward(
    part: int,
    parts: int,
    groups: int,
    x: Array,
    coefficients: Array,
    step_weight: Array,
    step_bias: Array,
    rates: Array,  # A · log₂e, with idle states up to a multiple of four
    gates: Array,
    order: Array,
    outputs: Array,
    kept: Array,
) -> None:
    """A task is one picture, one group of its channels and one half of the directions."""
    batch, length, channels = x.shape
    rank, states, halves = step_weight.shape[1], kept.shape[3], len(outputs)
    state = np.empty((rates.shape[1], channels), np.float32)
    steps = np.empty((2, CHUNK, LANES), np.float32)
    drives, sums = np.empty((CHUNK, LANES), np.float32), np.empty((CHUNK, LANES), np.float32)
    mixing = np.zeros((CHUNK, 2, len(state)), np.float32)  # B and C
    for task in range(*share(batch * halves * groups, part, parts)):
        b, half = task // groups // halves, task // groups % halves
        first, last = share(channels // LANES, task % groups, groups)
        first_direction, last_direction = share(len(order), half, halves)
        output = outputs[half, b]
        for k in range(first_direction, last_direction):
            own, own_rates = coefficients[b, :, k], rates[k]
            state.fill(0)
            for start in range(0, length, CHUNK):
                visits = order[k, start : start + CHUNK]
                _gather_mixing(own, visits, order[k, start + CHUNK : start + 2 * CHUNK], rank, mixing)
                for d in range(first * LANES, last * LANES, LANES):
                    for n in range(states if kept.shape[2] else 0):
                        store(kept, (b, k, start // CHUNK, n, d), load(state, (n, d)))
                    _step_sizes(own, visits, step_weight[k], step_bias[k], d, steps)
                    for t in range(len(visits)):
                        store(drives, (t, 0), load(steps, (1, t, 0)) * load(x, (b, visits[t], d)))
                        store(sums, (t, 0), splat(0.0))
                    for n in range(0, states, STATES_AT_ONCE):
                        (h0, h1, h2, h3), (a0, a1, a2, a3) = _four(state, n, d), _four(own_rates, n, d)
                        for t in range(len(visits)):
                            if n == 0:
                                ahead = order[k, min(start + t + CHUNK, length - 1)]
                                prefetch(x, (b, ahead, d))
                                prefetch(output, (ahead, d))
                            step, drive = load(steps, (1, t, 0)), load(drives, (t, 0))
                            h0 = exp2(step * a0) * h0 + drive * spread(mixing, (t, 0, n))  # Eq. 3 and 5
                            h1 = exp2(step * a1) * h1 + drive * spread(mixing, (t, 0, n + 1))
                            h2 = exp2(step * a2) * h2 + drive * spread(mixing, (t, 0, n + 2))
                            h3 = exp2(step * a3) * h3 + drive * spread(mixing, (t, 0, n + 3))
                            y = load(sums, (t, 0)) + h0 * spread(mixing, (t, 1, n))  # Eq. 4
                            y += h1 * spread(mixing, (t, 1, n + 1))
                            y += h2 * spread(mixing, (t, 1, n + 2))
                            store(sums, (t, 0), y + h3 * spread(mixing, (t, 1, n + 3)))
                        _store_four(state, n, d, (h0, h1, h2, h3))
                    for t in range(len(visits)):
                        earlier = splat(0.0) if k == first_direction else load(output, (visits[t], d))
                        store(output, (visits[t], d), earlier + load(sums, (t, 0)) * load(gates, (k, d)))


# What the backward pass holds for each step: gate·Δx, the gradient of Ch, two sums over the states, and for each
# of four states Ā and Āh.
_DRIVE, _D_Y, _D_DRIVE, _D_STEP, _DECAYS, _CARRIED, _HELD = 0, 1, 2, 3, 4, 8, 12


@inline
def _replay(h: Any, exponent: Any, t: int, n: int, mixing: Array, local: Array, d_mixing: Array) -> Any:
    """One state's step forwards again, for the gradient of C."""
    decay = exp2(exponent)
    store(local, (t, _DECAYS + (n & 3), 0), decay)
    store(local, (t, _CARRIED + (n & 3), 0), decay * h)
    h = decay * h + load(local, (t, _DRIVE, 0)) * spread(mixing, (t, 0, n))
    accumulate(d_mixing, (n >> 2, t, 1, n & 3, 0), load(local, (t, _D_Y, 0)) * h)
    return h


@inline
def _rewind(d_h: Any, t: int, n: int, mixing: Array, local: Array, d_mixing: Array) -> tuple[Any, Any, Any]:
    """One state's step backwards. Returns the gradients of the earlier state, of ΔA and of the drive."""
    d_h += load(local, (t, _D_Y, 0)) * spread(mixing, (t, 1, n))
    accumulate(d_mixing, (n >> 2, t, 0, n & 3, 0), d_h * load(local, (t, _DRIVE, 0)))
    decay, carried = load(local, (t, _DECAYS + (n & 3), 0)), load(local, (t, _CARRIED + (n & 3), 0))
    return d_h * decay, d_h * carried, d_h * spread(mixing, (t, 0, n))


@kernel
def scan_backward(
    part: int,
    parts: int,
    x: Array,
    coefficients: Array,
    step_weight: Array,
    step_bias: Array,
    rates: Array,  # as in scan_forward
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
    """A task is one picture in one direction, last chunk first.

    The scan is linear in x, so the gate is moved to its input, where its gradient costs nothing more.
    """
    batch, _, channels = x.shape
    rank, states, padded = step_weight.shape[1], kept.shape[3], rates.shape[1]
    state, d_state = np.zeros((padded, LANES), np.float32), np.empty((padded, channels), np.float32)
    steps, local = np.empty((2, CHUNK, LANES), np.float32), np.empty((CHUNK, _HELD, LANES), np.float32)
    mixing = np.zeros((CHUNK, 2, padded), np.float32)
    # The gradients of the coefficients, before their lanes are summed.
    d_low_rank = np.zeros((CHUNK, rank, LANES), np.float32)
    d_mixing = np.zeros((padded // 4, CHUNK, 2, 4, LANES), np.float32)
    for task in range(*share(batch * len(order), part, parts)):
        b, k = task // len(order), task % len(order)
        own, own_rates, own_d_rates = coefficients[b, :, k], rates[k], d_rates[b, k]
        d_state.fill(0)
        for chunk in range(kept.shape[2] - 1, -1, -1):
            visits, before = order[k, chunk * CHUNK : (chunk + 1) * CHUNK], max(chunk - 1, 0) * CHUNK
            _gather_mixing(own, visits, order[k, before : before + CHUNK], rank, mixing)
            for d in range(0, channels, LANES):
                gate = load(gates, (k, d))
                _step_sizes(own, visits, step_weight[k], step_bias[k], d, steps)
                for t in range(len(visits)):
                    store(local, (t, _DRIVE, 0), load(steps, (1, t, 0)) * load(x, (b, visits[t], d)) * gate)
                    store(local, (t, _D_Y, 0), load(grad, (b, visits[t], d)))
                    store(local, (t, _D_DRIVE, 0), splat(0.0))
                    store(local, (t, _D_STEP, 0), splat(0.0))
                for n in range(states):
                    store(state, (n, 0), load(kept, (b, k, chunk, n, d)) * gate)
                for group in range(padded // 4):
                    n = 4 * group
                    (h0, h1, h2, h3), (a0, a1, a2, a3) = _four(state, n, 0), _four(own_rates, n, d)
                    for t in range(len(visits)):
                        if group == 0:
                            prefetch(x, (b, order[k, before + t], d))
                            prefetch(grad, (b, order[k, before + t], d))
                            prefetch(d_x, (k, b, order[k, before + t], d))
                        step = load(steps, (1, t, 0))
                        h0 = _replay(h0, step * a0, t, n, mixing, local, d_mixing)
                        h1 = _replay(h1, step * a1, t, n + 1, mixing, local, d_mixing)
                        h2 = _replay(h2, step * a2, t, n + 2, mixing, local, d_mixing)
                        h3 = _replay(h3, step * a3, t, n + 3, mixing, local, d_mixing)
                    h0, h1, h2, h3 = _four(d_state, n, d)
                    r0 = r1 = r2 = r3 = splat(0.0)
                    for t in range(len(visits) - 1, -1, -1):
                        h0, e0, u0 = _rewind(h0, t, n, mixing, local, d_mixing)
                        h1, e1, u1 = _rewind(h1, t, n + 1, mixing, local, d_mixing)
                        h2, e2, u2 = _rewind(h2, t, n + 2, mixing, local, d_mixing)
                        h3, e3, u3 = _rewind(h3, t, n + 3, mixing, local, d_mixing)
                        accumulate(local, (t, _D_DRIVE, 0), u0 + u1 + u2 + u3)
                        accumulate(local, (t, _D_STEP, 0), e0 * a0 + e1 * a1 + e2 * a2 + e3 * a3)
                        step = load(steps, (1, t, 0))
                        r0, r1, r2, r3 = r0 + e0 * step, r1 + e1 * step, r2 + e2 * step, r3 + e3 * step
                    _store_four(d_state, n, d, (h0, h1, h2, h3))
                    for i, d_rate in enumerate((r0, r1, r2, r3)):
                        accumulate(own_d_rates, (n + i, d), d_rate)
                for t in range(len(visits)):
                    position = visits[t]
                    step, d_scale = load(steps, (1, t, 0)), load(local, (t, _D_DRIVE, 0)) * load(x, (b, position, d))
                    store(d_x, (k, b, position, d), load(local, (t, _D_DRIVE, 0)) * step * gate)
                    accumulate(d_gates, (b, k, d), d_scale * step)
                    d_raw = load(local, (t, _D_STEP, 0)) * (1 / LOG2_E) + d_scale * gate
                    d_raw *= sigmoid(load(steps, (0, t, 0)))
                    accumulate(d_step_bias, (b, k, d), d_raw)
                    for r in range(rank):
                        accumulate(d_step_weight, (b, k, r, d), d_raw * spread(coefficients, (b, position, k, r)))
                        accumulate(d_low_rank, (t, r, 0), d_raw * load(step_weight, (k, r, d)))
            _hand_over(d_low_rank, d_mixing, visits, d_coefficients[b, :, k])


@shared(_GRID, types.float32[:, :, :, :, ::1], types.int64[::1], MATRIX)
def _hand_over(d_low_rank: Array, d_mixing: Array, visits: Array, d_coefficients: Array) -> None:
    """Sum the lanes of a chunk's gradients into their places, and clear them for the next."""
    rank = d_low_rank.shape[1]
    states = (d_coefficients.shape[1] - rank) // 2
    for t in range(len(visits)):
        row = d_coefficients[visits[t]]
        for r in range(rank):
            row[r] = lane_sum(load(d_low_rank, (t, r, 0)))
            store(d_low_rank, (t, r, 0), splat(0.0))
        for side in range(2):
            for n in range(states):
                row[rank + side * states + n] = lane_sum(load(d_mixing, (n >> 2, t, side, n & 3, 0)))
                store(d_mixing, (n >> 2, t, side, n & 3, 0), splat(0.0))
