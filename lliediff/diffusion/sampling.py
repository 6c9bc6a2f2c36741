"""The reverse process, as a function of a denoiser: DDIM, DDPM and DPM-Solver++."""

import math
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace

from torch import Tensor

from lliediff.diffusion.process import TIMESTEPS, ForwardProcess
from lliediff.errors import UserError

SAMPLERS = ("ddim", "ddpm", "dpm_solver")
SPACINGS = ("trailing", "leading")


@dataclass(frozen=True)
class Sampler:
    """How to sample. A field left at None takes the value that the network records."""

    name: str | None = None
    steps: int | None = None
    spacing: str | None = None

    def __post_init__(self) -> None:
        if self.name not in (None, *SAMPLERS):
            raise UserError(f"unknown sampler {self.name!r}; there are {', '.join(SAMPLERS)}")
        if self.spacing not in (None, *SPACINGS):
            raise UserError(f"unknown timestep spacing {self.spacing!r}; there are {', '.join(SPACINGS)}")
        if self.steps is not None and (not isinstance(self.steps, int) or not 1 <= self.steps <= TIMESTEPS):
            raise UserError(f"sampling takes a whole number of steps from 1 to {TIMESTEPS}, not {self.steps!r}")

    def over(self, default: "Sampler") -> "Sampler":
        """This sampler, with its open fields taken from `default`."""
        return replace(default, **{field: value for field, value in asdict(self).items() if value is not None})

    def timesteps(self) -> list[int]:
        """Noisiest first. Trailing starts at the last timestep; leading ends at the first, and starts short."""
        if self.steps is None:
            raise UserError("the sampler needs a number of steps")
        if self.spacing == "leading":
            return [index * TIMESTEPS // self.steps for index in reversed(range(self.steps))]
        return [round(index * TIMESTEPS / self.steps) - 1 for index in range(self.steps, 0, -1)]


def sample(
    denoise: Callable[[Tensor, int], Tensor],
    start: Tensor,
    sampler: Sampler,
    process: ForwardProcess,
    draw_noise: Callable[[], Tensor],
) -> Tensor:
    """Walk from the noise `start` to a clean image. `denoise(noisy, timestep)` gives ŷ₀; only DDPM draws more noise."""
    timesteps = sampler.timesteps()
    alpha_bars = process.alpha_bars[timesteps].tolist()
    noisy = start
    earlier: tuple[Tensor, float] | None = None
    for timestep, now, then in zip(timesteps, alpha_bars, alpha_bars[1:], strict=False):
        clean = denoise(noisy, timestep)
        if sampler.name == "ddpm":
            noisy = ddpm_step(noisy, clean, now, then, draw_noise())
        elif sampler.name == "dpm_solver":
            # DPM-Solver++ (2M) is DDIM on a ŷ₀ extrapolated, in log SNR, to the middle of the step.
            stride = math.log(then / (1 - then)) - math.log(now / (1 - now))
            midpoint = clean if earlier is None else clean + (clean - earlier[0]) * (stride / (2 * earlier[1]))
            noisy, earlier = ddim_step(noisy, midpoint, now, then), (clean, stride)
        else:
            noisy = ddim_step(noisy, clean, now, then)
    return denoise(noisy, timesteps[-1])  # ᾱ₀ = 1, so every sampler's last step lands on ŷ₀


def ddim_step(noisy: Tensor, clean: Tensor, now: float, then: float) -> Tensor:
    """Eq. 8, from ᾱ = `now` to ᾱ = `then`, with ε written through ŷ₀."""
    kept = math.sqrt((1 - then) / (1 - now))
    return kept * noisy + (math.sqrt(then) - kept * math.sqrt(now)) * clean


def ddpm_step(noisy: Tensor, clean: Tensor, now: float, then: float, noise: Tensor) -> Tensor:
    """Eq. 3-4, with β spanning all the timesteps that the step skips."""
    beta = 1 - now / then
    mean = (math.sqrt(then) * beta * clean + math.sqrt(1 - beta) * (1 - then) * noisy) / (1 - now)
    return mean + math.sqrt(beta * (1 - then) / (1 - now)) * noise
