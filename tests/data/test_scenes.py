import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from skimage import data

from lliediff.data.layouts import find_dataset
from lliediff.data.scenes import find_overlap, group_scenes, hold_out_scenes
from lliediff.media.photos import read_rgb
from lliediff.ops.fingerprints import fingerprint, sign_bits

NOTHING = {"identical": [], "same_scene": []}


@pytest.fixture(scope="module")
def photos():
    greys = [np.dstack([load()] * 3) for load in (data.camera, data.coins, data.brick, data.moon, data.page)]
    return [data.astronaut(), data.coffee(), data.chelsea(), data.rocket(), *greys]


def jpeg(rgb, quality):
    return cv2.imdecode(cv2.imencode(".jpg", rgb, [cv2.IMWRITE_JPEG_QUALITY, quality])[1], cv2.IMREAD_COLOR)


def darken(rgb):
    return (rgb * 0.08 + np.random.default_rng(0).normal(0, 2, rgb.shape)).round().clip(0, 255).astype(np.uint8)


def halve(rgb):
    return cv2.resize(rgb, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)


def test_fingerprints_keep_their_stored_form():
    """Weights files hold them, so the bits must mean the same in every version. SciPy is the reference."""
    from scipy.fft import dctn

    grey = np.random.default_rng(0).integers(0, 256, (32, 32), np.uint8)
    mark = fingerprint(np.dstack([grey] * 3))
    order = sorted(np.ndindex(32, 32), key=lambda frequency: frequency[0] ** 2 + frequency[1] ** 2)[1:225]
    spectrum = dctn(grey.astype(float))
    assert len(mark) == 64
    assert sign_bits([mark])[0].tolist() == [spectrum[frequency] > 0 for frequency in order]


@pytest.mark.parametrize("change", [lambda rgb: jpeg(rgb, 30), darken, halve])
def test_changed_copies_are_the_same_scene_and_other_photos_are_not(photos, change):
    test = {str(index): [fingerprint(change(rgb))] for index, rgb in enumerate(photos)}
    overlap = find_overlap(test, [fingerprint(rgb) for rgb in photos[:3]])
    assert overlap == {"identical": [], "same_scene": ["0", "1", "2"]}


def test_identical_means_the_same_pixels(photos):
    touched = photos[0].copy()
    touched[0, 0, 0] ^= 1
    test = {
        "deep": [fingerprint(photos[0].astype(np.uint16) * 257)],
        "touched": [fingerprint(touched)],
        "either half": [fingerprint(touched), fingerprint(photos[0])],
    }
    assert find_overlap(test, [fingerprint(photos[0])]) == {
        "identical": ["deep", "either half"],
        "same_scene": ["touched"],
    }
    assert find_overlap(test, []) == NOTHING


def test_featureless_pictures_are_not_one_scene():
    ramp = np.tile(np.arange(64, dtype=np.uint8)[None, :, None], (64, 1, 3))
    blanks = [ramp, ramp.transpose(1, 0, 2), *(np.full((64, 64, 3), level, np.uint8) for level in (0, 90, 255))]
    marks = [fingerprint(rgb) for rgb in blanks]
    for index, mark in enumerate(marks):
        assert find_overlap({"x": [mark]}, marks[:index] + marks[index + 1 :]) == NOTHING
    assert group_scenes([*blanks, blanks[3]]) == [0, 1, 2, 3, 4, 3]


def test_grouping_joins_other_exposures_and_other_framings(photos):
    first, second = photos[:2]
    shots = [*photos, darken(first), second[60:, 150:], jpeg(halve(first), 50)]
    assert group_scenes(shots) == [*range(len(photos)), 0, 1, 0]


@given(st.integers(1, 70), st.integers(1, 70), st.sampled_from([np.uint8, np.uint16]))
def test_any_size_can_be_grouped(height, width, dtype):
    rgb = np.random.default_rng(0).integers(0, np.iinfo(dtype).max, (height, width, 3), dtype)
    assert group_scenes([rgb, rgb.copy()]) == [0, 0]


@given(st.lists(st.integers(0, 12), min_size=1, max_size=60), st.floats(0.01, 1), st.integers(0, 9))
def test_whole_scenes_are_held_out_and_some_are_kept(scenes, fraction, seed):
    held = hold_out_scenes(scenes, fraction, seed)
    kept = set(range(len(scenes))) - held
    assert kept
    assert bool(held) == (len(set(scenes)) > 1)
    assert not {scenes[index] for index in held} & {scenes[index] for index in kept}


def test_the_split_has_the_size_asked_for_and_follows_its_seed():
    scenes = [index // 2 for index in range(200)]
    assert len(hold_out_scenes(scenes, 0.1, 0)) == 20
    assert hold_out_scenes(scenes, 0.1, 0) == hold_out_scenes(scenes, 0.1, 0) != hold_out_scenes(scenes, 0.1, 1)
    assert hold_out_scenes(scenes, 0, 0) == set()


@pytest.mark.slow
def test_no_scene_of_lol_is_split(real_data):
    samples = find_dataset("lol_v1", real_data / "lol_v1").train
    references = [read_rgb(sample.reference) for sample in samples]
    scenes = np.array(group_scenes(references))
    small = [cv2.resize(rgb.mean(2), (48, 32), interpolation=cv2.INTER_AREA).ravel() for rgb in references]
    first, second = np.nonzero(np.corrcoef(small) > 0.85)
    assert (scenes[first] == scenes[second]).all()
    scene_of = dict(zip((sample.stem for sample in samples), scenes, strict=True))
    assert scene_of["750"] == scene_of["751"]  # the pool, from two positions
    assert scene_of["484"] == scene_of["488"]
    assert scenes.max() > 150
