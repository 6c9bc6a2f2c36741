import pytest
import torch
from skimage.metrics import structural_similarity

from lliediff.ops.ssim import ssim


def noisy_pair(*shape):
    generator = torch.Generator().manual_seed(0)
    a = torch.rand(shape, generator=generator)
    return a, (0.7 * a + 0.2 * torch.rand(shape, generator=generator))


def test_matches_scikit_image_even_under_autocast():
    a, b = noisy_pair(2, 3, 23, 40)
    protocol = {"gaussian_weights": True, "use_sample_covariance": False, "data_range": 1, "channel_axis": 0}
    expected = [
        structural_similarity(x.double().numpy(), y.double().numpy(), **protocol) for x, y in zip(a, b, strict=True)
    ]
    with torch.autocast("cpu", torch.bfloat16):
        assert ssim(a, b).tolist() == pytest.approx(expected, abs=1e-5)


def test_gradient():
    a, b = (image.double() for image in noisy_pair(1, 1, 12, 13))
    assert torch.autograd.gradcheck(ssim, (a.requires_grad_(), b), fast_mode=True)


@pytest.mark.parametrize("size", [(1, 1), (4, 30), (16, 16)])
@pytest.mark.parametrize("level", [0.0, 0.5, 1.0])
def test_flat_and_tiny_images_have_finite_gradients(size, level):
    flat = torch.full((1, 3, *size), level, requires_grad=True)
    ssim(flat, noisy_pair(1, 3, *size)[0]).sum().backward()
    assert flat.grad.isfinite().all()
    assert ssim(flat, flat).item() == pytest.approx(1, abs=1e-3)
