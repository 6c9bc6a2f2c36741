"""GLMA's frame: a U-Net whose steps down and up are wavelet transforms."""

from functools import partial
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

from lliediff.models.glma.config import GLMAConfig
from lliediff.models.glma.high_frequency import HFGBlock
from lliediff.models.glma.layers import Conv, Linear, start_small
from lliediff.models.glma.low_frequency import LFMBlock
from lliediff.ops.levelling import level, meter, metered_gain
from lliediff.ops.padding import pad_run_crop
from lliediff.ops.statistics import WholeImageReading
from lliediff.ops.wavelets import build_wavelet

# The picture is multiplied by this on the way in and divided on the way out. The weights could absorb it, but a dark
# photo's features would then be small beside an optimiser's step.
FEATURE_SCALE = 4.0


class GLMA(nn.Module):
    cpu_precision = "32-true"  # whatever the trainer's; see `forward`

    def __init__(self, config: GLMAConfig) -> None:
        super().__init__()
        self.config = config
        levels = range(len(config.lfm_blocks))
        self.size_multiple = 2 ** len(levels)
        self.checkpoint_activations = False
        self.wavelet = build_wavelet(config.wavelet)
        self.stem = Conv(3, config.channels)
        self.down = nn.ModuleList(Down(config, depth) for depth in levels)
        self.up = nn.ModuleList(Up(config, depth) for depth in levels)
        self.head = Conv(config.channels, 3)
        self._start_near_identity()
        if config.level_input:
            self.metering = WholeImageReading()
            self.gain_features = nn.Parameter(0.1 * torch.randn(config.channels))  # the gain tells of the noise

    @property
    def takes_frame_reading(self) -> bool:
        return self.config.level_input

    def forward(self, dark: Tensor, frame_reading: Tensor | None = None) -> Tensor:
        """For a crop, `frame_reading` is what `meter` reads on the photo that it was cut from."""
        # On a CPU the fused kernels are float32, and autocast would set them aside.
        with torch.autocast("cpu", enabled=False):
            enhance = partial(self._enhance, frame_reading=frame_reading)
            return pad_run_crop(enhance, dark.to(self.stem.weight.dtype), self.size_multiple)

    def _enhance(self, dark: Tensor, frame_reading: Tensor | None = None) -> Tensor:
        if self.config.level_input:
            log_gain = metered_gain(self.metering(meter(dark)) if frame_reading is None else frame_reading)
            dark = level(dark, log_gain)
        picture = dark * (1 if self.config.level_input else FEATURE_SCALE)
        low = self.stem(picture.permute(0, 2, 3, 1).contiguous())
        if self.config.level_input:
            low += log_gain[:, None, None, None] * self.gain_features
        highs = []
        for down in self.down:
            picture = functional.pixel_unshuffle(picture, 2)
            low, high = self.wavelet.split(low)  # on its own line, so that the larger features are freed
            low, high = down(low, high, picture.permute(0, 2, 3, 1), self.checkpoint_activations)
            highs.append(high)
        for up in reversed(self.up):
            low = self.wavelet.merge(*up(low, highs.pop(), self.checkpoint_activations))
        return dark + self.head(low).permute(0, 3, 1, 2) / FEATURE_SCALE

    @torch.no_grad()
    def _start_near_identity(self) -> None:
        """Let the picture pass through the frame with all its detail, so that training starts on tone and noise."""
        channels = self.config.channels
        # The three high bands share one set of channels, which leaves room for a third of the directions of each.
        carried = nn.init.orthogonal_(torch.empty(channels, max(channels // 3, 3)))
        colours = carried[:, :3]
        packing = functional.pad(torch.block_diag(*[carried.T] * 3), (0, 0, 0, channels))[:channels]
        start_small(self.stem, 0.1)
        start_small(self.head, 0.02)
        self.stem.weight[..., 1, 1] += colours * channels**0.5 / 2
        self.head.weight[..., 1, 1] += colours.T / channels**0.5
        # Layer norms discard scale. Against a bias, brightness and contrast survive them as a direction.
        offset = torch.randn(channels)
        offset -= colours @ (colours.T @ offset)
        self.stem.bias.copy_(0.3 * offset)
        for down, up in zip(cast(list[Down], self.down), cast(list[Up], self.up), strict=True):
            for layer in down.picture, down.join, down.fuse_bands, up.split_bands:
                start_small(layer, 0.05)
            down.join.weight[:, :channels, 1, 1] += torch.eye(channels)
            down.fuse_bands.weight += packing
            down.fuse_bands.bias.normal_(std=0.1)
            up.split_bands.weight[..., 1, 1] += packing.T
            up.split_bands.bias.sub_(up.split_bands.weight.sum((2, 3)) @ down.fuse_bands.bias)


class Blocks(nn.Module):
    """One level's work in either direction: restore the low band, then let it guide the high bands."""

    def __init__(self, config: GLMAConfig, level: int) -> None:
        super().__init__()
        self.lfm = nn.ModuleList(LFMBlock(config) for _ in range(config.lfm_blocks[level] * config.use_lfm_block))
        self.hfg = nn.ModuleList(HFGBlock(config) for _ in range(config.hfg_blocks[level] * config.use_hfg_block))

    def forward(self, low: Tensor, high: Tensor, recompute: bool) -> tuple[Tensor, Tensor]:
        recompute = recompute and torch.is_grad_enabled()
        for block in self.lfm:
            low = checkpoint(block, low, use_reentrant=False) if recompute else block(low)
        for block in self.hfg:
            high = checkpoint(block, high, low, use_reentrant=False) if recompute else block(high, low)
        return low, high


class Down(nn.Module):
    def __init__(self, config: GLMAConfig, level: int) -> None:
        super().__init__()
        self.picture = Linear(3 * 4 ** (level + 1), config.channels)
        self.join = Conv(2 * config.channels, config.channels)
        self.fuse_bands = Linear(3 * config.channels, config.channels)
        self.blocks = Blocks(config, level)

    def forward(self, low: Tensor, bands: Tensor, picture: Tensor, recompute: bool) -> tuple[Tensor, Tensor]:
        low = self.join(torch.cat([low, self.picture(picture)], dim=-1))
        return self.blocks(low, self.fuse_bands(bands), recompute)


class Up(nn.Module):
    def __init__(self, config: GLMAConfig, level: int) -> None:
        super().__init__()
        self.blocks = Blocks(config, level)
        self.split_bands = Conv(config.channels, 3 * config.channels)

    def forward(self, low: Tensor, high: Tensor, recompute: bool) -> tuple[Tensor, Tensor]:
        low, high = self.blocks(low, high, recompute)
        return low, self.split_bands(high)
