from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from skimage import data
from skimage.metrics import peak_signal_noise_ratio as psnr
from torch import nn

import lliediff
from lliediff import models
from lliediff.errors import UserError
from lliediff.inference.enhancer import Enhancer
from lliediff.inference.run import run_network
from lliediff.inference.tiles import spans
from lliediff.inference.weights import save_weights
from lliediff.ops.pixels import mean_luma, to_pixels, to_tensor

DARK = data.coffee() // 6
TINY_ECA = {"channels": 8, "multipliers": (1, 1), "blocks": 1, "encoder": "light", "light_channels": 8, "steps": 2}
TINY = {
    "glma": {"channels": 16, "heads": 2, "lfm_blocks": (1, 1, 1), "ffn_expansion": 1, "states": 4},
    "eca_diff": {**TINY_ECA, "norm_groups": 2, "lcn_multipliers": (), "prediction": "clean", "level_input": True},
    "fixed_mean": {},
}


def tiny(name, **fields):
    torch.manual_seed(0)
    return models.build(name, **TINY[name] | fields).eval()


@pytest.fixture(scope="module")
def enhance():
    return Enhancer(tiny("fixed_mean"), "cpu")


@pytest.mark.parametrize("name", ["glma", "eca_diff"])
def test_every_kind_of_picture_gets_what_evaluation_gets(tmp_path, name):
    network, dark = tiny(name), DARK[:37, :50]
    save_weights(tmp_path / "w.safetensors", network, {})
    enhance = lliediff.load(tmp_path / "w.safetensors", device="cpu")
    expected = run_network(network, to_tensor(dark)[None])
    assert np.array_equal(enhance(dark), to_pixels(expected[0]))
    assert np.array_equal(enhance(Image.fromarray(dark)), to_pixels(expected[0]))
    assert torch.equal(enhance(to_tensor(dark)), expected[0])
    assert torch.equal(enhance(to_tensor(dark).expand(2, -1, -1, -1)), expected.expand(2, -1, -1, -1))


@given(
    height=st.integers(1, 300),
    width=st.integers(1, 300),
    channels=st.sampled_from([(), (1,), (2,), (3,), (4,)]),
    dtype=st.sampled_from([np.uint8, np.uint16, np.float32, np.float64]),
    settings=st.fixed_dictionaries({"fast": st.booleans(), "brightness": st.sampled_from([None, 0.3])}),
)
def test_shape_type_and_alpha_never_change(enhance, height, width, channels, dtype, settings):
    dark = (
        np.random.default_rng(0).random((height, width, *channels)) * (40 if np.dtype(dtype).kind == "u" else 0.2)
    ).astype(dtype)
    untouched = dark.copy()
    bright = enhance(dark, tile=128, **settings)
    assert (bright.shape, bright.dtype) == (dark.shape, dark.dtype) and np.array_equal(dark, untouched)
    assert channels not in ((2,), (4,)) or np.array_equal(bright[..., -1], dark[..., -1])


@pytest.mark.parametrize("name", ["glma", "eca_diff"])
@pytest.mark.parametrize("size", [(1, 1), (3, 2500), (2500, 3), (131, 203)])
def test_awkward_sizes_pass_through_tiles(name, size):
    assert Enhancer(tiny(name), "cpu", tile=128)(np.full((*size, 3), 20, np.uint8)).shape == (*size, 3)


@pytest.mark.parametrize(
    ("mode", "result"), [("L", "L"), ("RGBA", "RGBA"), ("P", "RGB"), ("CMYK", "RGB"), ("I;16", "I;16")]
)
def test_pil_modes(enhance, mode, result):
    image = (
        Image.fromarray(DARK[:40, :60, 0].astype(np.uint16))
        if mode == "I;16"
        else Image.fromarray(DARK[:40, :60]).convert(mode)
    )
    image.getexif()[274] = 6
    bright = enhance(image)
    assert (bright.mode, bright.size, bright.getexif().get(274, 1)) == (result, (40, 60), 1)
    assert np.mean(bright) > np.mean(image.convert(result))


def test_tensors_keep_their_type(enhance):
    for tensor in to_tensor(DARK).half(), to_tensor(DARK).bfloat16(), torch.from_numpy(DARK).permute(2, 0, 1):
        assert enhance(tensor).dtype == tensor.dtype
    assert not enhance(to_tensor(DARK).requires_grad_()).requires_grad


@pytest.mark.parametrize(
    ("picture", "settings", "message"),
    [
        (DARK.astype(np.float32), {}, r"\[0, 1\]"),
        (np.full((4, 4, 3), np.nan), {}, r"\[0, 1\]"),
        (DARK.astype(np.int64), {}, "int64"),
        (DARK.transpose(2, 0, 1), {}, "H, W, C"),
        (torch.from_numpy(DARK), {}, "C, H, W"),
        (DARK[:0], {}, "H, W"),
        ("a.jpg", {}, "not str"),
        (DARK, {"brightness": 128}, "between 0 and 1"),
        (DARK, {"brightness": float("nan")}, "between 0 and 1"),
        (DARK, {"steps": 4}, "diffusion"),
        (DARK, {"tile": 8}, "at least 128"),
    ],
)
def test_mistakes_are_named(enhance, picture, settings, message):
    with pytest.raises(UserError, match=message):
        enhance(picture, **settings)


@pytest.mark.parametrize("settings", [{}, {"fast": True}, {"tile": 128}, {"brightness": 0.5}], ids=str)
def test_dark_16_bit_data_is_never_rounded_to_8(enhance, settings):
    ramp = np.tile(np.arange(100, 500, dtype=np.uint16)[None, :, None], (64, 1, 3))  # under 2 levels of 8 bits
    assert len(np.unique(enhance(ramp, **settings))) >= 390


@pytest.mark.parametrize("brightness", [0.05, 0.45, 0.85])
@pytest.mark.parametrize(
    ("name", "fields"), [("glma", {}), ("eca_diff", {}), ("eca_diff", {"exposure_input": False})], ids=str
)
def test_brightness_sets_the_mean(name, fields, brightness):
    bright = Enhancer(tiny(name, **fields), "cpu")(DARK[::5, ::5], brightness=brightness)
    assert float(mean_luma(to_tensor(bright))) == pytest.approx(brightness, abs=0.004)


def test_brightness_keeps_highlights_apart():
    night = np.full((300, 256, 3), 12, np.uint8)
    night[:8] = np.arange(256)[None, :, None]
    bright = Enhancer(nn.Identity(), "cpu")(night, brightness=0.4)
    assert bright.mean() / 255 == pytest.approx(0.4, abs=0.004)
    assert (np.diff(bright[0, :, 0].astype(int)) >= 0).all() and bright[0, 200, 0] < 252


@given(length=st.integers(1, 9000), tile=st.integers(128, 1500), multiple=st.sampled_from([1, 8, 32, 48]))
def test_spans_cover_and_overlap(length, tile, multiple):
    found = spans(length, tile, 64, multiple)
    assert (found[0].start, found[-1].stop) == (0, length)
    assert all(span.start % multiple == 0 and span.stop - span.start <= max(tile, 192) for span in found)
    assert all(found[i].stop - found[i + 1].start == 64 + -64 % multiple for i in range(len(found) - 1))


def test_tiles_join_without_a_trace():
    network = nn.Sequential(nn.AvgPool2d(9, stride=1, padding=4), nn.Sigmoid())
    whole, tiled = (Enhancer(network, "cpu", tile=tile)(data.coffee()).astype(int) for tile in (None, 160))
    assert np.abs(whole - tiled).max() <= 1


@pytest.mark.parametrize("name", ["fixed_mean", "eca_diff"])
def test_all_tiles_share_one_tone(name):
    dark = (DARK[:256, :384] * np.linspace(0.3, 2, 384)[None, :, None]).astype(np.uint8)
    enhance = Enhancer(tiny(name), "cpu")
    whole, tiled = enhance(dark), enhance(dark, tile=192)
    patchwork = np.hstack([enhance(part) for part in np.hsplit(dark, 3)])
    # Means of blocks, since the two ways draw different noise.
    whole, tiled, patchwork = (np.asarray(Image.fromarray(image).reduce(16)) for image in (whole, tiled, patchwork))
    assert psnr(whole, tiled) > 38 and psnr(whole, patchwork) < 25


def test_a_levelled_network_is_told_the_exact_reading_of_a_tiled_picture():
    network, dark, told = tiny("glma", level_input=True), DARK[:200, :300], []
    network.register_forward_pre_hook(lambda _, __, given: told.extend(given["frame_reading"]), with_kwargs=True)
    Enhancer(network, "cpu")(dark, tile=192)
    expected = np.mean((dark @ [0.299, 0.587, 0.114] / 255) ** 3)
    assert len(told) > 4 and np.array(told) == pytest.approx(expected, rel=1e-5)


def test_the_network_never_sees_more_than_a_tile():
    network, sizes = tiny("fixed_mean"), []
    network.register_forward_pre_hook(lambda _, inputs: sizes.append(inputs[0][:, 0].numel()))
    Enhancer(network, "cpu")(np.full((3000, 4000, 3), 20, np.uint8))
    assert max(sizes) <= 1024**2 and sum(sizes) < 1.2 * 12e6


def test_fast_keeps_edges_that_plain_enlarging_loses(enhance):
    dark = np.tile(data.coffee() // 3, (2, 2, 1))
    whole = enhance(dark)
    enlarged = np.asarray(Image.fromarray(whole).reduce(2).resize(whole.shape[1::-1], Image.BICUBIC))
    assert psnr(whole, enhance(dark, fast=True)) > psnr(whole, enlarged) + 3


def test_threads_can_share_an_enhancer(enhance):
    darks = [DARK // divisor for divisor in (1, 2, 3, 4)]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda dark: enhance(dark, tile=128), darks))
    assert all(np.array_equal(result, enhance(dark, tile=128)) for result, dark in zip(results, darks, strict=True))
