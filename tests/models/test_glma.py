import copy

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional
from torch.utils.flop_counter import FlopCounterMode

from lliediff.errors import UserError
from lliediff.models import build
from lliediff.models.glma import GLMAConfig
from lliediff.models.glma.high_frequency import FMAM, FMT
from lliediff.models.glma.low_frequency import MSFFN, LFMBlock
from lliediff.ops.padding import pad_run_crop
from lliediff.ops.statistics import WholeImageMean

SMALL = {"channels": 16, "heads": 4, "states": 4, "lfm_blocks": (1, 1, 1)}
ABLATIONS = ["use_lfm_block", "use_hfg_block", "use_lfe", "use_msffn", "use_fmt"]


def small(**fields):
    torch.manual_seed(0)
    return build("glma", **SMALL | fields)


def count(network):
    return sum(parameter.numel() for parameter in network.parameters())


def gradients(network, dark):
    output = network(dark)
    return [output.detach(), *torch.autograd.grad((output - 0.4).square().mean(), list(network.parameters()))]


@pytest.mark.parametrize("device", ["meta", "cpu"])
def test_size_is_within_7_percent_of_the_paper(device):
    with torch.device(device), torch.no_grad():
        network = build("glma")
        with FlopCounterMode(display=False) as counter:
            network(torch.rand(1, 3, 256, 256))
    assert count(network) == pytest.approx(1.9e6, rel=0.07)
    assert counter.get_total_flops() / 2 == pytest.approx(9.02e9, rel=0.07)


@given(st.integers(1, 19), st.integers(1, 19))
def test_any_size_comes_back(height, width):
    network, dark = small(), torch.rand(1, 3, height, width)
    with torch.no_grad():
        output = pad_run_crop(network, dark, network.size_multiple)
        assert torch.equal(network(dark), output)
    assert output.shape == dark.shape
    assert output.isfinite().all()


@pytest.mark.parametrize(
    "fields",
    [
        {},
        *({name: False} for name in ABLATIONS),
        {"parallel_lfe": True},
        {"scan_pattern": "rows_columns"},
        {"level_input": True},
        {"wavelet": "db2"},
        {"channels": 8},
    ],
    ids=str,
)
def test_every_variant_differs_and_trains_all_its_parameters(fields):
    network, dark = small(**fields), torch.rand(2, 3, 16, 24) / 4
    output, *found = gradients(network, dark)
    names = [name for name, _ in network.named_parameters()]
    assert [name for name, grad in zip(names, found, strict=True) if not (grad.isfinite().all() and grad.any())] == []
    assert torch.equal(output, small()(dark)) == (not fields)
    if fields.keys() & ABLATIONS:
        assert count(network) < count(small())


def test_kernels_agree_with_plain_pytorch_in_float64():
    network, dark = small(channels=32, heads=8), torch.rand(2, 3, 24, 40) / 4
    exact = gradients(copy.deepcopy(network).double(), dark.double())
    for found, expected in zip(gradients(network, dark), exact, strict=True):
        torch.testing.assert_close(found.double(), expected, rtol=0, atol=2e-4 * float(expected.abs().max()))
    with torch.inference_mode():
        torch.testing.assert_close(network(dark).double(), exact[0], rtol=0, atol=1e-5)


@pytest.mark.parametrize("level", [0.0, 0.5, 1.0])
def test_flat_pictures_give_finite_gradients(level):
    assert all(grad.isfinite().all() for grad in gradients(small(), torch.full((1, 3, 16, 16), level)))


def test_a_levelled_network_goes_by_the_frames_reading():
    network, crop = small(level_input=True), torch.full((1, 3, 16, 16), 0.05)
    with torch.no_grad():
        torch.testing.assert_close(network(crop), network(crop, torch.tensor([0.05**3])))
        network.head.weight.zero_()  # leaves the tone curve alone
        assert network(crop).mean() == pytest.approx(0.5)
        assert network(crop, torch.tensor([0.3])).mean() == pytest.approx(0.05)  # a shadow in a bright photo


def test_checkpointing_and_cpu_autocast_change_nothing():
    network, dark = small(), torch.rand(1, 3, 16, 16)
    expected = gradients(network, dark)
    network.checkpoint_activations = True
    torch.testing.assert_close(gradients(network, dark), expected, rtol=0, atol=0)
    with torch.autocast("cpu", dtype=torch.bfloat16):
        output = network(dark)
    (output - 0.4).square().mean().backward()
    torch.testing.assert_close([output, *(p.grad for p in network.parameters())], expected, rtol=0, atol=0)


def test_the_plain_path_trains_under_autocast_as_on_a_gpu():
    network, dark = small(), torch.rand(1, 3, 16, 16) / 4
    with torch.autocast("cpu", dtype=torch.bfloat16):
        output = network._enhance(dark)
    output.mean().backward()
    torch.testing.assert_close(output, network(dark), rtol=0, atol=0.02)
    assert all(parameter.grad.isfinite().all() for parameter in network.parameters())


def test_pictures_of_a_batch_are_independent():
    network, dark = small(), torch.rand(3, 3, 16, 24) * torch.tensor([0.05, 0.3, 1])[:, None, None, None]
    torch.testing.assert_close(network(dark)[:1], network(dark[:1]))


def test_a_fresh_network_brightens_by_half_and_keeps_detail():
    dark = torch.rand(1, 3, 32, 32) / 5
    assert (small(channels=32)(dark) - 1.5 * dark).std() < 0.25 * (0.5 * dark).std() + 0.003


def test_whole_image_means_do_not_grow_with_the_picture():
    network, means = small(use_lfm_block=False), []
    for module in network.down[0].modules():
        if isinstance(module, WholeImageMean):
            module.register_forward_hook(lambda _, __, mean: means.append(mean.abs().mean()))
    with torch.no_grad():
        for side in 48, 192:
            network(torch.rand(1, 3, side, side))
    assert len(means) == 10
    torch.testing.assert_close(means[:5], means[5:], rtol=0.3, atol=0)


def planes(convolution, features):
    """The module as the plain Conv2d that it extends."""
    return torch.nn.Conv2d.forward(convolution, features.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)


def test_msffn_follows_equations_14_to_17():
    msffn, x = MSFFN(GLMAConfig(**SMALL)), torch.randn(1, 7, 9, 16)
    first, second, third = msffn.expand(msffn.norm(x)).chunk(3, dim=-1)
    gate = msffn.compress(torch.cat([planes(msffn.fine, second).relu(), planes(msffn.coarse, third).relu()], dim=-1))
    torch.testing.assert_close(msffn(x), x + msffn.project(functional.gelu(planes(msffn.main, first)) * gate))


@pytest.mark.parametrize("parallel", [False, True])
def test_lfe_follows_or_stands_beside_vssm(parallel):
    block, x = LFMBlock(GLMAConfig(**SMALL, use_msffn=False, parallel_lfe=parallel)), torch.randn(1, 4, 4, 16)
    scanned = block.vssm(block.norm(x))
    torch.testing.assert_close(
        block(x), x + block.mix(scanned + block.lfe(block.norm(x)) if parallel else block.lfe(scanned))
    )


def test_fmam_is_attention_across_the_channels_of_each_head():
    fmam, x = FMAM(GLMAConfig(**SMALL, use_fmt=False)), torch.randn(2, 5, 6, 16)
    fmam.temperature.data = torch.tensor([1.0, 2.0, 5.0, 9.0])
    q, k, v = (part(fmam.norm(x)).flatten(1, 2).mT.unflatten(1, (4, 4)) for part in (fmam.query, fmam.key, fmam.value))
    q, k = functional.normalize(q, dim=-1) * fmam.temperature[:, None, None], functional.normalize(k, dim=-1)
    attended = functional.scaled_dot_product_attention(q, k, v, scale=1.0)
    torch.testing.assert_close(fmam(x, x), fmam.project(attended.flatten(1, 2).mT.reshape(x.shape)))


def test_fmt_joins_each_channel_with_the_nearest_low_one():
    fmt, high, low = FMT(16), torch.randn(2, 5, 6, 16), torch.randn(2, 5, 6, 16)
    nearest = torch.cdist(high.flatten(1, 2).mT, low.flatten(1, 2).mT).argmin(-1)
    joined = torch.cat([torch.stack([low[b][..., nearest[b]] for b in range(2)]), high], dim=-1)
    torch.testing.assert_close(fmt(high, low), fmt.project(fmt.gate(joined).sigmoid() * planes(fmt.context, joined)))


@pytest.mark.parametrize(
    "fields",
    [
        {"channels": 20},
        {"channels": "wide"},
        {"states": 0},
        {"lfm_blocks": 2},
        {"lfm_blocks": [1, 2]},
        {"hfg_blocks": [1, -1, 1]},
        {"scan_pattern": "spiral"},
        {"ffn_expansion": 0},
        {"step_range": [0.1, 0]},
        {"step_range": ["a", "b"]},
        {"use_fmt": "no"},
    ],
    ids=str,
)
def test_bad_settings_are_named(fields):
    with pytest.raises(UserError, match=next(iter(fields))):
        build("glma", **fields)
