"""The High-Frequency Guidance block and its parts (Eq. 18-26)."""

import torch
from torch import Tensor, nn

from lliediff.models.glma.config import GLMAConfig
from lliediff.models.glma.layers import Conv, LayerNorm, Linear, WidenAndFilter, depthwise, start_small
from lliediff.ops import fused
from lliediff.ops.statistics import WholeImageMean


class HFGBlock(nn.Module):
    def __init__(self, config: GLMAConfig) -> None:
        super().__init__()
        self.fmam = FMAM(config)
        self.fcfn = FCFN(config)

    def forward(self, high: Tensor, low: Tensor) -> Tensor:
        high = high + self.fmam(high, low)  # Eq. 18
        return self.fcfn(high, low)  # Eq. 19


class FMAM(nn.Module):
    """Frequency-matching attention across channels, with the layer norm before it."""

    def __init__(self, config: GLMAConfig) -> None:
        super().__init__()
        channels = config.channels
        self.norm = LayerNorm(channels)
        self.query, self.key, self.value = (
            WidenAndFilter(Linear(channels, channels), depthwise(channels)) for _ in range(3)
        )
        self.fmt = FMT(channels) if config.use_fmt else None
        self.products, self.query_power, self.key_power = WholeImageMean(), WholeImageMean(), WholeImageMean()
        self.temperature = nn.Parameter(torch.ones(config.heads))  # 1/α
        self.project = Linear(channels, channels)
        start_small(self.project, 0.1)

    def forward(self, high: Tensor, low: Tensor) -> Tensor:
        normed = self.norm(high)
        query, key, value = self.query(normed), self.key(normed), self.value(normed)  # Eq. 21
        if self.fmt is not None:
            query = self.fmt(query, low)  # Eq. 20
        # Attention and projection both mix channels, so the pixels are multiplied once, by their product.
        mixing = self.project.weight @ self._attention(query, key).to(self.project.weight.dtype)
        return torch.baddbmm(self.project.bias, value.flatten(1, 2), mixing.mT).reshape(value.shape)

    def _attention(self, query: Tensor, key: Tensor) -> Tensor:
        """(B, C, C), zero between channels of different heads (Eq. 22)."""
        products, query_squares, key_squares = fused.second_moments(query, key)
        query_scale = (self.query_power(query_squares) + 1e-12).rsqrt()
        key_scale = (self.key_power(key_squares) + 1e-12).rsqrt()
        cosines = self.products(products) * query_scale[:, :, None] * key_scale[:, None, :]
        channels = query.shape[-1]
        head = torch.arange(channels, device=query.device) // (channels // len(self.temperature))
        return (cosines * self.temperature[head]).masked_fill(head[:, None] != head, -torch.inf).softmax(-1)


class FCFN(nn.Module):
    """The frequency-correction feed-forward network, with the layer norm before it and the residual round it."""

    def __init__(self, config: GLMAConfig) -> None:
        super().__init__()
        self.norm = LayerNorm(config.channels)
        self.mix = Linear(config.channels, config.channels)
        self.local = Conv(config.channels, config.channels)
        self.fmt = FMT(config.channels) if config.use_fmt else None
        start_small(self.local if self.fmt is None else self.fmt.project, 0.1)

    def forward(self, high: Tensor, low: Tensor) -> Tensor:
        features = self.local(self.mix(self.norm(high)))  # Eq. 23
        return high + features if self.fmt is None else self.fmt(features, low, residual=high)


class FMT(nn.Module):
    """The frequency-matching transformation: joins each high-frequency channel with the nearest low-frequency one."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.distances = WholeImageMean()
        self.gate = Linear(2 * channels, channels)
        self.context = Conv(2 * channels, channels)
        self.project = Linear(channels, channels)

    def forward(self, high: Tensor, low: Tensor, residual: Tensor | None = None) -> Tensor:
        with torch.no_grad():
            # Mean squared distances, less the high channel's own power, which is the same for every candidate.
            products, _, low_squares = fused.second_moments(high, low)
            distances = self.distances(low_squares[:, None, :] - 2 * products)
        joined = fused.join_nearest(low, distances, high)  # Eq. 24 and 25
        return self.project(self.context(joined), self.gate(joined), "sigmoid", residual)  # Eq. 26
