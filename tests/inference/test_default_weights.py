"""What the bundled GLMA must do for people's own photos. It trained on none of scikit-image's."""

import numpy as np
import pytest
from skimage import data
from skimage.metrics import peak_signal_noise_ratio as psnr

import lliediff


@pytest.fixture(scope="module")
def enhance():
    return lliediff.load(device="cpu")


@pytest.mark.parametrize(
    "photo", [data.astronaut, data.chelsea, data.coffee, data.camera], ids=lambda load: load.__name__
)
def test_a_well_lit_photo_comes_back_nearly_unchanged(enhance, photo):
    assert psnr(photo(), enhance(photo())) > 28


def test_a_dark_photo_is_brightened(enhance):
    assert psnr(data.chelsea(), enhance(data.chelsea() // 8)) > psnr(data.chelsea(), data.chelsea() // 8) + 8


def test_lamps_at_night_do_not_blow_out(enhance):
    rows, columns = np.mgrid[:200, :300]
    glow = sum(np.exp(-((rows - y) ** 2 + (columns - x) ** 2) / 300) for y, x in [(40, 50), (60, 240), (150, 140)])
    night = (0.1 * data.coffee()[::2, ::2] + glow[..., None] * [300, 260, 190]).clip(0, 255).astype(np.uint8)
    bright = enhance(night)
    assert bright[glow < 0.01].mean() > 1.5 * night[glow < 0.01].mean()
    assert bright[glow > 0.9].mean() > 200  # a lamp stays a lamp
    assert (bright.min(axis=2) >= 250).mean() < 0.01
    halo = (glow > 0.3) & (glow < 0.6)
    assert (bright[halo].min(axis=1) >= 250).mean() < 0.1


@pytest.mark.slow
def test_tiles_agree_with_one_pass(enhance):
    # Halves that differ in light, which tiles left to themselves would each bring to their own level.
    dark = np.hstack([data.coffee() // 4, data.rocket()[:400, :600] // 2]).repeat(2, axis=0)
    assert psnr(enhance(dark), enhance(dark, tile=320)) > 38
