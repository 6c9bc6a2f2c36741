"""The layers that GLMA is made of. All take channels-last features, (B, H, W, C)."""

from typing import cast

import torch
from torch import Tensor, nn

from lliediff.ops import fused


class Conv(nn.Conv2d):
    """A convolution that keeps the size."""

    bias: nn.Parameter

    def __init__(self, inputs: int, outputs: int, size: int = 3, groups: int = 1) -> None:
        super().__init__(inputs, outputs, size, padding=size // 2, groups=groups)

    def forward(self, features: Tensor) -> Tensor:
        return fused.convolve(features, self.weight, self.bias, self.groups)


class Linear(nn.Linear):
    """A 1×1 convolution: residual + Linear(activation(gate) · features)."""

    def forward(
        self, features: Tensor, gate: Tensor | None = None, activation: str = "identity", residual: Tensor | None = None
    ) -> Tensor:
        return fused.linear(features, self.weight, self.bias, gate=gate, activation=activation, residual=residual)


class LayerNorm(nn.LayerNorm):
    def forward(self, features: Tensor) -> Tensor:
        return fused.layer_norm(features, self.weight, self.bias, self.eps)


class WidenAndFilter(nn.Sequential):
    """A 1×1 convolution, then a depthwise one."""

    def forward(self, features: Tensor) -> Tensor:
        widen, local = cast(Linear, self[0]), cast(Conv, self[1])
        return fused.widen_and_filter(features, widen.weight, widen.bias, local.weight, local.bias)


def depthwise(channels: int, size: int = 3) -> Conv:
    return Conv(channels, channels, size, groups=channels)


@torch.no_grad()
def start_small(layer: nn.Linear | nn.Conv2d, scale: float) -> None:
    """Shrink a fresh layer's weights and clear its bias. Not to zero, so that all before it learns from step one."""
    layer.weight *= scale
    if layer.bias is not None:
        layer.bias.zero_()
