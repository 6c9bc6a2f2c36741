import pytest
import torch
from safetensors.torch import save_file
from spandrel.architectures import Compact, HVICIDNet, NAFNet, RetinexFormer

from lliediff import models
from lliediff.errors import UserError
from lliediff.inference.run import run_network
from lliediff.inference.weights import load_weights, save_weights
from lliediff.models.peers import HviColourSpace, load_checkpoint

ORIGINALS = {
    "hvi_cidnet": lambda: HVICIDNet.HVICIDNet(channels=[8, 8, 12, 16], heads=[1, 2, 3, 4]),
    "retinexformer": lambda: RetinexFormer.RetinexFormer(n_feat=8, stage=2, num_blocks=[1, 2, 1]),
    None: lambda: NAFNet.NAFNet(img_channel=3, width=8, middle_blk_num=1, enc_blk_nums=[1], dec_blk_nums=[1]),
}


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize("name", ["hvi_cidnet", "retinexformer"])
@pytest.mark.parametrize("level", [0.0, 0.5, 1.0, None])
def test_every_parameter_gets_a_finite_gradient(name, level):
    network = models.build(name)
    dark = torch.rand(2, 3, 16, 16) if level is None else torch.full((2, 3, 16, 16), level)
    dark[0, :, :8] = 0
    (network(dark) - torch.rand_like(dark)).abs().mean().backward()
    faulty = [key for key, value in network.named_parameters() if value.grad is None or not value.grad.isfinite().all()]
    assert faulty == []


def test_retinexformer_has_its_published_size():
    assert round(sum(value.numel() for value in models.build("retinexformer").parameters()) / 1e6, 2) == 1.61


def test_the_colour_space_has_spandrels_values():
    ours, theirs = HviColourSpace(), ORIGINALS["hvi_cidnet"]().trans
    rgb = torch.cat([torch.rand(1, 3, 32, 32), torch.randint(3, (1, 3, 32, 32)) / 2])  # ties, greys and black
    torch.testing.assert_close(ours.HVIT(rgb), theirs.HVIT(rgb))
    torch.testing.assert_close(ours.PHVIT(ours.HVIT(rgb)), rgb)
    beyond_range = torch.randn(1, 3, 32, 32) * 0.7
    torch.testing.assert_close(ours.PHVIT(beyond_range), theirs.PHVIT(beyond_range))


@pytest.mark.parametrize("name", ORIGINALS)
@pytest.mark.parametrize("file", ["best.PTH", "model.safetensors"])
def test_a_checkpoint_gives_its_own_networks_output_with_no_gain(tmp_path, name, file):
    original, path = ORIGINALS[name]().eval(), tmp_path / file
    if file.endswith("PTH"):
        torch.save({"params": {f"module.{key}": value for key, value in original.state_dict().items()}}, path)
    else:
        save_file(original.state_dict(), path)
    network, dark = load_weights(path).network, torch.rand(2, 3, 16, 24) * 0.3
    assert models.name_of(network) == name
    with torch.no_grad():
        torch.testing.assert_close(run_network(network, dark), original(dark).clamp(0, 1), atol=1e-4, rtol=0)
    assert run_network(network, dark[..., :13, :9]).shape == (2, 3, 13, 9)
    if name:
        save_weights(tmp_path / "ours.safetensors", network, {})
        assert torch.equal(load_weights(tmp_path / "ours.safetensors").network(dark), network(dark))


class MakesAFile:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


def test_code_in_a_checkpoint_never_runs(tmp_path):
    torch.save({"params": MakesAFile(tmp_path / "ran")}, tmp_path / "x.pt")
    with pytest.raises(UserError, match=r"x\.pt is damaged, or holds code"):
        load_checkpoint(tmp_path / "x.pt")
    assert not (tmp_path / "ran").exists()


def test_other_files_are_refused_by_name(tmp_path):
    incomplete = ORIGINALS["retinexformer"]().state_dict()
    del incomplete["body.1.denoiser.mapping.weight"]
    cases = {
        "no complete network": [incomplete, {"weight": torch.zeros(1)}, torch.zeros(1)],
        "same size": [Compact.Compact(num_feat=4, num_conv=1, upscale=2).state_dict()],
    }
    for message, contents in cases.items():
        for content in contents:
            torch.save(content, tmp_path / "x.pth")
            with pytest.raises(UserError, match=rf"x\.pth .*{message}"):
                load_checkpoint(tmp_path / "x.pth")
