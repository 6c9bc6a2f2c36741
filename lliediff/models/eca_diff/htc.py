"""The Hybrid Transformer–Convolution block (Fig. 2a)."""

import torch
from torch import Tensor, nn

from lliediff.models.eca_diff.config import EcaDiffConfig
from lliediff.models.eca_diff.layers import Attention, to_map, to_tokens

MLP_RATIO = 2


def latent_conv(inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Conv2d:
    """A crop's latent map is nearly all border and a photo's is not; with repeated edges, the two look alike."""
    return nn.Conv2d(inputs, outputs, kernel, stride, padding=kernel // 2, padding_mode="replicate")


class LargeKernelBlock(nn.Module):
    def __init__(self, channels: int, kernel: int, dropout: float) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(channels)
        self.convolve = nn.Sequential(
            latent_conv(channels, channels, kernel),
            nn.SiLU(),
            nn.Dropout(dropout),
            latent_conv(channels, channels, kernel),
        )

    def forward(self, features: Tensor) -> Tensor:
        return features + self.convolve(to_map(self.norm(to_tokens(features)), features))


class TransformerBlock(nn.Module):
    def __init__(self, channels: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(channels)
        self.attention = Attention(channels, heads)
        self.mlp = nn.Sequential(
            nn.LayerNorm(channels),
            nn.Linear(channels, MLP_RATIO * channels),
            nn.GELU(),
            nn.Dropout(dropout),
            nn.Linear(MLP_RATIO * channels, channels),
        )

    def forward(self, tokens: Tensor) -> Tensor:
        normed = self.norm(tokens)
        tokens = tokens + self.attention(normed, normed)
        return tokens + self.mlp(tokens)


class BidirectionalCrossAttention(nn.Module):
    """Bi-CA: each branch's queries read the other branch's keys and values."""

    def __init__(self, channels: int, heads: int) -> None:
        super().__init__()
        self.local_norm, self.distant_norm = nn.LayerNorm(channels), nn.LayerNorm(channels)
        self.local_reads, self.distant_reads = Attention(channels, heads), Attention(channels, heads)

    def forward(self, local: Tensor, distant: Tensor) -> list[Tensor]:
        normed_local, normed_distant = self.local_norm(local), self.distant_norm(distant)
        return [
            local + self.local_reads(normed_local, normed_distant),
            distant + self.distant_reads(normed_distant, normed_local),
        ]


class HTCBlock(nn.Module):
    """Two half-width branches side by side, fused by a 1×1 projection and added to the input."""

    def __init__(self, config: EcaDiffConfig, channels: int) -> None:
        super().__init__()
        half = channels // 2
        both = config.htc_branches == "both"
        self.adds = config.htc_fusion == "add"
        self.conv = self.transformer = self.exchange = None
        if config.htc_branches != "transformer":
            blocks = (LargeKernelBlock(half, config.htc_kernel, config.dropout) for _ in range(2))
            self.conv = nn.Sequential(nn.Conv2d(channels, half, 1), *blocks)
        if config.htc_branches != "conv":
            layers = (TransformerBlock(half, config.heads, config.dropout) for _ in range(2))
            self.transformer = nn.Sequential(nn.Linear(channels, half), *layers)
        if both and config.htc_fusion == "bi_ca":
            self.exchange = BidirectionalCrossAttention(half, config.heads)
        self.fuse = nn.Linear(2 * half if both and not self.adds else half, channels)

    def forward(self, features: Tensor) -> Tensor:
        branches = []
        if self.conv is not None:
            branches.append(to_tokens(self.conv(features)))
        if self.transformer is not None:
            branches.append(self.transformer(to_tokens(features)))
        if self.exchange is not None:
            branches = self.exchange(*branches)
        joined = torch.stack(branches).sum(dim=0) if self.adds else torch.cat(branches, dim=2)
        return features + to_map(self.fuse(joined), features)
