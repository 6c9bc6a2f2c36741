import json

import numpy as np
import pytest
from scipy import stats

from lliediff.errors import UserError
from lliediff.metrics.intervals import estimate, paired_difference
from lliediff.metrics.results import build_results, hash_image, hash_image_set, read_results


@pytest.mark.parametrize("count", [15, 300])
def test_interval_matches_scipy_in_any_order(count):
    values = np.random.default_rng(0).exponential(size=count)
    expected = stats.bootstrap((values,), np.mean, method="percentile", random_state=1).confidence_interval
    assert estimate(values).interval == pytest.approx(expected, abs=0.03 * (expected.high - expected.low))
    assert estimate(values[::-1]) == estimate(values)


def test_few_images_decide_nothing():
    assert estimate([3.0]).interval is None
    assert not estimate([3.0, 3.1, 3.2]).is_significant


def test_pairing_finds_a_gain_that_the_spread_of_images_hides():
    baseline = {str(index): {"psnr": 10.0 + index} for index in range(15)}
    better = {stem: {"psnr": scores["psnr"] + 0.1} for stem, scores in reversed(baseline.items())}
    better |= {"extra": {"psnr": 99.0}, "0": {"psnr": None}}
    difference = paired_difference(better, baseline, "psnr")
    assert (difference.mean, difference.count, difference.is_significant) == (pytest.approx(0.1), 14, True)
    assert paired_difference(better, baseline, "ssim") is None


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])  # PowerShell's > writes the last two
def test_round_trip(tmp_path, encoding):
    images = {"a": {"psnr": 20.0, "niqe": None}, "b": {"psnr": 30.0, "niqe": None}}
    results = build_results(images, {"brisque": "why"}, exposure="blind")
    assert (results["mean"], results["exposure"]) == ({"psnr": 25.0}, "blind")
    assert list(results["missing"]) == ["brisque", "niqe"]
    (tmp_path / "metrics.json").write_text(json.dumps(results), encoding)
    assert read_results(tmp_path / "metrics.json") == results


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{", "is not JSON"),
        ("[]", "holds no results"),
        ('{"images": {"a": {"psnr": NaN}}}', "holds no results"),
        ('{"images": {"a": {"psnr": "20"}}}', "holds no results"),
        ('{"images": [], "format_version": 2}', "has format version 2"),
    ],
)
def test_bad_results_are_refused_by_name(tmp_path, text, message):
    (tmp_path / "metrics.json").write_text(text)
    with pytest.raises(UserError, match=f"metrics.json {message}"):
        read_results(tmp_path / "metrics.json")


def test_fingerprint_follows_the_pixels_alone():
    a, b = np.random.default_rng(0).integers(0, 256, (2, 4, 6, 3), np.uint8)
    sets = [(a, b), (b, a.astype(np.uint16) * 257), (a, b ^ 1), (a, b.reshape(6, 4, 3))]
    first, repacked, *changed = (hash_image_set(map(hash_image, images)) for images in sets)
    assert first == repacked
    assert first not in changed
