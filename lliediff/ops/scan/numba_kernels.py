"""The scan on a CPU: lays out tensors for the loops in `ops/cpu/scan.py`.

Tensors of a device that has no kernel of its own, such as Apple's GPU, come here too.
"""

import math
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from lliediff.ops.cpu import LANES
from lliediff.ops.cpu.scan import STATES_AT_ONCE, scan_backward, scan_forward
from lliediff.ops.cpu.simd import LOG2_E
from lliediff.ops.cpu.threads import launch
from lliediff.ops.scan.operator import CHUNK


@torch.no_grad()
def forward(x: Tensor, coefficients: Tensor, *rest: Any) -> tuple[Tensor, Tensor]:
    *parameters, order, keep_states = rest
    device, channels = x.device, x.shape[-1]
    x, step_weight, step_bias, rates, gates, skip = map(_whole_vectors, (x, *parameters))
    batch, length, padded = x.shape
    kept = x.new_empty(batch, len(order), -(-length // CHUNK) if keep_states else 0, *rates.shape[1:])
    # Threads that wrote side by side would fight over cache lines, so each half of the directions has its own output.
    outputs = x.new_empty(min(2, len(order)), *x.shape)
    threads = torch.get_num_threads()
    groups = min(padded // LANES, threads // math.gcd(batch * len(outputs), threads))  # doesn't change the result
    arrays = x, coefficients.cpu(), step_weight, step_bias, _for_kernels(rates), gates, _checked(order), outputs, kept
    launch(scan_forward, groups, *arrays)
    output = torch.addcmul(outputs[0], x, skip)
    for other in outputs[1:]:
        output += other
    return output[..., :channels].contiguous().to(device), kept[..., :channels].contiguous().to(device)


@torch.no_grad()
def backward(grad: Tensor, kept: Tensor, x: Tensor, coefficients: Tensor, *rest: Tensor) -> list[Tensor]:
    *parameters, order = rest
    device, channels = x.device, x.shape[-1]
    grad, kept, x, step_weight, step_bias, rates, gates, skip = map(_whole_vectors, (grad, kept, x, *parameters))
    batch, directions, states, rates = len(x), len(order), rates.shape[1], _for_kernels(rates)
    d_x = x.new_empty(directions, *x.shape)
    d_coefficients = x.new_empty(coefficients.shape)
    d_parameters = [x.new_zeros(batch, *part.shape) for part in (step_weight, step_bias, rates, gates)]
    arrays = x, coefficients.cpu(), step_weight, step_bias, rates, gates, _checked(order), grad, kept
    launch(scan_backward, *arrays, d_x, d_coefficients, *d_parameters)
    d_parameters[2] = d_parameters[2][:, :, :states]
    padded = d_x.sum(0).addcmul_(grad, skip), *(part.sum(0) for part in d_parameters), (grad * x).sum((0, 1))
    d_x, *d_parameters = (part[..., :channels].contiguous().to(device) for part in padded)
    return [d_x, d_coefficients.to(device), *d_parameters]


def _whole_vectors(tensor: Tensor) -> Tensor:
    missing = -tensor.shape[-1] % LANES
    return functional.pad(tensor.cpu(), (0, missing)) if missing else tensor.cpu()


def _for_kernels(rates: Tensor) -> Tensor:
    return functional.pad(rates * LOG2_E, (0, 0, 0, -rates.shape[1] % STATES_AT_ONCE))


def _checked(order: Tensor) -> Tensor:
    if order.min() < 0 or order.max() >= order.shape[1]:
        raise ValueError("the scan's order names a position outside the sequence")
    return order.cpu().long()
