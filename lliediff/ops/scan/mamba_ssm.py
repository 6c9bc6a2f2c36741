"""The scan through mamba-ssm's CUDA kernel, which needs a reordered copy of its inputs for each direction."""

import importlib
from collections.abc import Callable

import torch
from torch import Tensor

from lliediff.errors import UserError, import_extra


def scan(
    x: Tensor,
    coefficients: Tensor,
    step_weight: Tensor,
    step_bias: Tensor,
    rates: Tensor,
    gates: Tensor,
    skip: Tensor,
    order: Tensor,
) -> Tensor:
    kernel = _load_kernel()
    if not x.is_cuda:
        raise UserError(f"mamba-ssm runs only on CUDA, and the network is on {x.device}; unset LLIEDIFF_SCAN")
    return scan_with(kernel, x, coefficients, step_weight, step_bias, rates, gates, skip, order)


def _load_kernel() -> Callable[..., Tensor]:
    interface = import_extra("mamba_ssm.ops.selective_scan_interface", "mamba")
    try:
        importlib.import_module("selective_scan_cuda")
    except ImportError as error:
        raise UserError(
            f"mamba-ssm is installed, but its CUDA kernel is missing or wasn't built for torch {torch.__version__} "
            f"({error}). Rebuild it, or unset LLIEDIFF_SCAN to use the built-in kernel"
        ) from error
    return interface.selective_scan_fn


def scan_with(kernel: Callable[..., Tensor], x: Tensor, *rest: Tensor) -> Tensor:
    """Lay the directions side by side as groups of channels, for a kernel with `selective_scan_fn`'s arguments."""
    coefficients, step_weight, step_bias, rates, gates, skip, order = rest
    direction = torch.arange(len(order), device=x.device)[:, None]
    low_rank, b, c = coefficients[:, order, direction].mT.split([step_weight.shape[1], *[rates.shape[1]] * 2], dim=2)
    scanned = kernel(
        x[:, order].mT.flatten(1, 2),
        (step_weight.mT @ low_rank).flatten(1, 2),
        rates.mT.flatten(0, 1).contiguous(),
        b.contiguous(),
        c.contiguous(),
        delta_bias=step_bias.flatten(),
        delta_softplus=True,
    )
    in_place = scanned.unflatten(1, gates.shape).mT[:, direction, order.argsort(1)]
    return skip * x + (in_place * gates[:, None]).sum(1)
