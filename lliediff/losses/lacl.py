"""The Luminance-Adaptive Chromaticity Loss of ECA-Diff (Eq. 11-14)."""

import torch
from torch import Tensor, nn

EPSILON = 1e-6


class LACL(nn.Module):
    """Penalises a wrong hue and missing chroma in CIELAB, most where the reference is dark and colourful."""

    def __init__(
        self,
        hue_weight: float = 1.0,
        desaturation_weight: float = 0.8,
        alpha_l: float = 1.5,
        sigma_c: float = 20.0,
        tau_c: float = 7.5,
        gamma_c: float = 1.4,
    ) -> None:
        super().__init__()
        self.hue_weight, self.desaturation_weight = hue_weight, desaturation_weight
        self.alpha_l, self.sigma_c, self.tau_c, self.gamma_c = alpha_l, sigma_c, tau_c, gamma_c

    def forward(self, output: Tensor, reference: Tensor) -> Tensor:
        with torch.autocast(output.device.type, enabled=False):
            _, direction, chroma = polar_lab(output)
            lightness, reference_direction, reference_chroma = polar_lab(reference)

            darkness = 0.5 + 0.5 * (1 - lightness / 100).clamp(min=0) ** self.alpha_l  # Eq. 13
            greyness = torch.exp(-(reference_chroma**2) / (2 * self.sigma_c**2))
            colourfulness = (reference_chroma / (reference_chroma + self.tau_c)) ** self.gamma_c

            hue = darkness * (1 - greyness) * (1 - (direction * reference_direction).sum(dim=-3))  # Eq. 11
            deficit = (reference_chroma - chroma).relu() / (reference_chroma + EPSILON)
            desaturation = darkness * colourfulness * deficit  # Eq. 12
            return self.hue_weight * hue.mean() + self.desaturation_weight * desaturation.mean()  # Eq. 14


def polar_lab(rgb: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Lightness, the unit vector of (a*, b*), and chroma, in float32 or wider."""
    from kornia.color import rgb_to_lab

    lab = rgb_to_lab(rgb.to(torch.promote_types(rgb.dtype, torch.float32)).clamp(0, 1))
    lightness, ab = lab[..., 0, :, :], lab[..., 1:, :, :]
    chroma = (ab.square().sum(dim=-3) + EPSILON**2).sqrt()  # a bare root has no gradient at grey
    return lightness, ab / (chroma.unsqueeze(-3) + EPSILON), chroma
