import cv2
import numpy as np
import pytest
from PIL import Image
from scipy import ndimage, stats

from lliediff.media.photos import read_rgb
from lliediff.metrics import scene_statistics
from lliediff.metrics.catalog import MetricSet


@pytest.fixture
def metrics(real_data, monkeypatch):
    monkeypatch.setenv("LLIEDIFF_MODELS", str(real_data / "iqa/models"))
    return MetricSet(None, paired=False)


# The authors' MATLAB programs, as recorded by the IQA-PyTorch project.
@pytest.mark.parametrize(
    ("stem", "niqe", "brisque"), [("I04", 3.6549, -0.1076), ("I06", 3.2355, 0.9929), ("I08", 3.1840, 5.3583)]
)
def test_matches_the_authors_programs(metrics, real_data, stem, niqe, brisque):
    scores = metrics.score(stem, read_rgb(real_data / f"iqa/calibration/distorted/{stem}.png"), None)
    assert scores == {"niqe": pytest.approx(niqe, abs=0.02), "brisque": pytest.approx(brisque, abs=0.3)}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("size", [(1, 1), (14, 15), (96, 96), (97, 201), (200, 300)])
def test_flat_and_small_images_give_a_number_or_none(metrics, size):
    noise = np.random.default_rng(0).integers(0, 256, (*size, 3), np.uint8)
    assert metrics.score("black", noise * 0, None) == {"niqe": None, "brisque": None}
    assert metrics.score("white", noise * 0 + 255, None)["niqe"] is None
    scores = metrics.score("noise", noise, None)
    assert (scores["niqe"] is not None, scores["brisque"] is not None) == (size[1] >= 192, size[0] >= 14)
    noise[:, :100] = 0
    assert all(value is None or np.isfinite(value) for value in metrics.score("part", noise, None).values())


@pytest.mark.parametrize("shape", [0.7, 2.0])
def test_fits_recover_a_known_distribution(shape):
    random = np.random.default_rng(0)
    sample = stats.gennorm.rvs(shape, size=(1, 500, 500), random_state=random).astype(np.float32)
    assert scene_statistics.fit_symmetric(sample[0]) == pytest.approx((shape, stats.gennorm.var(shape)), rel=0.03)
    skewed = np.abs(sample) * random.choice(np.float32([-1, 3]), sample.shape, p=[0.25, 0.75])
    fit = scene_statistics.fit_asymmetric(skewed)
    found = np.concatenate([fit.shape, fit.left_scale, fit.right_scale, fit.mean])
    assert found == pytest.approx([shape, 1, 3, skewed.mean()], rel=0.05)


def test_halving_matches_pillow_away_from_the_border():
    grey = np.random.default_rng(0).random((40, 60), np.float32)
    expected = np.asarray(Image.fromarray(grey).resize((30, 20), Image.Resampling.BICUBIC))
    assert scene_statistics.halve(grey.astype(float))[2:-2, 2:-2] == pytest.approx(expected[2:-2, 2:-2], abs=1e-5)


def test_normalisation_matches_scipy():
    grey = np.random.default_rng(0).integers(0, 256, (30, 40)).astype(float)
    mean, squares = (ndimage.gaussian_filter(x, 7 / 6, mode="nearest", radius=3) for x in (grey, grey**2))
    expected = (grey - mean) / (np.sqrt(squares - mean**2) + 1)
    assert scene_statistics.normalise(grey, cv2.BORDER_REPLICATE) == pytest.approx(expected, abs=1e-5)
