"""The scan on a GPU. Every chunk of every direction is its own program, so that one picture fills the card.

Three launches: each chunk sums up what it would hand on from a zero state; those sums are carried along the sequence;
each chunk is then scanned from its true starting state. The backward pass does the same from the other end. Nothing
is added atomically, so results repeat exactly.
"""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from lliediff.ops.scan.operator import CHUNK


def forward(x: Tensor, coefficients: Tensor, *rest: Any) -> tuple[Tensor, Tensor]:
    step_weight, step_bias, rates, gates, skip, order, keep_states = rest
    inputs = x, coefficients, step_weight, step_bias, rates, gates, order
    with torch.cuda.device_of(x):
        kept = _entering_states(x, inputs, backwards=False)
        outputs = x.new_empty(len(x), len(order), *x.shape[1:])
        _launch(scan_chunks, inputs, kept, outputs)
    return outputs.sum(1).addcmul_(x, skip), kept if keep_states else kept[:, :, :0].clone()


def backward(grad: Tensor, kept: Tensor, x: Tensor, coefficients: Tensor, *rest: Tensor) -> list[Tensor]:
    step_weight, step_bias, rates, gates, skip, order = rest
    inputs = x, coefficients, step_weight, step_bias, rates, gates, order
    d_x, d_coefficients = x.new_empty(len(x), len(order), *x.shape[1:]), torch.empty_like(coefficients)
    by_chunk = [x.new_empty(*kept.shape[:3], *part.shape[1:]) for part in (step_weight, step_bias, rates, gates)]
    with torch.cuda.device_of(x):
        d_kept = _entering_states(grad, inputs, backwards=True)
        _launch(differentiate_chunks, inputs, grad, kept, d_kept, d_x, d_coefficients, *by_chunk)
    d_parameters = (part.sum((0, 2)) for part in by_chunk)
    return [d_x.sum(1).addcmul_(grad, skip), d_coefficients, *d_parameters, (grad * x).sum((0, 1))]


def _entering_states(source: Tensor, inputs: tuple[Tensor, ...], backwards: bool) -> Tensor:
    """The state that enters each chunk, or backwards, the gradient of the state that leaves it."""
    rates = inputs[4]
    (batch, length, channels), (directions, states, _) = source.shape, rates.shape
    chunks = triton.cdiv(length, CHUNK)
    handed_on = source.new_empty(batch, directions, chunks, states, channels)
    durations, entering = source.new_empty(batch, directions, chunks, channels), torch.empty_like(handed_on)
    _launch(sum_chunks, (source, *inputs[1:]), handed_on, durations, BACKWARDS=backwards)
    span, width = min(64, triton.next_power_of_2(chunks)), min(16, triton.next_power_of_2(channels))
    grid = batch * directions * states, triton.cdiv(channels, width)
    carry[grid](handed_on, durations, rates, entering, chunks, directions, states, channels, span, width, backwards)
    return entering


def _launch(kernel: Any, inputs: tuple[Tensor, ...], *others: Tensor, **options: bool) -> None:
    (batch, length, channels), (directions, states, _), rank = inputs[0].shape, inputs[4].shape, inputs[2].shape[1]
    width = triton.next_power_of_2(channels)
    kernel[(batch * directions * triton.cdiv(length, CHUNK),)](
        *inputs,
        *others,
        length,
        directions,
        rank,
        states,
        channels,
        CHUNK,
        width,
        num_warps=min(max(width // 16, 1), 16),
        **options,
    )


@triton.jit
def _compose(
    decay_a: tl.tensor, drive_a: tl.tensor, decay_b: tl.tensor, drive_b: tl.tensor
) -> tuple[tl.tensor, tl.tensor]:
    """Two steps of h → decay · h + drive, as one."""
    return decay_a * decay_b, decay_b * drive_a + drive_b


@triton.jit
def _locate(order: tl.tensor, length: tl.tensor, DIRECTIONS: tl.constexpr, T: tl.constexpr, SHIFT: tl.constexpr) -> Any:
    """This program's picture and direction, the positions that it visits, and which of those exist."""
    program, chunks = tl.program_id(0).to(tl.int64), (length + T - 1) // T
    b, k = program // chunks // DIRECTIONS, program // chunks % DIRECTIONS
    within = tl.arange(0, T)[:, None] + SHIFT
    t = program % chunks * T + within
    real = (t < length) & (within < T)
    return program, b, k, tl.load(order + k * length + t, real, 0), real


@triton.jit
def _steps(
    rows: tl.tensor,
    real: tl.tensor,
    weight: tl.tensor,
    bias: tl.tensor,
    k: tl.tensor,
    d: tl.tensor,
    RANK: tl.constexpr,
    D: tl.constexpr,
) -> tuple[tl.tensor, tl.tensor]:
    """Δ before and after its softplus. Past the end it is zero, which leaves the state as it is."""
    raw = tl.where(real, tl.load(bias + k * D + d, d < D, 0.0), 0.0)
    for r in tl.static_range(RANK):
        raw += tl.load(rows + r, real, 0.0) * tl.load(weight + (k * RANK + r) * D + d, d < D, 0.0)
    small = tl.exp(-tl.abs(raw))
    log1p = tl.where(small < 0.02, small * (1 - small * (0.5 - small / 3)), tl.log(1 + small))
    return raw, tl.where(real, tl.maximum(raw, 0.0) + log1p, 0.0)


@triton.jit(do_not_specialize=["length"])
def sum_chunks(
    source: tl.tensor,  # x, or backwards, the output's gradient
    coefficients: tl.tensor,
    step_weight: tl.tensor,
    step_bias: tl.tensor,
    rates: tl.tensor,
    gates: tl.tensor,
    order: tl.tensor,
    handed_on: tl.tensor,
    durations: tl.tensor,
    length: tl.tensor,
    DIRECTIONS: tl.constexpr,
    RANK: tl.constexpr,
    STATES: tl.constexpr,
    D: tl.constexpr,
    T: tl.constexpr,
    WIDTH: tl.constexpr,
    BACKWARDS: tl.constexpr,
) -> None:
    program, b, k, position, real = _locate(order, length, DIRECTIONS, T, 0)
    d = tl.arange(0, WIDTH)[None, :]
    rows = coefficients + ((b * length + position) * DIRECTIONS + k) * (RANK + 2 * STATES)
    _, step = _steps(rows, real, step_weight, step_bias, k, d, RANK, D)
    drive = tl.load(source + (b * length + position) * D + d, real & (d < D), 0.0)
    if BACKWARDS:
        elapsed = tl.cumsum(step, 0)
        rows += STATES
    else:
        elapsed = tl.maximum(tl.cumsum(step, 0, reverse=True) - step, 0.0)
        drive *= step
    tl.store(durations + program * D + d, tl.sum(step, 0, keep_dims=True), d < D)
    for n in range(STATES):
        rate = tl.load(rates + (k * STATES + n) * D + d, d < D, 0.0)
        terms = tl.exp(elapsed * rate) * drive * tl.load(rows + RANK + n, real, 0.0)
        tl.store(handed_on + (program * STATES + n) * D + d, tl.sum(terms, 0, keep_dims=True), d < D)


@triton.jit(do_not_specialize=["chunks"])
def carry(
    handed_on: tl.tensor,
    durations: tl.tensor,
    rates: tl.tensor,
    entering: tl.tensor,
    chunks: tl.tensor,
    DIRECTIONS: tl.constexpr,
    STATES: tl.constexpr,
    D: tl.constexpr,
    SPAN: tl.constexpr,
    WIDTH: tl.constexpr,
    BACKWARDS: tl.constexpr,
) -> None:
    sequence, n = tl.program_id(0).to(tl.int64) // STATES, tl.program_id(0) % STATES
    d = tl.program_id(1) * WIDTH + tl.arange(0, WIDTH)[None, :]
    within = tl.arange(0, SPAN)[:, None]
    rate = tl.load(rates + (sequence % DIRECTIONS * STATES + n) * D + d, d < D, 0.0)
    state = tl.zeros((1, WIDTH), tl.float32)
    start = 0
    while start < chunks:
        turn = start + within
        chunk = sequence * chunks + (chunks - 1 - turn if BACKWARDS else turn)
        before = chunk + 1 if BACKWARDS else chunk - 1
        real = (turn < chunks) & (d < D)
        decay = tl.exp(tl.load(durations + before * D + d, real & (turn > 0), 0.0) * rate)
        drive = tl.load(handed_on + (before * STATES + n) * D + d, real & (turn > 0), 0.0)
        decay, drive = tl.associative_scan((decay, drive), 0, _compose)
        states = decay * state + drive
        tl.store(entering + (chunk * STATES + n) * D + d, states, real)
        state = tl.sum(tl.where(within == SPAN - 1, states, 0.0), 0, keep_dims=True)
        start += SPAN


@triton.jit(do_not_specialize=["length"])
def scan_chunks(
    x: tl.tensor,
    coefficients: tl.tensor,
    step_weight: tl.tensor,
    step_bias: tl.tensor,
    rates: tl.tensor,
    gates: tl.tensor,
    order: tl.tensor,
    kept: tl.tensor,
    outputs: tl.tensor,
    length: tl.tensor,
    DIRECTIONS: tl.constexpr,
    RANK: tl.constexpr,
    STATES: tl.constexpr,
    D: tl.constexpr,
    T: tl.constexpr,
    WIDTH: tl.constexpr,
) -> None:
    program, b, k, position, real = _locate(order, length, DIRECTIONS, T, 0)
    d = tl.arange(0, WIDTH)[None, :]
    rows = coefficients + ((b * length + position) * DIRECTIONS + k) * (RANK + 2 * STATES)
    _, step = _steps(rows, real, step_weight, step_bias, k, d, RANK, D)
    drive = step * tl.load(x + (b * length + position) * D + d, real & (d < D), 0.0)
    y = tl.zeros((T, WIDTH), tl.float32)
    for n in range(STATES):
        decay = tl.exp(step * tl.load(rates + (k * STATES + n) * D + d, d < D, 0.0))
        decay, h = tl.associative_scan((decay, drive * tl.load(rows + RANK + n, real, 0.0)), 0, _compose)
        h += decay * tl.load(kept + (program * STATES + n) * D + d, d < D, 0.0)
        y += h * tl.load(rows + RANK + STATES + n, real, 0.0)
    y *= tl.load(gates + k * D + d, d < D, 0.0)
    tl.store(outputs + ((b * DIRECTIONS + k) * length + position) * D + d, y, real & (d < D))


@triton.jit(do_not_specialize=["length"])
def differentiate_chunks(
    x: tl.tensor,
    coefficients: tl.tensor,
    step_weight: tl.tensor,
    step_bias: tl.tensor,
    rates: tl.tensor,
    gates: tl.tensor,
    order: tl.tensor,
    grad: tl.tensor,
    kept: tl.tensor,
    d_kept: tl.tensor,
    d_x: tl.tensor,
    d_coefficients: tl.tensor,
    d_step_weight: tl.tensor,
    d_step_bias: tl.tensor,
    d_rates: tl.tensor,
    d_gates: tl.tensor,
    length: tl.tensor,
    DIRECTIONS: tl.constexpr,
    RANK: tl.constexpr,
    STATES: tl.constexpr,
    D: tl.constexpr,
    T: tl.constexpr,
    WIDTH: tl.constexpr,
) -> None:
    """`d_h` and `d_drive` leave out the gate, so that its own gradient needs no division."""
    program, b, k, position, real = _locate(order, length, DIRECTIONS, T, 0)
    _, _, _, next_position, next_real = _locate(order, length, DIRECTIONS, T, 1)
    d = tl.arange(0, WIDTH)[None, :]
    row = ((b * length + position) * DIRECTIONS + k) * (RANK + 2 * STATES)
    next_row = ((b * length + next_position) * DIRECTIONS + k) * (RANK + 2 * STATES)
    raw, step = _steps(coefficients + row, real, step_weight, step_bias, k, d, RANK, D)
    _, next_step = _steps(coefficients + next_row, next_real, step_weight, step_bias, k, d, RANK, D)
    x_t = tl.load(x + (b * length + position) * D + d, real & (d < D), 0.0)
    d_y = tl.load(grad + (b * length + position) * D + d, real & (d < D), 0.0)
    gate = tl.load(gates + k * D + d, d < D, 0.0)
    drive = step * x_t
    d_drive, d_step = tl.zeros((T, WIDTH), tl.float32), tl.zeros((T, WIDTH), tl.float32)
    for n in range(STATES):
        state = (program * STATES + n) * D + d
        rate = tl.load(rates + (k * STATES + n) * D + d, d < D, 0.0)
        b_t = tl.load(coefficients + row + RANK + n, real, 0.0)
        c_t = tl.load(coefficients + row + RANK + STATES + n, real, 0.0)
        decay, h = tl.associative_scan((tl.exp(step * rate), drive * b_t), 0, _compose)
        h += decay * tl.load(kept + state, d < D, 0.0)
        decay, d_h = tl.associative_scan((tl.exp(next_step * rate), d_y * c_t), 0, _compose, reverse=True)
        d_h += decay * tl.load(d_kept + state, d < D, 0.0)
        tl.store(d_coefficients + row + RANK + n, tl.sum(d_h * drive * gate, 1, keep_dims=True), real)
        tl.store(d_coefficients + row + RANK + STATES + n, tl.sum(d_y * h * gate, 1, keep_dims=True), real)
        d_drive += d_h * b_t
        d_exponent = d_h * (h - drive * b_t) * gate
        d_step += d_exponent * rate
        tl.store(d_rates + state, tl.sum(d_exponent * step, 0, keep_dims=True), d < D)
    tl.store(d_x + ((b * DIRECTIONS + k) * length + position) * D + d, d_drive * step * gate, real & (d < D))
    tl.store(d_gates + program * D + d, tl.sum(d_drive * drive, 0, keep_dims=True), d < D)
    d_raw = tl.where(real, (d_step + d_drive * x_t * gate) * tl.sigmoid(raw), 0.0)
    tl.store(d_step_bias + program * D + d, tl.sum(d_raw, 0, keep_dims=True), d < D)
    for r in tl.static_range(RANK):
        low_rank = tl.load(coefficients + row + r, real, 0.0)
        weight = tl.load(step_weight + (k * RANK + r) * D + d, d < D, 0.0)
        tl.store(d_step_weight + (program * RANK + r) * D + d, tl.sum(d_raw * low_rank, 0, keep_dims=True), d < D)
        tl.store(d_coefficients + row + r, tl.sum(d_raw * weight, 1, keep_dims=True), real)
