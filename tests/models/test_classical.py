import pytest
import torch

from lliediff import models
from lliediff.data.layouts import find_dataset
from lliediff.media.photos import read_rgb
from lliediff.models.classical import FixedMeanConfig


def test_each_picture_gets_one_gain_and_black_stays_black():
    dark = torch.rand(3, 3, 5, 7) * torch.tensor([0.05, 0.9, 0])[:, None, None, None]
    output = models.build("fixed_mean", level=0.3)(dark)
    assert (output.mean((2, 3)) @ torch.tensor([0.299, 0.587, 0.114])).tolist() == pytest.approx([0.3, 0.3, 0])
    assert (output / dark)[:2].flatten(1).std(1).max() < 1e-5


@pytest.mark.slow
def test_the_default_level_is_that_of_lols_training_references(real_data):
    train = find_dataset("lol_v1", real_data / "lol_v1").train
    colour = sum(read_rgb(sample.reference)[::4, ::4].mean((0, 1)) for sample in train) / len(train) / 255
    assert FixedMeanConfig().level == pytest.approx(colour @ [0.299, 0.587, 0.114], abs=0.005)
