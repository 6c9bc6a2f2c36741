"""The scan as a plain loop: slow, differentiable in any precision, and the oracle for the kernels."""

import torch
from torch import Tensor
from torch.nn import functional


def scan(
    x: Tensor,  # (batch, length, channels)
    coefficients: Tensor,  # (batch, length, directions, rank + 2 states): the low-rank Δ, then B, then C
    step_weight: Tensor,  # (directions, rank, channels)
    step_bias: Tensor,  # (directions, channels)
    rates: Tensor,  # (directions, states, channels): A, which is negative
    gates: Tensor,  # (directions, channels)
    skip: Tensor,  # (channels,): D
    order: Tensor,  # (directions, length): each row lists the positions in the order of its visits
) -> Tensor:
    """Returns (batch, length, channels): D·x plus the gated sum of the directions' outputs."""
    rank, states = step_weight.shape[1], rates.shape[1]
    output = skip * x
    for direction, visits in enumerate(order):
        low_rank, b, c = coefficients[:, visits, direction].split([rank, states, states], dim=-1)
        steps = functional.softplus(low_rank @ step_weight[direction] + step_bias[direction])
        state = x.new_zeros(len(x), states, x.shape[-1])
        outputs = []
        for x_t, step, b_t, c_t in zip(*(part.unbind(1) for part in (x[:, visits], steps, b, c)), strict=True):
            decay = torch.exp(step[:, None] * rates[direction])  # Eq. 5
            state = decay * state + b_t[..., None] * (step * x_t)[:, None]  # Eq. 3, with B̄ = ΔB
            outputs.append((c_t[..., None] * state).sum(1))  # Eq. 4
        output = output.index_add(1, visits, gates[direction] * torch.stack(outputs, dim=1))
    return output
