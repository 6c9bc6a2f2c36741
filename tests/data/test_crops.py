import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from skimage.color import rgb2xyz

from lliediff.data.camera import Camera, darken, to_linear, to_srgb
from lliediff.data.crops import Crops
from lliediff.data.settings import DataSettings
from lliediff.data.splits import Splits, fingerprint_of
from lliediff.errors import UserError
from lliediff.ops.levelling import meter
from lliediff.ops.pixels import mean_luma


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Ten scenes shot twice. Each dark image is exactly a quarter of its reference."""
    root = tmp_path_factory.mktemp("pairs")
    for side in "low", "high":
        (root / side).mkdir()
    for scene in range(10):
        dark = np.random.default_rng(scene).integers(0, 60, (30, 44, 3), dtype=np.uint8)
        for shot in range(2):
            Image.fromarray(dark + shot).save(root / f"low/{scene}_{shot}.png")
            Image.fromarray((dark + shot) * 4).save(root / f"high/{scene}_{shot}.bmp")
    return root


def crops_of(folder, seed=0, steps=10, **fields):
    settings = DataSettings(name="paired", root=str(folder), **fields)
    splits = Splits(settings, for_training=True)
    return Crops(splits.train, splits.extra, settings, seed, steps)


@given(size=st.integers(1, 40), shares=st.sampled_from([(0, 0), (1, 0), (0, 1), (0.3, 0.3)]), step=st.integers(0, 9))
def test_both_sides_are_cut_and_turned_alike(folder, size, shares, step):
    batch = crops_of(folder, crop_size=(size,), zoom_out=shares[0], mosaic=shares[1])[step, 0, 1]
    assert batch["dark"].shape == (8, 3, min(size, 30), min(size, 30))
    torch.testing.assert_close(batch["dark"] * 4, batch["reference"])
    torch.testing.assert_close(batch["dark_mean"] * 4, batch["reference_mean"])


@given(parts=st.sampled_from([2, 4, 8]), seed=st.integers(0, 99), step=st.integers(0, 9))
def test_the_parts_of_a_batch_join_to_the_whole(folder, parts, seed, step):
    camera = Camera(uneven_light=0.5, lamps=0.5, jpeg=0.5, night_sky=0.5, blotches=0.5, backlight=0.3)
    crops = crops_of(folder, seed, crop_size=(16,), well_lit=0.2, synthetic=0.4, relit=0.2, camera=camera)
    whole, pieces = crops[step, 0, 1], [crops[step, part, parts] for part in range(parts)]
    for key, value in whole.items():
        assert torch.equal(torch.cat([piece[key] for piece in pieces]), value)
    assert len(set(whole["seed"].tolist())) == 8


def test_an_epoch_shows_each_pair_once_and_seeds_differ(folder):
    crops = crops_of(folder, batch_size=20, test_fraction=0, validation_fraction=0)
    assert len(set(crops[3, 0, 1]["reference_mean"].tolist())) == 20
    other = crops_of(folder, seed=1, batch_size=20, test_fraction=0, validation_fraction=0)
    assert not torch.equal(crops[3, 0, 1]["reference_mean"], other[3, 0, 1]["reference_mean"])


@pytest.mark.parametrize("kind", ["well_lit", "synthetic", "relit"])
def test_a_whole_frames_reading_is_that_of_its_pixels(tmp_path, kind):
    for side, value in ("low", 20), ("high", 120):
        (tmp_path / side).mkdir()
        Image.new("RGB", (16, 16), (value,) * 3).save(tmp_path / side / "a.png")
    batch = crops_of(tmp_path, test_fraction=0, validation_fraction=0, **{kind: 0.5})[0, 0, 1]
    torch.testing.assert_close(batch["dark_reading"], meter(batch["dark"]), rtol=1e-4, atol=0)


@pytest.mark.parametrize("effect", ["uneven_light", "lamps", "night_sky", "backlight"])
def test_a_whole_frames_means_are_those_of_its_pixels_when_the_camera_changes_the_reference(tmp_path, effect):
    Image.new("RGB", (32, 32), (120,) * 3).save(tmp_path / "a.png")
    camera = Camera(**{effect: 1})
    settings = DataSettings(root=str(tmp_path), test_fraction=0, validation_fraction=0, camera=camera)
    batch = Crops(Splits(settings, for_training=True).train, [], settings, 0, 1)[0, 0, 1]
    for side in "dark", "reference":
        torch.testing.assert_close(batch[f"{side}_mean"], mean_luma(batch[side]), rtol=0, atol=2e-4)
    assert (batch["reference_mean"] - 120 / 255).abs().max() > 0.02


@pytest.mark.parametrize("backlight", [0, 1])  # it replaces the night sky and uneven light
@given(height=st.integers(1, 20), width=st.integers(1, 20), seed=st.integers(0, 99))
def test_the_camera_keeps_any_shape_and_the_range(backlight, height, width, seed):
    rng = np.random.default_rng(seed)
    camera = Camera(uneven_light=1, lamps=1, jpeg=1, night_sky=1, blotches=1, backlight=backlight)
    for image in darken(rng.random((height, width, 3), np.float32), camera, rng):
        assert image.shape == (height, width, 3) and image.dtype == np.float32
        assert 0 <= image.min() <= image.max() <= 1


def test_a_night_sky_is_dark_and_smooth_in_the_reference_and_the_ground_stays():
    photo = np.random.default_rng(0).uniform(0.5, 1, (100, 100, 3)).astype(np.float32)
    for seed in range(5):
        _, reference = darken(photo, Camera(night_sky=1), np.random.default_rng(seed))
        assert reference[:3].mean() < 0.25 and np.median(np.abs(np.diff(reference[:3], axis=1))) < 1e-4
        np.testing.assert_allclose(reference[-1], photo[-1], atol=1e-5)


def test_a_backlit_shot_keeps_its_sky_and_the_reference_lifts_only_the_ground():
    photo = np.full((100, 100, 3), 0.6, np.float32)
    for seed in range(5):
        dark, reference = darken(photo, Camera(backlight=1, photons=(1e9, 1e9)), np.random.default_rng(seed))
        assert dark[0].mean() > 0.4
        np.testing.assert_allclose(dark[0], reference[0], atol=1 / 255)
        under, still_under = (np.log2(to_linear(photo[-1]) / to_linear(each[-1])).mean() for each in (dark, reference))
        assert 2.4 < under < 6.2 and still_under == pytest.approx(0.45 * under, rel=0.03)


@pytest.mark.parametrize(("blotches", "least", "most"), [(0, -0.03, 0.03), (1, 0.2, 1)])
def test_blotches_make_neighbours_noise_agree_and_keep_the_exposure(blotches, least, most):
    camera = Camera(stops=(2, 2), photons=(2000, 2000), blotches=blotches)
    dark, _ = darken(np.full((200, 200, 3), to_srgb(np.float32(0.4)), np.float32), camera, np.random.default_rng(0))
    assert least < np.corrcoef(dark[:, 1:].ravel(), dark[:, :-1].ravel())[0, 1] < most
    assert to_linear(dark).mean() == pytest.approx(0.1, rel=0.01)


def test_uneven_light_leaves_a_share_of_its_shadows_in_the_reference():
    camera = Camera(stops=(4, 4), photons=(1e9, 1e9), uneven_light=1)
    dark, reference = darken(np.full((64, 64, 3), 0.9, np.float32), camera, np.random.default_rng(0))
    dark_range, reference_range = (np.ptp(np.log2(to_linear(image))) for image in (dark, reference))
    assert dark_range > 2 and reference_range == pytest.approx(0.45 * dark_range, rel=0.03)
    assert reference.max() == pytest.approx(0.9, abs=1e-4)


def test_crops_grow_at_the_switch(folder):
    crops = crops_of(folder, crop_size=(8, 16), crop_switch=(0.8,))
    assert [crops[step, 0, 1]["dark"].shape[-1] for step in range(10)] == [8] * 8 + [16] * 2


def test_no_scene_stands_in_two_splits_and_the_cache_changes_nothing(folder):
    cached, uncached = (
        Splits(DataSettings(name="paired", root=str(folder), cache_gb=size), for_training=True) for size in (1, 0)
    )
    scenes = [{pair.stem[0] for pair in split} for split in (cached.train, cached.validation, cached.test)]
    assert sorted(scene for split in scenes for scene in split) == list("0123456789")
    assert all(scenes)
    assert fingerprint_of(cached.train) == fingerprint_of(uncached.train)
    np.testing.assert_array_equal(cached.train[0].read(), uncached.train[0].read())


def test_synthetic_test_photos_are_never_trained_on():
    splits = Splits(DataSettings(longest_side=96, test_fraction=0.3), for_training=True)
    held_out = {pair.stem.rpartition("-")[0] for pair in splits.test + splits.validation}
    assert len(held_out) == 3 and not held_out & {pair.stem for pair in splits.train}
    assert all(dark.mean() < reference.mean() / 2 for dark, reference in (pair.read() for pair in splits.test))


def test_one_scene_cannot_be_split(folder, tmp_path):
    (tmp_path / "only.bmp").write_bytes((folder / "high/0_0.bmp").read_bytes())
    with pytest.raises(UserError, match="too few different scenes"):
        _ = Splits(DataSettings(root=str(tmp_path)), for_training=True).train


def test_srgb_curves():
    levels = np.linspace(0, 1, 256)
    np.testing.assert_allclose(to_linear(levels), rgb2xyz(np.stack([levels] * 3, -1))[:, 1], atol=1e-5)
    np.testing.assert_allclose(to_srgb(to_linear(levels)), levels, atol=1e-6)


def test_the_cameras_exposure_and_noise_are_as_set():
    camera = Camera(stops=(2, 2), photons=(2000, 2000), read_noise=(10, 10))
    grey = np.full((200, 200, 3), to_srgb(np.float32(0.4)), np.float32)
    dark, reference = darken(grey, camera, np.random.default_rng(0))
    electrons = to_linear(dark) * 2000
    assert electrons.mean() == pytest.approx(200, rel=0.01)
    assert electrons.var() == pytest.approx(200 + 10**2, rel=0.03)
    np.testing.assert_allclose(dark * 255, np.rint(dark * 255), atol=1e-4)
    assert reference is grey
