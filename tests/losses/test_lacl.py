import math

import numpy as np
import pytest
import torch
from skimage.color import rgb2lab

from lliediff.losses import LACL


def by_the_equations(output, reference):
    """Eq. 11-14, a pixel at a time, with scikit-image's CIELAB and the hue as an angle."""
    values = []
    for (_, a, b), (lightness, ref_a, ref_b) in zip(rgb2lab(output), rgb2lab(reference), strict=True):
        chroma, ref_chroma = math.hypot(a, b), math.hypot(ref_a, ref_b)
        weight = 0.5 + 0.5 * (1 - lightness / 100) ** 1.5
        hue = (1 - math.exp(-(ref_chroma**2) / 800)) * (1 - math.cos(math.atan2(b, a) - math.atan2(ref_b, ref_a)))
        desaturation = (ref_chroma / (ref_chroma + 7.5)) ** 1.4 * max(0, ref_chroma - chroma) / (ref_chroma + 1e-6)
        values.append(weight * (hue + 0.8 * desaturation))
    return np.mean(values)


def as_image(pixels):
    return torch.tensor(np.array(pixels), dtype=torch.float32).T[None, :, None]


@pytest.mark.parametrize("brightness", [1.0, 0.3, 0.03])
def test_matches_the_equations(brightness):
    output, reference = brightness * np.random.default_rng(0).random((2, 200, 3))
    expected = by_the_equations(output, reference)
    assert LACL()(as_image(output), as_image(reference)).item() == pytest.approx(expected, rel=1e-3)


def test_black_for_red_from_tabulated_lab_values():
    # sRGB red is L* 53.24, C* 104.55. Black has no hue and no chroma, so both terms are their weights.
    expected = (0.5 + 0.5 * 0.4676**1.5) * (1 + 0.8 * (104.55 / 112.05) ** 1.4)
    assert LACL()(as_image([[0, 0, 0]]), as_image([[1, 0, 0]])).item() == pytest.approx(expected, rel=1e-3)


def test_only_missing_chroma_counts():
    pale, vivid = as_image([[0.6, 0.4, 0.4]]), as_image([[0.8, 0.2, 0.2]])
    loss = LACL(hue_weight=0)
    assert loss(vivid, pale) == 0
    assert loss(pale, vivid) > 0.2


COLOURS = [(0, 0, 0), (0.5, 0.5, 0.5), (1, 1, 1), (0.9, 0.1, 0.3), (-0.3, -0.1, 1.4)]


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_gradients_are_finite_on_black_grey_and_white(dtype):
    output = as_image([colour for colour in COLOURS for _ in COLOURS]).requires_grad_()
    with torch.autocast("cpu", dtype=dtype, enabled=dtype != torch.float32):
        loss = LACL()(output, as_image(COLOURS * len(COLOURS)))
    loss.backward()
    assert loss.dtype == torch.float32
    assert output.grad.isfinite().all()
    assert output.grad.abs().sum() > 0


def test_the_gradient_is_the_derivative():
    output, reference = torch.rand(2, 1, 3, 3, 3, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    assert torch.autograd.gradcheck(lambda images: LACL()(images, reference), output.requires_grad_())
