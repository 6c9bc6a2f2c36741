"""The named, weighted sum of loss terms that the `loss` config group builds."""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from lliediff.errors import UserError
from lliediff.losses.lacl import LACL
from lliediff.ops.pixels import mean_luma


def ssim_loss(output: Tensor, reference: Tensor) -> Tensor:
    from lliediff.ops.ssim import ssim

    return 1 - ssim(output, reference).mean()


def frequency_loss(output: Tensor, reference: Tensor) -> Tensor:
    """The mean magnitude of the error's spectrum. The transform is orthonormal, so crop size doesn't scale noise."""
    return torch.fft.rfft2(output - reference, norm="ortho").abs().mean()


def detail_loss(output: Tensor, reference: Tensor) -> Tensor:
    """L1 once each output has its reference's mean luma.

    How bright a reference was shot can't be known from the dark photo, and that error drowns the rest of plain L1.
    """
    gain = (mean_luma(reference) / mean_luma(output).clamp(min=1e-3)).clamp(0.5, 2)
    return functional.l1_loss(output * gain[:, None, None, None], reference)


def perceptual_loss() -> nn.Module:
    from lliediff.losses.perceptual import PerceptualLoss

    return PerceptualLoss()


IMAGE_TERMS: dict[str, Callable[[], Callable[[Tensor, Tensor], Tensor]]] = {
    "l1": lambda: functional.l1_loss,
    "detail": lambda: detail_loss,
    "mse": lambda: functional.mse_loss,
    "ssim": lambda: ssim_loss,
    "perceptual": perceptual_loss,
    "lacl": LACL,
    "frequency": lambda: frequency_loss,
}


class WeightedLoss(nn.Module):
    """Takes a weight for each of `IMAGE_TERMS` by name; a term with weight 0 is not built.

    `noise` weighs the squared error of a diffusion network's own prediction (Eq. 7). Other networks have no such term.
    """

    def __init__(self, noise: float = 0.0, **image_weights: float) -> None:
        super().__init__()
        if unknown := image_weights.keys() - IMAGE_TERMS.keys():
            raise UserError(
                f"unknown loss term {', '.join(sorted(unknown))}; there are noise, {', '.join(IMAGE_TERMS)}"
            )
        weights = {"noise": noise, **image_weights}
        for name, weight in weights.items():
            if not isinstance(weight, int | float) or not 0 <= weight < math.inf:
                raise UserError(f"loss.{name} must be a number, 0 or more, not {weight!r}")
        self.weights = {name: weight for name, weight in weights.items() if weight}
        if not self.weights:
            raise UserError("every loss term has weight 0; set one, such as loss.l1=1")
        self.image_terms = {name: IMAGE_TERMS[name]() for name in self.weights if name != "noise"}

    def forward(
        self, output: Tensor, reference: Tensor, denoising: tuple[Tensor, Tensor] | None = None
    ) -> dict[str, Tensor]:
        """Each term, unweighted, and their weighted sum as "total". `denoising` is a prediction and its target."""
        terms = {name: term(output.float(), reference.float()) for name, term in self.image_terms.items()}
        if denoising is not None and "noise" in self.weights:
            terms["noise"] = functional.mse_loss(denoising[0].float(), denoising[1].float())
        if not terms:
            raise UserError("this loss has only the noise term, which needs a diffusion model; try loss=l1")
        return {**terms, "total": torch.stack([self.weights[name] * term for name, term in terms.items()]).sum()}
