"""DDPM's forward process (Eq. 1-2), and the three things that a network can learn to predict in it."""

import torch
from torch import Tensor

from lliediff.errors import UserError

TIMESTEPS = 1000
PREDICTIONS = ("noise", "v", "clean")


class ForwardProcess:
    """1000 steps of linear β. Timesteps count from 0, and come as one (B,) integer tensor."""

    def __init__(self, prediction: str = "noise") -> None:
        if prediction not in PREDICTIONS:
            raise UserError(f"unknown prediction {prediction!r}; there are {', '.join(PREDICTIONS)}")
        self.prediction = prediction
        betas = torch.linspace(1e-4, 2e-2, TIMESTEPS, dtype=torch.float64, device="cpu")
        # Not a buffer, so that a network cast to half precision keeps an exact schedule.
        self.alpha_bars = (1 - betas).cumprod(dim=0)
        self._scales = torch.stack([self.alpha_bars, 1 - self.alpha_bars]).sqrt().float()

    def scales(self, timesteps: Tensor) -> tuple[Tensor, Tensor]:
        """√ᾱ and √(1 − ᾱ), shaped to multiply images."""
        signal, spread = self._scales.to(timesteps.device)[:, timesteps, None, None, None]
        return signal, spread

    def add_noise(self, clean: Tensor, noise: Tensor, timesteps: Tensor) -> Tensor:
        signal, spread = self.scales(timesteps)
        return signal * clean + spread * noise  # Eq. 2

    def target(self, clean: Tensor, noise: Tensor, timesteps: Tensor) -> Tensor:
        """What a perfect network would predict."""
        if self.prediction == "v":
            signal, spread = self.scales(timesteps)
            return signal * noise - spread * clean
        return noise if self.prediction == "noise" else clean

    def estimate_clean(self, predicted: Tensor, noisy: Tensor, timesteps: Tensor) -> Tensor:
        """The ŷ₀ that a prediction implies."""
        if self.prediction == "clean":
            return predicted
        signal, spread = self.scales(timesteps)
        if self.prediction == "v":
            return signal * noisy - spread * predicted
        return (noisy - spread * predicted) / signal
