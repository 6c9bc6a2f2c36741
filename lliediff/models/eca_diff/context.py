"""The External Context-Aware Encoder (Fig. 1b-c), which runs once a photo."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from lliediff.models.eca_diff.config import CONTEXT_CHANNELS, EcaDiffConfig
from lliediff.models.eca_diff.encoders import LightEncoder, VaeEncoder
from lliediff.models.eca_diff.htc import HTCBlock, latent_conv


class LatentContextNetwork(nn.Module):
    """The LCN (Eq. 10): a U-Net of HTC blocks on the latent map."""

    def __init__(self, config: EcaDiffConfig, inputs: int) -> None:
        super().__init__()
        widths = [config.lcn_channels * multiplier for multiplier in config.lcn_multipliers]

        def stage(width: int) -> list[nn.Module]:
            return [HTCBlock(config, width) for _ in range(config.htc_blocks)]

        self.top = nn.Sequential(latent_conv(inputs, widths[0], 3), *stage(widths[0]))
        self.down = nn.ModuleList(
            nn.Sequential(latent_conv(upper, lower, 3, stride=2), *stage(lower)) for upper, lower in pairwise(widths)
        )
        self.enlarge = nn.ModuleList(nn.ConvTranspose2d(lower, upper, 2, 2) for lower, upper in pairwise(widths[::-1]))
        self.up = nn.ModuleList(nn.Sequential(*stage(width)) for width in widths[-2::-1])
        self.head = latent_conv(widths[0], CONTEXT_CHANNELS, 3)

    def forward(self, latent: Tensor) -> Tensor:
        features = self.top(latent)
        skips = []
        for stage in self.down:
            skips.append(features)
            features = stage(features)
        for enlarge, stage, skip in zip(self.enlarge, self.up, reversed(skips), strict=True):
            features = stage(skip + enlarge(features)[..., : skip.shape[2], : skip.shape[3]])
        return self.head(features)


class ContextEncoder(nn.Module):
    def __init__(self, config: EcaDiffConfig, inputs: int) -> None:
        super().__init__()
        self.encoder = VaeEncoder() if config.encoder == "vae" else LightEncoder(inputs, config.light_channels)
        self.encoder_frozen = False
        self.stride: int = self.encoder.stride
        self.lcn: nn.Module = nn.Identity()
        if config.lcn_multipliers:
            self.lcn = LatentContextNetwork(config, self.encoder.channels)
        elif self.encoder.channels != CONTEXT_CHANNELS:
            self.lcn = nn.Conv2d(self.encoder.channels, CONTEXT_CHANNELS, 1)
        self.wanted_strides = sorted(config.context_strides)
        doublings = max(0, (self.stride // self.wanted_strides[0]).bit_length() - 1)
        self.enlarge = nn.ModuleList(_doubling() for _ in range(doublings))

    def forward(self, images: Tensor) -> Tensor:
        """The context map c₁, at 1/`stride` of the images' size, rounded up."""
        height, width = images.shape[2:]
        images = functional.pad(images, (0, -width % self.stride, 0, -height % self.stride), mode="replicate")
        with torch.set_grad_enabled(torch.is_grad_enabled() and not self.encoder_frozen):
            latent = self.encoder(images)
        return self.lcn(latent)

    def pyramid(self, context: Tensor) -> dict[int, Tensor]:
        """c₁ at the size of every stage that takes it, by stride."""
        maps = {self.stride: context}
        for enlarge in self.enlarge:
            maps[min(maps) // 2] = enlarge(maps[min(maps)])
        while max(maps) < self.wanted_strides[-1]:  # a U-Net deeper than the latent map
            maps[max(maps) * 2] = functional.avg_pool2d(maps[max(maps)], 2, ceil_mode=True)
        return {stride: maps[stride] for stride in self.wanted_strides}


def _doubling() -> nn.Module:
    """A 2× transposed convolution that starts as bilinear scaling, since a random one prints a grid on the photo."""
    layer = nn.ConvTranspose2d(CONTEXT_CHANNELS, CONTEXT_CHANNELS, 4, stride=2, padding=3, bias=False)
    taps = torch.tensor([0.25, 0.75, 0.75, 0.25])
    with torch.no_grad():
        layer.weight.copy_(torch.eye(CONTEXT_CHANNELS)[..., None, None] * taps.outer(taps))
    return nn.Sequential(nn.ReplicationPad2d(1), layer)
