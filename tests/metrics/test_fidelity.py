import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

from lliediff.metrics.catalog import to_8_bits
from lliediff.metrics.fidelity import match_mean, psnr, ssim

PROTOCOL = {"gaussian_weights": True, "use_sample_covariance": False, "data_range": 255, "channel_axis": 2}


@given(st.integers(11, 230), st.integers(11, 430), st.integers(0, 250), st.integers(2, 255))
@example(11, 11, 0, 255)
@example(111, 211, 250, 2)  # one pixel past a tile, and bright and flat, where float32 is weakest
def test_matches_scikit_image(height, width, level, spread):
    noise = np.random.default_rng(0).integers(0, spread, (2, height, width, 3))
    a, b = (level + np.stack([noise[0], (noise[0] + noise[1]) // 2])).clip(0, 255).astype(np.uint8)
    b[0, 0] = 255 - a[0, 0]
    assert psnr(a, b) == pytest.approx(peak_signal_noise_ratio(a, b), abs=1e-9)
    assert ssim(a, b) == pytest.approx(structural_similarity(a, b, **PROTOCOL), abs=1e-5)


def test_black_beside_white_keeps_its_precision():
    a = np.zeros((40, 200, 3), np.uint8)
    a[:, 100:] = 255
    b = a ^ np.random.default_rng(0).integers(0, 2, a.shape, np.uint8)
    assert ssim(a, b) == pytest.approx(structural_similarity(a, b, **PROTOCOL), abs=5e-5)


def test_identical_images():
    image = np.random.default_rng(0).integers(0, 256, (20, 20, 3), np.uint8)
    assert psnr(image, image) == 100
    assert ssim(image, image) == pytest.approx(1)


def test_gt_mean_scales_by_luma_rounds_and_clips():
    output = np.array([[[0, 10, 0], [0, 200, 7]]], np.uint8)
    reference = np.full((1, 2, 3), 100, np.uint8)
    # The gain is 100 / (0.587 * 105 + 0.114 * 3.5) = 1.612.
    assert match_mean(output, reference).tolist() == [[[0, 16, 0], [0, 255, 11]]]
    assert not match_mean(output * 0, reference).any()


def test_every_16_bit_level_rounds_to_the_nearest():
    levels = np.arange(65536, dtype=np.uint16).reshape(256, 256, 1).repeat(3, axis=2)
    assert np.array_equal(to_8_bits(levels), np.rint(levels / 257))
