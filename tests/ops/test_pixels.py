import numpy as np
import pytest
import torch
from PIL import Image

from lliediff.ops.pixels import mean_luma, to_pixels, to_tensor


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_every_level_survives_the_round_trip(dtype):
    levels = np.arange(np.iinfo(dtype).max + 1, dtype=dtype)
    pixels = np.stack([levels, levels[::-1], levels // 2], axis=-1)[None]
    tensor = to_tensor(pixels)
    assert (tensor.shape, tensor.min(), tensor.max()) == ((3, 1, len(levels)), 0, 1)
    assert np.array_equal(to_pixels(tensor, dtype), pixels)


def test_values_out_of_range_are_clipped_and_the_input_is_untouched():
    tensor = torch.tensor([-0.2, 0.499 / 255, 1.7]).view(3, 1, 1)
    assert to_pixels(tensor).tolist() == [[[0, 0, 255]]]
    assert tensor[2] == 1.7


def test_mean_luma_agrees_with_pillow():
    pixels = (np.random.default_rng(0).random((40, 50, 3)) * [250, 120, 30]).astype(np.uint8)
    expected = np.mean(Image.fromarray(pixels).convert("L")) / 255
    assert mean_luma(to_tensor(pixels)[None]).tolist() == pytest.approx([expected], abs=2e-4)
