import numpy as np
import pytest
from skimage import data
from torch import nn

import lliediff
from lliediff import models
from lliediff.inference.bands import shrink
from lliediff.inference.enhancer import Enhancer
from lliediff.inference.steadiness import exposure_step, is_cut

FIRST, SECOND = data.coffee()[::4, ::4][:96, :128] / 255, data.astronaut()[::4, ::4][:96] / 255
BACKGROUND = np.s_[48:]
CUT = 30


def clip():
    """±5% of exposure wobble throughout; a lamp enters at frame 12, and a darker scene follows the cut."""
    random = np.random.default_rng(0)
    for index in range(40):
        frame = (0.15 * FIRST if index < CUT else 0.08 * SECOND) * (1 + 0.05 * np.sin(1.9 * index))
        if 12 <= index < CUT:
            frame[8:20, : 3 * (index - 11)][:, -12:] = 1
        yield ((frame + random.normal(0, 0.002, frame.shape)).clip(0, 1) * 65535).astype(np.uint16)


def play(enhancer, frames, smoothing=1.0):
    enhance = enhancer.stream(smoothing)
    return np.stack([enhance(frame, index / 25) for index, frame in enumerate(frames)]) / 65535


@pytest.fixture(params=["fixed_mean", "glma", "glma with brightness", "default weights"])
def enhancer(request):
    if request.param == "default weights":
        return lliediff.load(device="cpu")
    if request.param == "fixed_mean":
        return Enhancer(models.build("fixed_mean"), "cpu")
    network = models.build("glma", channels=16, heads=2, lfm_blocks=(0, 0, 1), hfg_blocks=(0, 0, 1), states=4)
    return Enhancer(network, "cpu", brightness=0.4 if "brightness" in request.param else None)


def test_the_background_holds_still_and_a_cut_leaves_no_trail(enhancer):
    frames = list(clip())
    smoothed, plain = play(enhancer, frames), play(enhancer, frames, 0)
    steady, shaky = (video[:CUT, BACKGROUND].mean(axis=(1, 2, 3)) for video in (smoothed, plain))
    assert np.abs(np.diff(steady)).mean() < np.abs(np.diff(shaky)).mean() / 3 and np.ptp(steady) < np.ptp(shaky) / 3
    assert np.array_equal(smoothed[CUT:], play(enhancer, frames[CUT:]))


def thumbnail(frame):
    return shrink(frame.astype(np.float32), 4).numpy()


def test_a_cut_between_equally_bright_scenes_is_seen():
    assert is_cut(thumbnail(FIRST * 0.1 / FIRST.mean((0, 1))), thumbnail(SECOND * 0.1 / SECOND.mean((0, 1))))


def test_a_pan_is_no_cut_and_its_flicker_is_still_measured():
    scene = data.coffee()[::2, ::2][50:146] / 255 * 0.2
    for left in range(0, 160, 20):
        before, after = thumbnail(scene[:, left : left + 128]), thumbnail(scene[:, left + 2 : left + 130])
        assert not is_cut(before, 1.05 * after)
        assert exposure_step(before, 1.05 * after) - exposure_step(before, after) == pytest.approx(
            np.log(1.05), abs=0.005
        )


def test_a_lasting_change_is_followed():
    frames = [(FIRST * level * 65535).astype(np.uint16) for level in [0.1] + [0.12] * 40]
    video = play(Enhancer(nn.Identity(), "cpu"), frames, 0.02)
    assert video[-1].mean() == pytest.approx(frames[-1].mean() / 65535, rel=0.002)
