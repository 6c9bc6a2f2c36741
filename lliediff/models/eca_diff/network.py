"""ECA-Diff (Fig. 1): encode the context once, then denoise step by step."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn
from torch.nn import functional

from lliediff.diffusion import ForwardProcess, Sampler, sample
from lliediff.errors import UserError
from lliediff.models.eca_diff import correction
from lliediff.models.eca_diff.config import EcaDiffConfig
from lliediff.models.eca_diff.context import ContextEncoder
from lliediff.models.eca_diff.encoders import VaeEncoder
from lliediff.models.eca_diff.unet import UNet
from lliediff.ops.levelling import level, levelling_gain
from lliediff.ops.pixels import mean_luma
from lliediff.ops.statistics import WholeImageMean


@dataclass(frozen=True)
class Context:
    """All that the denoiser knows of a photo as a whole."""

    latent: Tensor | None  # c₁; None without an ECAE
    stride: int
    size: tuple[int, int]  # of the images that `latent` describes
    mean: Tensor  # (B,) luma of the dark photo

    def window(self, top: int, left: int, height: int, width: int, full_height: int, full_width: int) -> "Context":
        """The context of one tile of the photo, whose full size may exceed the size at which it was encoded."""
        if self.latent is None:
            return self
        axes = []
        for start, length, full, encoded, cells in zip(
            (top, left), (height, width), (full_height, full_width), self.size, self.latent.shape[2:], strict=True
        ):
            centres = torch.arange(start, start + length, self.stride, device=self.latent.device) + self.stride / 2
            axes.append(2 * centres * encoded / (full * cells * self.stride) - 1)
        grid = torch.stack(torch.meshgrid(axes[1], axes[0], indexing="xy"), dim=-1).expand(len(self.mean), -1, -1, -1)
        latent = functional.grid_sample(self.latent.float(), grid, padding_mode="border", align_corners=False)
        return replace(self, latent=latent.to(self.latent.dtype), size=(height, width))


@dataclass(frozen=True)
class Condition:
    """What stays the same through all the steps of sampling."""

    images: Tensor  # in [-1, 1]: the dark photo, then its levelled copy if the config has one
    bands: list[Tensor]  # of the levelled copy
    exposure: Tensor  # (B,); NaN is blind
    context: dict[int, Tensor]


class EcaDiff(nn.Module):
    is_diffusion = True
    size_multiple = 8

    def __init__(self, config: EcaDiffConfig) -> None:
        super().__init__()
        self.config = config
        self.process = ForwardProcess(config.prediction)
        self.sampler = Sampler(config.sampler, config.steps, config.spacing)
        inputs = 6 if config.level_input else 3
        self.unet = UNet(config, inputs + 3, outputs=3 + correction.BANDS if config.level_input else 3)
        self.ecae = ContextEncoder(config, inputs) if config.inject else None
        self.dark_mean = WholeImageMean()

    def forward(
        self,
        dark: Tensor,
        sampler: Sampler | None = None,
        exposure: Tensor | None = None,
        seed: int = 0,
        *,
        context: Context | None = None,
        noise: Tensor | None = None,
    ) -> Tensor:
        """Sample a bright image. A tile of a larger photo brings that photo's `context` and its part of the `noise`."""
        generator = torch.Generator().manual_seed(seed)

        def draw_noise() -> Tensor:  # one field for all photos, drawn on the CPU: batch and device change nothing
            return torch.randn(dark.shape[1:], generator=generator, device="cpu").to(dark).expand_as(dark)

        condition = self.condition(dark, exposure, context or self.encode(dark, exposure))

        def denoise(noisy: Tensor, timestep: int) -> Tensor:
            timesteps = torch.full((len(dark),), timestep, device=dark.device)
            clean = self.process.estimate_clean(self.predict(noisy, timesteps, condition), noisy, timesteps)
            return (clean.clamp(-1, 1) if self.config.clip_estimate else clean).to(noisy.dtype)

        start = draw_noise() if noise is None else noise
        return (sample(denoise, start, (sampler or Sampler()).over(self.sampler), self.process, draw_noise) + 1) / 2

    def encode(self, dark: Tensor, exposure: Tensor | None = None, mean: Tensor | None = None) -> Context:
        """Run the ECAE. For a crop, `mean` is the mean luma of the photo that it was cut from."""
        mean = self.dark_mean(mean_luma(dark)) if mean is None else mean
        size = dark.shape[2], dark.shape[3]
        if self.ecae is None:
            return Context(None, 1, size, mean)
        return Context(
            self.ecae(self._images(dark, self._exposure(dark, exposure), mean)), self.ecae.stride, size, mean
        )

    def condition(self, dark: Tensor, exposure: Tensor | None, context: Context) -> Condition:
        exposure = self._exposure(dark, exposure)
        maps = {} if self.ecae is None or context.latent is None else self.ecae.pyramid(context.latent)
        images = self._images(dark, exposure, context.mean)
        bands = correction.detail_bands(images[:, 3:]) if self.config.level_input else []
        return Condition(images, bands, exposure, maps)

    def predict(self, noisy: Tensor, timesteps: Tensor, condition: Condition) -> Tensor:
        """One call of the denoiser: ε, v or y₀, as the config says."""
        if self.config.prediction == "clean":
            # Such a network has no use for the noise itself, which would only drown its other inputs.
            noisy = (self.process.scales(timesteps)[0] * noisy).to(noisy.dtype)
        images = torch.cat([noisy, condition.images], dim=1)
        predicted = self.unet(images, timesteps, condition.exposure, condition.context)
        if self.config.level_input:
            return correction.correct(condition.images[:, 3:], condition.bands, predicted)
        return predicted

    @property
    def vae(self) -> VaeEncoder | None:
        return self.ecae.encoder if self.ecae is not None and isinstance(self.ecae.encoder, VaeEncoder) else None

    def load_pretrained(self) -> None:
        if self.vae is not None and self.config.vae_source is not None:
            self.vae.load_pretrained(self.config.vae_source)

    @property
    def checkpoint_activations(self) -> bool:
        return self.unet.checkpoint_activations

    @checkpoint_activations.setter
    def checkpoint_activations(self, enabled: bool) -> None:
        self.unet.checkpoint_activations = enabled

    def _exposure(self, dark: Tensor, exposure: Tensor | None) -> Tensor:
        if exposure is None:
            return dark.new_full((len(dark),), torch.nan)
        if not self.config.exposure_input:
            raise UserError("this network was built with exposure_input=false, so it can't be given a brightness")
        return exposure.to(dark).expand(len(dark))

    def _images(self, dark: Tensor, exposure: Tensor, mean: Tensor) -> Tensor:
        if self.config.level_input:
            dark = torch.cat([dark, level(dark, levelling_gain(mean, exposure))], dim=1)
        return 2 * dark - 1
