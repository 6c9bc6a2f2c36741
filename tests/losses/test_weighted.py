import numpy as np
import pytest
import torch
from skimage.metrics import structural_similarity
from torch import nn

from lliediff import pretrained
from lliediff.errors import UserError
from lliediff.losses import WeightedLoss
from lliediff.losses.weighted import IMAGE_TERMS

OUTPUT, REFERENCE = torch.rand(2, 1, 3, 16, 20, generator=torch.Generator().manual_seed(0))


@pytest.fixture
def thin_vgg(monkeypatch):
    """VGG-16's first three stages, four channels wide."""
    torch.manual_seed(0)
    layers, inputs = nn.Sequential(), 3
    for depth in 2, 2, 3:
        for _ in range(depth):
            layers.extend([nn.Conv2d(inputs, inputs := 4, 3, padding=1), nn.ReLU(inplace=True)])
        layers.append(nn.MaxPool2d(2))
    monkeypatch.setattr(pretrained, "vgg16_features", lambda: layers.requires_grad_(False))
    return layers


def test_terms_match_other_libraries_and_add_up():
    terms = WeightedLoss(noise=2, l1=0.5, mse=3, ssim=0.25, frequency=4)(OUTPUT, REFERENCE, (OUTPUT, OUTPUT + 0.5))
    a, b = OUTPUT[0].numpy(), REFERENCE[0].numpy()
    protocol = {"gaussian_weights": True, "use_sample_covariance": False, "data_range": 1, "channel_axis": 0}
    expected = {
        "noise": 0.25,
        "l1": np.abs(a - b).mean(),
        "mse": np.square(a - b).mean(),
        "ssim": 1 - structural_similarity(a, b, **protocol),
        "frequency": np.abs(np.fft.rfft2(a - b)).mean() / np.sqrt(16 * 20),
    }
    expected["total"] = np.dot([2, 0.5, 3, 0.25, 4], list(expected.values()))
    assert {name: value.item() for name, value in terms.items()} == pytest.approx(expected, rel=1e-4)


def test_the_detail_term_ignores_each_pictures_overall_brightness():
    luma, detail = np.array([0.299, 0.587, 0.114]), WeightedLoss(detail=1)
    a, b = OUTPUT[0].numpy(), REFERENCE[0].numpy()
    expected = np.abs(a * (b.mean((1, 2)) @ luma) / (a.mean((1, 2)) @ luma) - b).mean()
    outputs, references = torch.cat([0.7 * OUTPUT, 1.3 * OUTPUT]), torch.cat([REFERENCE, REFERENCE])
    assert detail(outputs, references)["total"].item() == pytest.approx(expected, rel=1e-4)


def test_the_perceptual_term_compares_three_layers_and_stays_out_of_the_state(thin_vgg):
    loss = WeightedLoss(perceptual=1)
    mean, std = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    expected = sum(
        (thin_vgg[:end]((OUTPUT - mean) / std) - thin_vgg[:end]((REFERENCE - mean) / std))
        .square()
        .mean(1)
        .sqrt()
        .mean()
        for end in (4, 9, 16)
    )
    torch.testing.assert_close(loss(OUTPUT, REFERENCE)["perceptual"], expected)
    assert not loss.state_dict()


@pytest.mark.parametrize("value", [0.0, 0.5, 1.0])
def test_gradients_are_finite_where_the_output_is_flat_and_perfect(value, thin_vgg):
    output = torch.full((1, 3, 16, 16), value, requires_grad=True)
    WeightedLoss(**dict.fromkeys(IMAGE_TERMS, 1))(output, output.detach())["total"].backward()
    assert output.grad.isfinite().all()


def test_a_term_with_no_weight_is_not_built(monkeypatch):
    monkeypatch.setattr(pretrained, "vgg16_features", pytest.fail)
    assert WeightedLoss(l1=1, perceptual=0)(OUTPUT, REFERENCE).keys() == {"l1", "total"}


def test_a_single_pass_network_takes_the_image_terms_of_a_diffusion_loss():
    assert WeightedLoss(noise=1, lacl=1)(OUTPUT, REFERENCE).keys() == {"lacl", "total"}
    with pytest.raises(UserError, match="needs a diffusion model"):
        WeightedLoss(noise=1)(OUTPUT, REFERENCE)


@pytest.mark.parametrize(
    ("weights", "named"), [({"l3": 1}, "l3"), ({"ssim": -1}, "loss.ssim"), ({"l1": "a"}, "loss.l1"), ({}, "weight 0")]
)
def test_a_mistake_is_named(weights, named):
    with pytest.raises(UserError, match=named):
        WeightedLoss(**weights)
