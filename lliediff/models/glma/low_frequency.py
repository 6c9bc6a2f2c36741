"""The Low-Frequency Mamba block and its parts (Eq. 8-17)."""

import math

from torch import Tensor, nn

from lliediff.models.glma.config import GLMAConfig
from lliediff.models.glma.layers import LayerNorm, Linear, depthwise, start_small
from lliediff.ops import fused
from lliediff.ops.scan import SelectiveScan
from lliediff.ops.statistics import WholeImageMean


class LFMBlock(nn.Module):
    def __init__(self, config: GLMAConfig) -> None:
        super().__init__()
        self.parallel_lfe = config.parallel_lfe
        self.norm = LayerNorm(config.channels)
        self.vssm = VSSM(config)
        self.lfe = LFE(config.channels) if config.use_lfe else None
        self.mix = Linear(config.channels, config.channels)
        self.msffn = MSFFN(config) if config.use_msffn else None
        start_small(self.mix, 0.3)

    def forward(self, low: Tensor) -> Tensor:
        normed = self.norm(low)
        features = self.vssm(normed)
        if self.lfe is not None:
            features = features + self.lfe(normed) if self.parallel_lfe else self.lfe(features)
        low = self.mix(features, residual=low)  # Eq. 8
        return low if self.msffn is None else self.msffn(low)  # Eq. 9


class VSSM(nn.Module):
    """The vision state-space module: context from the whole picture, at a cost linear in its size."""

    def __init__(self, config: GLMAConfig) -> None:
        super().__init__()
        inner, rank = 2 * config.channels, math.ceil(config.channels / 16)
        self.expand = Linear(config.channels, inner, bias=False)
        self.gate = Linear(config.channels, inner, bias=False)
        self.local = depthwise(inner)
        self.scan = SelectiveScan(inner, config.states, rank, config.scan_pattern, config.step_range)
        self.coefficients = Linear(inner, self.scan.coefficient_count, bias=False)
        self.norm = LayerNorm(inner)
        self.project = Linear(inner, config.channels, bias=False)

    def forward(self, features: Tensor) -> Tensor:
        inner = fused.widen_and_filter(features, self.expand.weight, None, self.local.weight, self.local.bias, "silu")
        scanned = self.scan(inner, self.coefficients(inner))  # Eq. 10
        return self.project(self.norm(scanned), self.gate(features), "silu")  # Eq. 11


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
    """The multi-scale feed-forward network, with the layer norm before it and the residual round it."""

    def __init__(self, config: GLMAConfig) -> None:
        super().__init__()
        width = 16 * math.ceil(config.channels * config.ffn_expansion / 16)  # whole vectors on any processor
        self.norm = LayerNorm(config.channels)
        self.expand = Linear(config.channels, 3 * width)
        self.main = depthwise(width)
        self.fine = depthwise(width)
        self.coarse = depthwise(width, 5)
        self.compress = Linear(2 * width, width)
        self.project = Linear(width, config.channels)
        nn.init.constant_(self.compress.bias, 0.5)  # the gate starts half open
        start_small(self.project, 0.3)

    def forward(self, features: Tensor) -> Tensor:
        chunks = zip(self.expand.weight.chunk(3), self.expand.bias.chunk(3), strict=True)  # Eq. 14
        branches = [
            (*chunk, local.weight, local.bias)
            for chunk, local in zip(chunks, (self.main, self.fine, self.coarse), strict=True)
        ]
        compress, project = ((layer.weight, layer.bias) for layer in (self.compress, self.project))
        return fused.feed_forward(self.norm(features), features, branches, compress, project)  # Eq. 15-17
