"""The latent encoder 𝓔 (Eq. 9): Stable Diffusion's VAE, or a few convolutions that learn from nothing."""

import torch
from torch import Tensor, nn

from lliediff.errors import UserError
from lliediff.models.eca_diff.config import CONTEXT_CHANNELS
from lliediff.models.eca_diff.htc import latent_conv
from lliediff.ops.fused import WideConv2d

LATENT_SCALE = 0.18215  # brings this VAE's latents to unit variance


class VaeEncoder(nn.Module):
    stride = 8
    channels = CONTEXT_CHANNELS

    def __init__(self) -> None:
        from diffusers.models.autoencoders.vae import Encoder

        super().__init__()
        self.encoder = Encoder(
            out_channels=self.channels,
            down_block_types=("DownEncoderBlock2D",) * 4,
            block_out_channels=(128, 256, 512, 512),
        )
        for name, layer in list(self.encoder.named_modules()):
            if isinstance(layer, nn.Conv2d) and (layer.kernel_size, layer.stride) == ((3, 3), (1, 1)):
                self.encoder.set_submodule(name, WideConv2d(layer.in_channels, layer.out_channels, 3, padding=1))
        self.quant_conv = nn.Conv2d(2 * self.channels, 2 * self.channels, 1)

    def load_pretrained(self, source: str) -> None:
        from diffusers import AutoencoderKL

        from lliediff.pretrained import find_vae

        folder = find_vae(source)
        try:
            vae, report = AutoencoderKL.from_pretrained(
                folder, local_files_only=True, use_safetensors=True, low_cpu_mem_usage=False, output_loading_info=True
            )
            self.encoder.load_state_dict(vae.encoder.state_dict())
            self.quant_conv.load_state_dict(vae.quant_conv.state_dict())
        except (OSError, ValueError, RuntimeError, AttributeError) as error:
            raise UserError(f"{folder} is damaged, or is not Stable Diffusion's 4-channel VAE") from error
        # diffusers fills what a file lacks with random values, and only warns.
        if missing := [key for key in report["missing_keys"] if key.startswith(("encoder.", "quant_conv."))]:
            raise UserError(f"{folder} lacks {len(missing)} of the VAE encoder's tensors, such as {missing[0]}")

    def forward(self, images: Tensor) -> Tensor:
        dark = images[:, :3].contiguous(memory_format=torch.channels_last)  # without a levelled copy
        mean, _ = self.quant_conv(self.encoder(dark)).chunk(2, dim=1)
        return LATENT_SCALE * mean


class LightEncoder(nn.Module):
    stride = 16

    def __init__(self, inputs: int, channels: int) -> None:
        super().__init__()
        self.channels = channels
        self.layers = nn.Sequential(
            nn.Conv2d(inputs, channels, 4, stride=4),
            nn.SiLU(),
            latent_conv(channels, channels, 3, stride=2),
            nn.SiLU(),
            latent_conv(channels, channels, 3, stride=2),
        )

    def forward(self, images: Tensor) -> Tensor:
        return self.layers(images.contiguous(memory_format=torch.channels_last))
