import numpy as np
import pytest
import torch
from diffusers import DDIMScheduler, DDPMScheduler, DPMSolverMultistepScheduler
from hypothesis import given
from hypothesis import strategies as st

from lliediff.diffusion import ForwardProcess, Sampler, sample
from lliediff.errors import UserError

START = torch.randn(2, 3, 4, 4, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
ALPHA_BARS = np.cumprod(1 - np.linspace(1e-4, 2e-2, 1000))


def noise_network(noisy, timestep):
    """Nearly the best ε for data of deviation 0.5, bent so that no sampler is exact."""
    alpha_bar = ALPHA_BARS[timestep]
    return (1 - alpha_bar) ** 0.5 * noisy / (1 - 0.75 * alpha_bar) + 0.2 * alpha_bar**0.5 * torch.sin(3 * noisy)


def ours(sampler):
    generator = torch.Generator().manual_seed(1)

    def denoise(noisy, timestep):
        alpha_bar = ALPHA_BARS[timestep]
        return (noisy - (1 - alpha_bar) ** 0.5 * noise_network(noisy, timestep)) / alpha_bar**0.5

    return sample(
        denoise,
        START,
        sampler,
        ForwardProcess(),
        lambda: torch.randn(START.shape, dtype=START.dtype, generator=generator),
    )


def theirs(scheduler, **options):
    image = START
    for timestep in scheduler.timesteps:
        image = scheduler.step(noise_network(image, int(timestep)), timestep, image, **options).prev_sample
    return image


@pytest.mark.parametrize("spacing", ["trailing", "leading"])
@pytest.mark.parametrize("steps", [1, 3, 75, 100])
def test_ddim_is_equation_8(steps, spacing):
    sampler = Sampler("ddim", steps, spacing)
    timesteps = sampler.timesteps()
    image = START
    for timestep, then in zip(timesteps, [*ALPHA_BARS[timesteps[1:]], 1.0], strict=True):
        noise, now = noise_network(image, timestep), ALPHA_BARS[timestep]
        image = then**0.5 * (image - (1 - now) ** 0.5 * noise) / now**0.5 + (1 - then) ** 0.5 * noise
    torch.testing.assert_close(ours(sampler), image)


@pytest.mark.parametrize("spacing", ["trailing", "leading"])
@pytest.mark.parametrize("steps", [4, 50])
def test_ddim_and_ddpm_match_diffusers(steps, spacing):
    ddim, ddpm = (kind(clip_sample=False, timestep_spacing=spacing) for kind in (DDIMScheduler, DDPMScheduler))
    ddim.set_timesteps(steps)
    ddpm.set_timesteps(steps)
    torch.testing.assert_close(ours(Sampler("ddim", steps, spacing)), theirs(ddim), atol=1e-3, rtol=0)
    expected = theirs(ddpm, generator=torch.Generator().manual_seed(1))
    torch.testing.assert_close(ours(Sampler("ddpm", steps, spacing)), expected, atol=1e-3, rtol=0)


@pytest.mark.filterwarnings("ignore:__array__")
@pytest.mark.parametrize("steps", [1, 3, 20])
def test_dpm_solver_matches_diffusers(steps):
    scheduler = DPMSolverMultistepScheduler(timestep_spacing="trailing")
    scheduler.set_timesteps(steps)
    torch.testing.assert_close(ours(Sampler("dpm_solver", steps, "trailing")), theirs(scheduler), atol=1e-3, rtol=0)


@given(st.integers(1, 1000))
def test_timesteps_fall_and_touch_their_end(steps):
    trailing, leading = (Sampler("ddim", steps, spacing).timesteps() for spacing in ("trailing", "leading"))
    for timesteps in trailing, leading:
        assert timesteps == sorted(set(timesteps) & set(range(1000)), reverse=True)
        assert len(timesteps) == steps
    assert (trailing[0], leading[-1]) == (999, 0)


@pytest.mark.parametrize("prediction", ["noise", "v", "clean"])
def test_a_perfect_prediction_gives_the_clean_image(prediction):
    process, timesteps = ForwardProcess(prediction), torch.tensor([0, 999])
    clean, noise = START.tanh().float(), START.flip(3).float()
    noisy = process.add_noise(clean, noise, timesteps)
    torch.testing.assert_close(noisy, DDPMScheduler().add_noise(clean, noise, timesteps), atol=1e-4, rtol=0)
    estimate = process.estimate_clean(process.target(clean, noise, timesteps), noisy, timesteps)
    torch.testing.assert_close(estimate, clean, atol=1e-4, rtol=0)


def test_open_fields_come_from_the_default():
    assert Sampler(steps=2).over(Sampler("ddpm", 100, "leading")) == Sampler("ddpm", 2, "leading")


@pytest.mark.parametrize(
    "fields", [{"name": "euler"}, {"spacing": "even"}, {"steps": 0}, {"steps": 1001}, {"steps": 2.5}]
)
def test_a_mistake_is_named(fields):
    with pytest.raises(UserError, match=str(*fields.values())):
        Sampler(**fields)
