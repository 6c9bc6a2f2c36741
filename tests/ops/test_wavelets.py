import numpy as np
import pytest
import pywt
import torch

from lliediff.errors import UserError
from lliediff.ops.wavelets import Haar, LibraryWavelet, build_wavelet

SIZES = [(2, 2), (2, 6), (4, 10), (18, 24)]


@pytest.mark.parametrize("channels", [3, 16])
def test_haar_agrees_with_pytorch_wavelets(channels):
    features = torch.randn(2, 6, 10, channels)
    bands = LibraryWavelet("haar").split(features)
    torch.testing.assert_close(Haar().split(features), bands)
    torch.testing.assert_close(Haar().merge(bands[0], -bands[1]), LibraryWavelet("haar").merge(bands[0], -bands[1]))


@pytest.mark.parametrize("name", ["haar", "db2", "sym4", "coif1", "bior2.2"])
@pytest.mark.parametrize("size", SIZES)
def test_round_trip_at_half_size(name, size):
    wavelet, features = build_wavelet(name), torch.randn(2, *size, 3)
    low, high = wavelet.split(features)
    assert (low.shape, high.shape) == ((2, size[0] // 2, size[1] // 2, 3), (2, size[0] // 2, size[1] // 2, 9))
    torch.testing.assert_close(wavelet.merge(low, high), features)


@pytest.mark.parametrize("name", ["haar", "db2", "sym4"])
@pytest.mark.parametrize("size", SIZES)
def test_bands_are_half_of_pywavelets(name, size):
    features = torch.randn(1, *size, 1)
    low, high = pywt.dwt2(features[0, :, :, 0].numpy(), name, mode="periodization")
    found = torch.cat(build_wavelet(name).split(features), dim=-1)[0]
    np.testing.assert_allclose(found.numpy() * 2, np.stack([low, *high], axis=-1), atol=1e-5)


@pytest.mark.parametrize("name", ["haar", "db2"])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_under_autocast(name, dtype):
    wavelet, features = build_wavelet(name), torch.rand(1, 8, 8, 4).to(dtype).requires_grad_()
    with torch.autocast("cpu", dtype=torch.bfloat16):
        restored = wavelet.merge(*wavelet.split(features))
    restored.sum().backward()
    torch.testing.assert_close(restored, features, rtol=0, atol=0.02)
    torch.testing.assert_close(features.grad, torch.ones_like(features), rtol=0, atol=0.02)


@pytest.mark.parametrize("name", ["db2", "sym4", "coif1", "bior2.2"])
def test_gradients_are_the_true_ones(name):
    wavelet, features = build_wavelet(name).double(), torch.randn(1, 4, 10, 1, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(wavelet.split, features)
    assert torch.autograd.gradcheck(wavelet.merge, [band.detach().requires_grad_() for band in wavelet.split(features)])


def test_unknown_name():
    with pytest.raises(UserError, match="unknown wavelet 'hair'"):
        build_wavelet("hair")
