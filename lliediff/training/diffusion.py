"""Trains ECA-Diff: DDPM's objective with image losses on ŷ₀ (Eq. 15), at three learning rates."""

from typing import Any

import torch
from torch import Tensor, nn

from lliediff.data.crops import Batch
from lliediff.diffusion.process import TIMESTEPS
from lliediff.errors import UserError
from lliediff.models.eca_diff import EcaDiff
from lliediff.ops.padding import pad_run_crop
from lliediff.ops.pixels import mean_luma
from lliediff.training.module import EnhancementModule
from lliediff.training.optimizers import ParameterGroup


class DiffusionModule(EnhancementModule):
    """The keyword arguments are the `module` node of conf/model/eca_diff.yaml, which describes them."""

    network: EcaDiff

    def __init__(
        self,
        network: nn.Module,
        *arguments: Any,
        context_lr_scale: float = 10.0,
        vae_lr_scale: float = 0.5,
        vae_frozen: float = 0.25,
        exposure_dropout: float = 0.5,
        timestep_power: float = 1.0,
        **keywords: Any,
    ) -> None:
        if not isinstance(network, EcaDiff):
            raise UserError(f"the diffusion module trains eca_diff, not {type(network).__name__}")
        if not (0 <= vae_frozen <= 1 and 0 <= exposure_dropout <= 1):
            raise UserError("module.vae_frozen and module.exposure_dropout are shares, from 0 to 1")
        if min(context_lr_scale, vae_lr_scale, timestep_power) <= 0:
            raise UserError("module.context_lr_scale, vae_lr_scale and timestep_power must be above 0")
        super().__init__(network, *arguments, **keywords)
        self.context_lr_scale, self.vae_lr_scale, self.vae_frozen = context_lr_scale, vae_lr_scale, vae_frozen
        self.exposure_dropout, self.timestep_power = exposure_dropout, timestep_power

    def parameter_groups(self) -> list[ParameterGroup]:
        vae = self._vae_parameters()
        in_vae = set(map(id, vae))
        ecae = [] if self.network.ecae is None else self.network.ecae.parameters()
        return [
            ParameterGroup("backbone", list(self.network.unet.parameters())),
            ParameterGroup("context", [each for each in ecae if id(each) not in in_vae], self.context_lr_scale),
            ParameterGroup("vae", vae, self.vae_lr_scale),
        ]

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        network, process = self.network, self.network.process
        clean = 2 * batch["reference"] - 1
        timesteps, noise, blind = self.draw(batch["seed"], clean)
        noisy = process.add_noise(clean, noise, timesteps)

        # A network that levels its input is told of the whole frame, as it will be in use; any other, of what it sees.
        mean = batch["dark_mean"] if network.config.level_input else None
        exposure = batch["reference_mean"] if network.config.level_input else mean_luma(batch["reference"])
        given = exposure.masked_fill(blind, torch.nan) if network.config.exposure_input else None

        def predict(images: Tensor) -> Tensor:
            dark, padded_noisy = images.chunk(2, dim=1)
            condition = network.condition(dark, given, network.encode(dark, given, mean))
            return network.predict(padded_noisy, timesteps, condition)

        frozen = self._frozen_parameters()
        if network.ecae is not None:
            network.ecae.encoder_frozen = bool(frozen)
        predicted = pad_run_crop(predict, torch.cat([batch["dark"], noisy], dim=1), network.size_multiple).float()
        # At the last timestep, ŷ₀ holds the error of ε 157 times over: bound it.
        estimate = process.estimate_clean(predicted, noisy, timesteps).clamp(-1, 1)
        terms = self.loss((estimate + 1) / 2, batch["reference"], (predicted, process.target(clean, noise, timesteps)))
        if frozen:
            # DDP only ever synchronises the parameters that needed gradients when it started, and expects all of
            # them every step. So a frozen VAE keeps needing them, gets zeros, and is passed over by the optimiser.
            terms["total"] = terms["total"] + 0 * torch.stack([parameter.sum() for parameter in frozen]).sum()
        return terms

    def draw(self, seeds: Tensor, clean: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Each sample's timestep, noise, and whether its exposure is withheld, from that sample's seed alone."""
        generators = [torch.Generator(clean.device).manual_seed(seed) for seed in seeds.tolist()]
        uniform = torch.stack([torch.rand(2, generator=each, device=clean.device) for each in generators])
        noise = torch.stack([torch.randn(clean.shape[1:], generator=each, device=clean.device) for each in generators])
        timesteps = (TIMESTEPS * uniform[:, 0] ** (1 / self.timestep_power)).long().clamp(max=TIMESTEPS - 1)
        return timesteps, noise, uniform[:, 1] < self.exposure_dropout

    def on_before_optimizer_step(self, optimizer: torch.optim.Optimizer) -> None:
        for parameter in self._frozen_parameters():
            parameter.grad = None  # with a zero gradient, weight decay would still move it
        super().on_before_optimizer_step(optimizer)

    def _vae_parameters(self) -> list[nn.Parameter]:
        return [] if self.network.vae is None else list(self.network.vae.parameters())

    def _frozen_parameters(self) -> list[nn.Parameter]:
        vae = self._vae_parameters()
        return vae if vae and self.global_step < self.vae_frozen * self.trainer.max_steps else []
