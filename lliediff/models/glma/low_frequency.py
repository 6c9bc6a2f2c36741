"""The Low-Frequency Mamba block and its parts (Eq. 8-17)."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from lliediff.models.glma.config import GLMAConfig
from lliediff.models.glma.layers import depthwise, start_small
from lliediff.ops.scan import SelectiveScan
from lliediff.ops.statistics import WholeImageMean


class LFMBlock(nn.Module):
    def __init__(self, config: GLMAConfig) -> None:
        super().__init__()
        self.parallel_lfe = config.parallel_lfe
        self.norm = nn.LayerNorm(config.channels)
        self.vssm = VSSM(config)
        self.lfe = LFE(config.channels) if config.use_lfe else None
        self.mix = nn.Linear(config.channels, config.channels)
        self.msffn = MSFFN(config) if config.use_msffn else None
        start_small(self.mix, 0.3)

    def forward(self, low: Tensor) -> Tensor:
        normed = self.norm(low)
        features = self.vssm(normed)
        if self.lfe is not None:
            features = features + self.lfe(normed) if self.parallel_lfe else self.lfe(features)
        low = low + self.mix(features)  # Eq. 8
        return low if self.msffn is None else low + self.msffn(low)  # Eq. 9


class VSSM(nn.Module):
    """The vision state-space module: context from the whole picture, at a cost linear in its size."""

    def __init__(self, config: GLMAConfig) -> None:
        super().__init__()
        inner, rank = 2 * config.channels, math.ceil(config.channels / 16)
        self.expand = nn.Linear(config.channels, inner, bias=False)
        self.gate = nn.Linear(config.channels, inner, bias=False)
        self.local = depthwise(inner)
        self.scan = SelectiveScan(inner, config.states, rank, config.scan_pattern, config.step_range)
        self.coefficients = nn.Linear(inner, self.scan.coefficient_count, bias=False)
        self.norm = nn.LayerNorm(inner)
        self.project = nn.Linear(inner, config.channels, bias=False)

    def forward(self, features: Tensor) -> Tensor:
        inner = functional.silu(self.local(self.expand(features)))
        scanned = self.scan(inner, self.coefficients(inner))  # Eq. 10
        return self.project(self.norm(scanned) * functional.silu(self.gate(features)))  # Eq. 11


class LFE(nn.Module):
    """Local feature extraction: weighs each channel by the picture's mean response."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.pooled = WholeImageMean()
        self.squeeze = nn.Linear(channels, channels // 2)
        self.excite = nn.Linear(channels // 2, channels)
        nn.init.constant_(self.squeeze.bias, 0.1)  # no unit starts dead

    def forward(self, features: Tensor) -> Tensor:
        weights = self.excite(self.squeeze(self.pooled(features.mean((1, 2)))).relu()).sigmoid()  # Eq. 12
        return features * weights[:, None, None]  # Eq. 13


class MSFFN(nn.Module):
    """The multi-scale feed-forward network, with the layer norm before it."""

    def __init__(self, config: GLMAConfig) -> None:
        super().__init__()
        width = 16 * math.ceil(config.channels * config.ffn_expansion / 16)  # whole vectors on any processor
        self.norm = nn.LayerNorm(config.channels)
        self.expand = nn.Linear(config.channels, 3 * width)
        self.main = depthwise(width)
        self.fine = depthwise(width)
        self.coarse = depthwise(width, 5)
        self.compress = nn.Linear(2 * width, width)
        self.project = nn.Linear(width, config.channels)
        nn.init.constant_(self.compress.bias, 0.5)  # the gate starts half open
        start_small(self.project, 0.3)

    def forward(self, features: Tensor) -> Tensor:
        main, fine, coarse = self.expand(self.norm(features)).chunk(3, dim=-1)  # Eq. 14
        main = functional.gelu(self.main(main))  # Eq. 15
        gate = self.compress(torch.cat([self.fine(fine), self.coarse(coarse)], dim=-1).relu())  # Eq. 16
        return self.project(main * gate)  # Eq. 17
