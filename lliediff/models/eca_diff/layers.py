"""Normalisation and attention, which the U-Net and the context encoder share."""

import torch
from einops import rearrange
from torch import Tensor, nn
from torch.nn import functional

from lliediff.ops import fused
from lliediff.ops.statistics import WholeImageMean


class GroupNorm(nn.GroupNorm):
    """Outside training, its statistics pass through `WholeImageMean`, so that all tiles of a photo can share them."""

    def __init__(self, groups: int, channels: int) -> None:
        super().__init__(groups, channels)
        self.moments = WholeImageMean()

    def forward(self, features: Tensor) -> Tensor:
        if self.training:
            return super().forward(features)
        scale, shift = self.as_affine(features, features.new_zeros(features.shape[:2]))
        return torch.addcmul(shift[..., None, None], features, scale[..., None, None]).to(features.dtype)

    def as_affine(self, features: Tensor, offset: Tensor) -> tuple[Tensor, Tensor]:
        """The (B, C) scale and shift that take `features` to the norm of `features + offset`."""
        mean, mean_square = fused.channel_moments(features.permute(0, 2, 3, 1)).unbind(dim=1)
        per_channel = torch.stack([mean + offset, mean_square + offset * (2 * mean + offset)], dim=1)
        per_group = self.moments(per_channel.unflatten(2, (self.num_groups, -1)).mean(dim=3))
        mean, mean_square = per_group.repeat_interleave(self.num_channels // self.num_groups, dim=2).unbind(dim=1)
        scale = self.weight * ((mean_square - mean.square()).clamp(min=0) + self.eps).rsqrt()
        return scale, self.bias + (offset - mean) * scale


class NormAndSilu(nn.Module):
    """SiLU(norm(features + offset) · (1 + scale) + shift). `modulation` holds the scale, then the shift."""

    def __init__(self, groups: int, channels: int) -> None:
        super().__init__()
        self.norm = GroupNorm(groups, channels) if groups else None

    def forward(self, features: Tensor, offset: Tensor | None = None, modulation: Tensor | None = None) -> Tensor:
        if self.norm is not None and self.training:
            features, offset = self.norm(features if offset is None else features + offset[..., None, None]), None
        inferring_norm = None if self.training else self.norm
        if offset is None and modulation is None and inferring_norm is None:
            return functional.silu(features)
        # All the rest is one scale and shift for each channel, so the pixels are visited once.
        shift = features.new_zeros(features.shape[:2]) if offset is None else offset
        scale = torch.ones_like(shift)
        if inferring_norm is not None:
            scale, shift = inferring_norm.as_affine(features, shift.float())
        if modulation is not None:
            gain, bias = modulation.chunk(2, dim=1)
            scale, shift = scale * (1 + gain), shift * (1 + gain) + bias
        return fused.affine_silu(features.permute(0, 2, 3, 1), scale, shift).permute(0, 3, 1, 2)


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
        key = key - key.mean(dim=2, keepdim=True)  # changes nothing but the rounding, when tokens are nearly alike
        return self.out(rearrange(functional.scaled_dot_product_attention(query, key, value), "b h n c -> b n (h c)"))


def to_tokens(features: Tensor) -> Tensor:
    return rearrange(features, "b c h w -> b (h w) c")


def to_map(tokens: Tensor, like: Tensor) -> Tensor:
    return rearrange(tokens, "b (h w) c -> b c h w", h=like.shape[2])
