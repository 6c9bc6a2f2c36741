"""Normalisation and attention, which the U-Net and the context encoder share."""

import torch
from einops import rearrange
from torch import Tensor, nn
from torch.nn import functional

from lliediff.ops.statistics import WholeImageMean


class GroupNorm(nn.GroupNorm):
    """Outside training, its statistics pass through `WholeImageMean`, so that all tiles of a photo can share them."""

    def __init__(self, groups: int, channels: int) -> None:
        super().__init__(groups, channels)
        self.moments = WholeImageMean()

    def forward(self, features: Tensor) -> Tensor:
        if self.training:
            return super().forward(features)
        per_channel = torch.stack(
            [features.float().mean(dim=(2, 3)), features.float().square().mean(dim=(2, 3))], dim=1
        )
        per_group = self.moments(per_channel.unflatten(2, (self.num_groups, -1)).mean(dim=3))
        mean, mean_square = per_group.repeat_interleave(self.num_channels // self.num_groups, dim=2).unbind(dim=1)
        scale = self.weight * ((mean_square - mean.square()).clamp(min=0) + self.eps).rsqrt()
        shift = self.bias - mean * scale
        return torch.addcmul(shift[..., None, None], features, scale[..., None, None]).to(features.dtype)


def group_norm(groups: int, channels: int) -> nn.Module:
    return GroupNorm(groups, channels) if groups else nn.Identity()


class Attention(nn.Module):
    """Multi-head attention from (B, N, C) queries to (B, M, C) sources."""

    def __init__(self, channels: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.query = nn.Linear(channels, channels)
        # Softmax cancels a key bias, so Adam would move one by rounding errors alone; `out` has the values' bias.
        self.key_value = nn.Linear(channels, 2 * channels, bias=False)
        self.out = nn.Linear(channels, channels)

    def forward(self, queries: Tensor, sources: Tensor) -> Tensor:
        query = rearrange(self.query(queries), "b n (h c) -> b h n c", h=self.heads)
        key, value = rearrange(self.key_value(sources), "b n (two h c) -> two b h n c", two=2, h=self.heads)
        return self.out(rearrange(functional.scaled_dot_product_attention(query, key, value), "b h n c -> b n (h c)"))


def to_tokens(features: Tensor) -> Tensor:
    return rearrange(features, "b c h w -> b (h w) c")


def to_map(tokens: Tensor, like: Tensor) -> Tensor:
    return rearrange(tokens, "b (h w) c -> b c h w", h=like.shape[2])
