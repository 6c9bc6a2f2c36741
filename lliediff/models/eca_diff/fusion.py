"""How context enters the U-Net: TCF, and the two cross-attentions of Table 10."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from lliediff.models.eca_diff.config import CONTEXT_CHANNELS, EcaDiffConfig
from lliediff.models.eca_diff.layers import Attention, group_norm, to_map, to_tokens
from lliediff.ops.fused import WideConv2d

TOKEN_GRID = 16


class TimeModulatedFusion(nn.Module):
    """TCF (Fig. 2b): scale and shift the context by the timestep, concatenate, and project back."""

    def __init__(self, channels: int, time_channels: int, kernel: int) -> None:
        super().__init__()
        self.film = nn.Linear(time_channels, 2 * CONTEXT_CHANNELS)
        self.project = WideConv2d(channels + CONTEXT_CHANNELS, channels, kernel, padding=kernel // 2)
        # It has no residual path, and up to 22 stand in a row: so the features start by passing unchanged.
        nn.init.dirac_(self.project.weight[:, :channels])

    def forward(self, features: Tensor, context: Tensor, time: Tensor) -> Tensor:
        scale, shift = self.film(time)[..., None, None].chunk(2, dim=1)
        return self.project(torch.cat([features, torch.addcmul(shift, context, 1 + scale)], dim=1))


class CrossAttentionFusion(nn.Module):
    """Each pixel attends to the context: to all of it at this stage's size, or to a fixed grid of tokens."""

    def __init__(self, channels: int, norm_groups: int, pooled: bool) -> None:
        super().__init__()
        self.pooled = pooled
        self.norm = group_norm(norm_groups, channels)
        self.embed = nn.Linear(CONTEXT_CHANNELS, channels)
        self.attention = Attention(channels, heads=1)

    def forward(self, features: Tensor, context: Tensor, time: Tensor) -> Tensor:
        if self.pooled:
            context = functional.adaptive_avg_pool2d(context, TOKEN_GRID)
        attended = self.attention(to_tokens(self.norm(features)), self.embed(to_tokens(context)))
        return features + to_map(attended, features)


def build_fusion(config: EcaDiffConfig, channels: int, time_channels: int) -> nn.Module:
    if config.fusion == "tcf":
        return TimeModulatedFusion(channels, time_channels, config.tcf_kernel)
    return CrossAttentionFusion(channels, config.norm_groups, pooled=config.fusion == "token_attention")
