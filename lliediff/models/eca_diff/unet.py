"""The denoiser (Fig. 1a): DDPM's U-Net, with an exposure input and a place for context after every residual block."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

from lliediff.models.eca_diff.config import EcaDiffConfig
from lliediff.models.eca_diff.fusion import build_fusion
from lliediff.models.eca_diff.layers import Attention, NormAndSilu, group_norm, to_map, to_tokens
from lliediff.ops.fused import WideConv2d

TIME_WIDTH = 4  # of the time embedding, as a multiple of the base width


@dataclass(frozen=True)
class Guidance:
    """What every block is told, beside its features."""

    time: Tensor
    exposure: Tensor | None
    context: dict[int, Tensor]  # by stride


class Block(nn.Module):
    """A residual block, then self-attention and context fusion where the config asks for them."""

    def __init__(self, config: EcaDiffConfig, inputs: int, level: int, *, attends: bool, fuses: bool) -> None:
        super().__init__()
        channels = config.channels * config.multipliers[level]
        time_channels = TIME_WIDTH * config.channels
        self.stride = config.patch * 2**level
        self.first = nn.Sequential(NormAndSilu(config.norm_groups, inputs), _conv(inputs, channels))
        self.time = nn.Linear(time_channels, channels)
        self.activate = NormAndSilu(config.norm_groups, channels)
        self.exposure = nn.Linear(config.channels, 2 * channels) if config.exposure_input else None
        self.second = nn.Sequential(nn.Dropout(config.dropout), _conv(channels, channels))
        self.shortcut = nn.Conv2d(inputs, channels, 1) if inputs != channels else nn.Identity()
        self.attention = SelfAttention(channels, config.norm_groups) if attends else nn.Identity()
        self.fusion = build_fusion(config, channels, time_channels) if fuses else None

    def forward(self, features: Tensor, guidance: Guidance) -> Tensor:
        modulation = None if self.exposure is None else self.exposure(guidance.exposure)
        hidden = self.activate(self.first(features), self.time(guidance.time), modulation)
        features = self.attention(self.shortcut(features) + self.second(hidden))
        if self.fusion is None:
            return features
        height, width = features.shape[2:]
        return self.fusion(features, guidance.context[self.stride][..., :height, :width], guidance.time)


class SelfAttention(nn.Module):
    def __init__(self, channels: int, norm_groups: int) -> None:
        super().__init__()
        self.norm = group_norm(norm_groups, channels)
        self.attention = Attention(channels, heads=1)

    def forward(self, features: Tensor) -> Tensor:
        tokens = to_tokens(self.norm(features))
        return features + to_map(self.attention(tokens, tokens), features)


class UNet(nn.Module):
    def __init__(self, config: EcaDiffConfig, inputs: int, outputs: int) -> None:
        super().__init__()
        self.config = config
        self.checkpoint_activations = False
        base, last = config.channels, len(config.multipliers) - 1
        widths = [base * multiplier for multiplier in config.multipliers]
        self.time = _embedding(base, TIME_WIDTH * base)
        self.exposure = _embedding(2, base) if config.exposure_input else None
        self.stem = _conv(inputs * config.patch**2, base)

        skips, width = [base], base
        self.down, self.middle, self.up = nn.ModuleList(), nn.ModuleList(), nn.ModuleList()
        for level in range(last + 1):
            attends, fuses = level in config.attention_stages, config.injects("down", level)
            for _ in range(config.blocks):
                self.down.append(Block(config, width, level, attends=attends, fuses=fuses))
                skips.append(width := widths[level])
            if level < last:
                self.down.append(_conv(width, width, stride=2))
                skips.append(width)
        for _ in range(2):
            self.middle.append(Block(config, width, last, attends=config.middle_attention, fuses=config.injects("mid")))
        for level in reversed(range(last + 1)):
            attends, fuses = level in config.attention_stages, config.injects("up", last - level)
            for _ in range(config.blocks + 1):
                self.up.append(Block(config, width + skips.pop(), level, attends=attends, fuses=fuses))
                width = widths[level]
            if level > 0:
                self.up.append(_conv(width, width))

        self.head = nn.Sequential(NormAndSilu(config.norm_groups, width), _conv(width, outputs * config.patch**2))

    def forward(self, images: Tensor, timesteps: Tensor, exposure: Tensor, context: dict[int, Tensor]) -> Tensor:
        time = self.time(sinusoids(timesteps, self.config.channels).to(images.dtype))
        guidance = Guidance(time, self._embed_exposure(exposure.to(images.dtype)), context)
        patches = functional.pixel_unshuffle(images, self.config.patch)
        features = self.stem(patches.contiguous(memory_format=torch.channels_last))
        skips = [features]
        for layer in self.down:
            features = self._run(layer, features, guidance) if isinstance(layer, Block) else layer(features)
            skips.append(features)
        for layer in self.middle:
            features = self._run(layer, features, guidance)
        for layer in self.up:
            if isinstance(layer, Block):
                features = self._run(layer, torch.cat([features, skips.pop()], dim=1), guidance)
            else:
                height, width = skips[-1].shape[2:]  # an odd side was rounded up on the way down
                features = layer(functional.interpolate(features, scale_factor=2)[..., :height, :width])
        return functional.pixel_shuffle(self.head(features), self.config.patch)

    def _embed_exposure(self, exposure: Tensor) -> Tensor | None:
        if self.exposure is None:
            return None
        known = exposure.isnan().logical_not().to(exposure.dtype)
        return self.exposure(torch.stack([known, (4 * exposure - 2).nan_to_num()], dim=1))

    def _run(self, block: nn.Module, features: Tensor, guidance: Guidance) -> Tensor:
        if self.checkpoint_activations and torch.is_grad_enabled():
            return checkpoint(block, features, guidance, use_reentrant=False)
        return block(features, guidance)


def sinusoids(timesteps: Tensor, channels: int) -> Tensor:
    frequencies = torch.exp(-math.log(10_000) * torch.arange(0, channels, 2, device=timesteps.device) / channels)
    angles = timesteps[:, None] * frequencies
    return torch.cat([angles.sin(), angles.cos()], dim=1)


def _embedding(inputs: int, channels: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, channels), nn.SiLU(), nn.Linear(channels, channels), nn.SiLU())


def _conv(inputs: int, outputs: int, stride: int = 1) -> nn.Conv2d:
    return WideConv2d(inputs, outputs, 3, stride, padding=1)
