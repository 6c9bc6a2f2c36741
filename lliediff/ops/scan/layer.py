"""The scan with its learned parameters."""

import math

import torch
from torch import Tensor, nn

from lliediff.ops.scan.operator import selective_scan
from lliediff.ops.scan.orders import DIRECTIONS, visiting_order


class SelectiveScan(nn.Module):
    """Scans (B, H, W, channels) features in four directions, given `coefficient_count` values for each pixel."""

    def __init__(self, channels: int, states: int, rank: int, pattern: str, step_range: tuple[float, float]) -> None:
        super().__init__()
        self.pattern = pattern
        self.coefficient_count = DIRECTIONS * (rank + 2 * states)
        steps = torch.empty(DIRECTIONS, channels).uniform_(*map(math.log, step_range)).exp()
        self.step_weight = nn.Parameter(torch.empty(DIRECTIONS, rank, channels).uniform_(-1, 1) * rank**-0.5)
        self.step_bias = nn.Parameter(steps.expm1().log())  # the inverse of softplus
        self.log_rates = nn.Parameter(torch.arange(1.0, states + 1).log()[:, None].repeat(DIRECTIONS, 1, channels))
        self.gate_logits = nn.Parameter(torch.zeros(DIRECTIONS, channels))
        self.skip = nn.Parameter(torch.ones(channels))

    def forward(self, features: Tensor, coefficients: Tensor) -> Tensor:
        _, height, width, _ = features.shape
        return selective_scan(
            features.flatten(1, 2),
            coefficients.flatten(1, 2).unflatten(-1, (DIRECTIONS, -1)),
            self.step_weight,
            self.step_bias,
            -self.log_rates.float().exp(),
            self.gate_logits.float().softmax(0),
            self.skip,
            visiting_order(height, width, self.pattern, features.device),
        ).reshape(features.shape)
