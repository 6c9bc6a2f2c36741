"""`lliediff::selective_scan`: one PyTorch operator, with a kernel for each kind of device."""

import importlib
import os
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from lliediff.errors import UserError
from lliediff.ops.scan import reference

BACKENDS = ("auto", "reference", "mamba_ssm")
CHUNK = 32  # the backward pass recomputes the states from one that was kept every so many steps

_INPUTS = "Tensor x, Tensor coefficients, Tensor step_weight, Tensor step_bias, Tensor rates, Tensor gates, Tensor skip"
_library = torch.library.Library("lliediff", "FRAGMENT")
_library.define(f"selective_scan({_INPUTS}, Tensor order, bool keep_states) -> (Tensor, Tensor)")
_library.define(f"selective_scan_backward(Tensor grad, Tensor kept, {_INPUTS}, Tensor order) -> Tensor[]")


def selective_scan(
    x: Tensor,
    coefficients: Tensor,
    step_weight: Tensor,
    step_bias: Tensor,
    rates: Tensor,
    gates: Tensor,
    skip: Tensor,
    order: Tensor,
    backend: str | None = None,
) -> Tensor:
    """What `reference.scan` computes, in float32 whatever autocast asks for. The result has the dtype of `x`.

    `backend` is one of `BACKENDS`, by default $LLIEDIFF_SCAN or "auto": Triton on CUDA, Numba elsewhere.
    """
    backend = backend or os.environ.get("LLIEDIFF_SCAN") or "auto"
    if backend not in BACKENDS:
        raise UserError(f"unknown scan back end {backend!r}; choose from {', '.join(BACKENDS)}")
    precision = torch.promote_types(x.dtype, torch.float32)
    inputs = [part.to(precision) for part in (x, coefficients, step_weight, step_bias, rates, gates, skip)]
    if backend == "auto" and precision == torch.float32:
        keep_states = torch.is_grad_enabled() and any(part.requires_grad for part in inputs)
        return torch.ops.lliediff.selective_scan(*inputs, order, keep_states)[0].to(x.dtype)
    scan: Any = importlib.import_module(f"{__package__}.mamba_ssm").scan if backend == "mamba_ssm" else reference.scan
    with torch.autocast(x.device.type, enabled=False):
        return scan(*inputs, order).to(x.dtype)


def scan_macs(x_shape: Sequence[int], step_weight_shape: Sequence[int], rates_shape: Sequence[int]) -> int:
    """Multiply-accumulates of one call: ΔA, Āh, B̄x and Ch for each state; Δ, Δx and the gate for each channel."""
    batch, length, channels = x_shape
    directions, states, _ = rates_shape
    return batch * length * channels * (directions * (4 * states + step_weight_shape[1] + 2) + 1)


def _check_shapes(*inputs: Tensor) -> None:
    """The kernels trust their indices."""
    batch, length, channels = inputs[0].shape
    (directions, rank, _), states = inputs[2].shape, inputs[4].shape[1]
    expected = [
        (batch, length, channels),
        (batch, length, directions, rank + 2 * states),
        (directions, rank, channels),
        (directions, channels),
        (directions, states, channels),
        (directions, channels),
        (channels,),
        (directions, length),
    ]
    if (found := [tuple(part.shape) for part in inputs]) != expected:
        raise ValueError(f"selective_scan expects shapes {expected}, not {found}")


def _kernels(x: Tensor) -> Any:
    return importlib.import_module(f"{__package__}.{'triton_kernels' if x.is_cuda else 'numba_kernels'}")


def _result_shapes(*arguments: Any) -> tuple[tuple[int, ...], tuple[int, ...]]:
    *inputs, keep_states = arguments
    _check_shapes(*inputs)
    x, (directions, states, channels) = inputs[0], inputs[4].shape
    chunks = (x.shape[1] + CHUNK - 1) // CHUNK if keep_states else 0
    return x.shape, (x.shape[0], directions, chunks, states, channels)


def _empty_results(x: Tensor, *rest: Any) -> tuple[Tensor, ...]:
    return tuple(x.new_empty(shape) for shape in _result_shapes(x, *rest))


def _forward(*arguments: Any) -> tuple[Tensor, Tensor]:
    *inputs, keep_states = arguments
    _check_shapes(*inputs)
    return _kernels(inputs[0]).forward(*(part.contiguous() for part in inputs), keep_states)


def _backward(*arguments: Tensor) -> list[Tensor]:
    grad, kept, *inputs = arguments
    if (grad.shape, kept.shape) != _result_shapes(*inputs, True):
        raise ValueError("selective_scan_backward needs the results of a call with keep_states")
    return _kernels(grad).backward(*(part.contiguous() for part in arguments))


def _save(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    ctx.save_for_backward(output[1], *inputs[:-1])
    ctx.mark_non_differentiable(output[1])
    ctx.set_materialize_grads(False)


def _differentiate(ctx: Any, grad: Tensor, _: None) -> tuple[Tensor | None, ...]:
    return *torch.ops.lliediff.selective_scan_backward(grad, *ctx.saved_tensors), None, None


_library.impl("selective_scan", _forward, "CompositeExplicitAutograd")
_library.impl("selective_scan", _empty_results, "Meta")
_library.impl("selective_scan_backward", _backward, "CompositeExplicitAutograd")
_library.impl("selective_scan_backward", lambda *parts: [part.new_empty(part.shape) for part in parts[2:-1]], "Meta")
torch.library.register_autograd("lliediff::selective_scan", _differentiate, setup_context=_save, lib=_library)
