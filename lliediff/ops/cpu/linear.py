"""A 1×1 convolution, with a gate before it and a residual after it, in one pass over the pixels."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from lliediff.ops.cpu.activations import activate, multiply
from lliediff.ops.cpu.matmul import add_rows, matmul
from lliediff.ops.cpu.simd import Array, kernel
from lliediff.ops.cpu.threads import as_rows, launch, partial_sums, share

_PIXELS = 48  # handled at a time


class Linear(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        x: Tensor,
        weight: Tensor,
        bias: Tensor | None,
        gate: Tensor | None,
        kind: int,
        residual: Tensor | None,
    ) -> Tensor:
        out = x.new_empty(*x.shape[:-1], len(weight))
        launch(_forward, *map(as_rows, (x, weight.T, bias, gate, residual, out)), kind)
        ctx.save_for_backward(x, weight, gate)
        ctx.kind = kind
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, weight, gate = ctx.saved_tensors
        _, _, has_bias, _, _, has_residual = ctx.needs_input_grad
        d_x, d_gate = x.new_empty(x.shape), None if gate is None else x.new_empty(x.shape)
        d_weight, d_bias = partial_sums(*weight.shape), partial_sums(int(has_bias), len(weight))
        launch(_backward, *map(as_rows, (grad, x, weight, gate, d_x, d_gate)), d_weight, d_bias, ctx.kind)
        return (
            d_x,
            d_weight.sum(0),
            d_bias.sum((0, 1)) if has_bias else None,
            d_gate,
            None,
            grad if has_residual else None,
        )


@kernel
def _forward(
    part: int, parts: int, x: Array, weight: Array, bias: Array, gate: Array, residual: Array, out: Array, kind: int
) -> None:
    scratch = np.empty((_PIXELS, x.shape[1]), np.float32)
    first, last = share(len(x), part, parts)
    for start in range(first, last, _PIXELS):
        stop = min(start + _PIXELS, last)
        inputs = x[start:stop]
        if len(gate):
            gated = scratch[: stop - start]
            activate(kind, gate[start:stop], gated, gated[:0])
            multiply(inputs, gated, gated)
            inputs = gated
        matmul(inputs, weight, bias, residual[start:stop], out[start:stop])


@kernel
def _backward(
    part: int,
    parts: int,
    grad: Array,
    x: Array,
    weight: Array,
    gate: Array,
    d_x: Array,
    d_gate: Array,
    d_weight: Array,
    d_bias: Array,
    kind: int,
) -> None:
    scratch = np.empty((3, _PIXELS, x.shape[1]), np.float32)
    nothing = x[:0]
    first, last = share(len(x), part, parts)
    for start in range(first, last, _PIXELS):
        stop = min(start + _PIXELS, last)
        inputs, d_out, d_inputs = x[start:stop], grad[start:stop], d_x[start:stop]
        matmul(d_out, weight, nothing, nothing, d_inputs)
        if len(gate):
            opened, slopes, gated = scratch[0, : stop - start], scratch[1, : stop - start], scratch[2, : stop - start]
            activate(kind, gate[start:stop], opened, slopes)
            multiply(inputs, slopes, slopes)
            multiply(d_inputs, slopes, d_gate[start:stop])
            multiply(d_inputs, opened, d_inputs)
            multiply(inputs, opened, gated)
            inputs = gated
        matmul(d_out.T, inputs, nothing, d_weight[part], d_weight[part])
        if d_bias.shape[1]:
            add_rows(d_out, d_bias[part])
