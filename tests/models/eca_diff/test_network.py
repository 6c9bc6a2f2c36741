import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional

from lliediff import models
from lliediff.diffusion import Sampler
from lliediff.errors import UserError
from lliediff.inference.run import run_network
from lliediff.models.eca_diff import Context, correction
from lliediff.models.eca_diff.layers import Attention, GroupNorm, NormAndSilu

DARK = 0.2 * torch.rand(2, 3, 40, 56, generator=torch.Generator().manual_seed(0))
LEVELLED = {"level_input": True, "patch": 2, "norm_groups": 0}
VARIANTS = [
    {},
    LEVELLED,
    {"patch": 4, "tcf_kernel": 1},
    {"inject": [], "middle_attention": True},
    {"inject": ["mid"], "htc_fusion": "add"},
    {"inject": ["down1", "up3"], "htc_fusion": "concat"},
    {"htc_branches": "conv", "prediction": "v"},
    {"htc_branches": "transformer", "prediction": "noise"},
    {"lcn_multipliers": [], "exposure_input": False},
    {"multipliers": [1, 2, 4, 4, 5, 5], "attention_stages": [2, 3]},
    {"inject": ["mid", "up0"], "fusion": "token_attention"},
    {"inject": ["mid", "up0"], "fusion": "spatial_attention"},
]


@pytest.mark.parametrize("fields", VARIANTS, ids=str)
def test_every_variant_uses_all_its_parameters(fields, tiny):
    network = tiny(**fields).train()
    exposure = torch.tensor([0.3, torch.nan]) if network.config.exposure_input else None
    condition = network.condition(DARK, exposure, network.encode(DARK, exposure))
    predicted = network.predict(torch.randn_like(DARK), torch.tensor([10, 900]), condition)
    assert predicted.shape == DARK.shape
    predicted.square().mean().backward()
    assert [name for name, value in network.named_parameters() if value.grad is None or not value.grad.any()] == []


@given(st.integers(1, 50), st.integers(1, 50), st.sampled_from([0.0, 0.1, 1.0]))
def test_any_size_and_flat_pictures_work(tiny, height, width, value):
    dark = torch.full((1, 3, height, width), value)
    assert run_network(tiny(steps=1, **LEVELLED), dark).shape == dark.shape


@pytest.mark.parametrize("name", ["ddim", "ddpm", "dpm_solver"])
def test_the_context_is_encoded_once(name, tiny):
    network, calls = tiny(), []
    parts = {"encoder": network.ecae.encoder, "lcn": network.ecae.lcn, "pyramid": network.ecae.enlarge[0]}
    for label, part in (parts | {"unet": network.unet}).items():
        part.register_forward_hook(lambda *_, label=label: calls.append(label))
    run_network(network, DARK, sampler=Sampler(name, 5))
    assert calls == ["encoder", "lcn", "pyramid"] + ["unet"] * 5


@pytest.mark.parametrize("fields", [{"prediction": "v"}, LEVELLED], ids=str)
@pytest.mark.parametrize("name", ["ddim", "ddpm", "dpm_solver"])
def test_a_picture_follows_from_its_seed_and_photo_alone(name, fields, tiny):
    network, state = tiny(sampler=name, **fields), torch.get_rng_state()
    alone = run_network(network, DARK[1:], seed=3)
    torch.testing.assert_close(run_network(network, DARK, seed=3)[1:], alone, atol=1e-4, rtol=0)
    assert not torch.allclose(run_network(network, DARK[1:], seed=4), alone, atol=1e-3)
    assert torch.equal(state, torch.get_rng_state())


def test_exposure_is_optional_for_each_photo(tiny):
    network = tiny()
    blind, mixed = (run_network(network, DARK, exposure=each) for each in (None, torch.tensor([torch.nan, 0.7])))
    torch.testing.assert_close(mixed[0], blind[0])
    assert not torch.allclose(mixed[1], blind[1], atol=1e-3)
    with pytest.raises(UserError, match="exposure_input"):
        run_network(tiny(exposure_input=False), DARK, exposure=torch.tensor([0.5]))


@torch.no_grad()
def test_a_tile_with_the_photos_context_and_noise_equals_the_photo_away_from_its_cut(tiny):
    network = tiny(multipliers=[1, 2], steps=1, **LEVELLED)
    dark = torch.rand(1, 3, 32, 256) * torch.linspace(0, 0.5, 256)
    noise = torch.randn_like(dark)
    whole = network(dark, noise=noise)
    context = network.encode(dark).window(0, 96, 32, 160, 32, 256)
    tile = network(dark[..., 96:], context=context, noise=noise[..., 96:])
    torch.testing.assert_close(tile[..., 80:], whole[..., 176:], atol=1e-5, rtol=0)
    assert not torch.allclose(network(dark[..., 96:], noise=noise[..., 96:])[..., 80:], tile[..., 80:], atol=1e-2)


def test_a_window_stretches_a_thumbnails_context_over_the_photo():
    latent = torch.rand(1, 4, 3, 5)
    window = Context(latent, 8, (24, 40), torch.zeros(1)).window(16, 32, 32, 64, 96, 160)
    torch.testing.assert_close(
        window.latent, functional.interpolate(latent, scale_factor=4, mode="bilinear")[..., 2:6, 4:12]
    )


@torch.no_grad()
def test_the_pyramid_starts_as_bilinear_scaling(tiny):
    latent = torch.rand(1, 4, 3, 5)
    expected = functional.interpolate(latent, scale_factor=2, mode="bilinear")
    torch.testing.assert_close(tiny().ecae.pyramid(latent)[8], expected)


def test_removing_all_bands_leaves_a_blur():
    from scipy.ndimage import convolve1d

    expected = DARK.numpy()
    for taps in [0.25, 0.5, 0.25], [0.25, 0, 0.5, 0, 0.25]:
        expected = convolve1d(convolve1d(expected, taps, axis=2, mode="nearest"), taps, axis=3, mode="nearest")
    outputs = torch.tensor([0, 0, 0] + [0.5] * correction.BANDS)[None, :, None, None]
    torch.testing.assert_close(correction.correct(DARK, correction.detail_bands(DARK), outputs), torch.tensor(expected))


@pytest.mark.parametrize(("fusion", "millions"), [("add", 26.24), ("concat", 26.49), ("bi_ca", 27.52)])
def test_the_lcn_has_the_size_of_table_6(fusion, millions):
    with torch.device("meta"):
        lcn = models.build("eca_diff", htc_fusion=fusion).ecae.lcn
    assert sum(each.numel() for each in lcn.parameters()) == pytest.approx(millions * 1e6, rel=0.005)


def test_group_norm_is_torchs_in_both_modes():
    norm, features = GroupNorm(4, 12), 3 + 2 * torch.randn(2, 12, 9, 7)
    for parameter in norm.parameters():
        torch.nn.init.normal_(parameter)
    torch.testing.assert_close(norm.eval()(features), norm.train()(features), atol=1e-4, rtol=0)


@pytest.mark.parametrize("training", [False, True])
@pytest.mark.parametrize(("groups", "channels"), [(0, 12), (4, 12), (0, 128), (32, 128)])
def test_norm_and_silu_is_the_chain_of_plain_layers(groups, channels, training):
    torch.manual_seed(0)
    layer, features = NormAndSilu(groups, channels).train(training), 1 + 2 * torch.randn(2, channels, 19, 7)
    offset, scale, shift = torch.randn(3, 2, channels)
    for parameter in layer.parameters():
        torch.nn.init.normal_(parameter)

    def norm(planes):
        return functional.group_norm(planes, groups, *layer.parameters()) if groups else planes

    expected = norm(features + offset[..., None, None]) * (1 + scale[..., None, None]) + shift[..., None, None]
    with torch.no_grad():
        found = layer(features, offset, torch.cat([scale, shift], dim=1))
        torch.testing.assert_close(found, functional.silu(expected), atol=1e-4, rtol=0)
        torch.testing.assert_close(layer(features), functional.silu(norm(features)), atol=1e-4, rtol=0)


def test_the_cpu_kernels_change_a_wide_network_by_rounding_alone():
    torch.manual_seed(0)
    network = models.build("eca_diff", multipliers=(1, 1), blocks=1, encoder="light", lcn_multipliers=()).eval()
    timesteps = torch.tensor([999, 3])
    plain = network.predict(DARK, timesteps, condition := network.condition(DARK, None, network.encode(DARK)))
    with torch.no_grad():
        fast = network.predict(DARK, timesteps, condition)
    torch.testing.assert_close(fast, plain, atol=1e-4, rtol=0)
    assert not torch.equal(fast, plain)


def test_attention_is_torchs():
    ours, theirs = Attention(12, 3), torch.nn.MultiheadAttention(12, 3, batch_first=True)
    theirs.in_proj_weight.data = torch.cat([ours.query.weight, ours.key_value.weight])
    theirs.in_proj_bias.data = torch.cat([ours.query.bias, torch.zeros(ours.key_value.out_features)])
    theirs.out_proj.load_state_dict(ours.out.state_dict())
    queries, sources = torch.randn(2, 5, 12), torch.randn(2, 7, 12)
    torch.testing.assert_close(ours(queries, sources), theirs(queries, sources, sources)[0])


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"inject": ["up4"]}, "up4"),
        ({"inject": "mid"}, "inject must be a list"),
        ({"fusion": "sum"}, "sum"),
        ({"channels": 0}, "channels"),
        ({"norm_groups": 3}, "norm_groups"),
        ({"norm_groups": "many"}, "norm_groups"),
        ({"dropout": None}, "dropout"),
        ({"level_input": "no"}, "level_input"),
        ({"heads": 3}, "heads"),
        ({"attention_stages": [4]}, "attention_stages"),
        ({"prediction": "x0"}, "x0"),
        ({"prediction": "v", "level_input": True}, "level_input"),
        ({"steps": 0}, "steps"),
        ({"steps": None}, "steps"),
    ],
)
def test_a_mistake_is_named(fields, named, tiny):
    with pytest.raises(UserError, match=named):
        tiny(**fields)
