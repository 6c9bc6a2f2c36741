import dataclasses
import hashlib

import numpy as np
import pytest
import torch

from lliediff import pretrained
from lliediff.metrics.catalog import METRICS, MetricSet
from lliediff.metrics.folders import score_folder

pytestmark = pytest.mark.slow


@pytest.mark.filterwarnings("ignore::UserWarning")  # lpips calls torchvision in a deprecated way
@pytest.mark.parametrize(("trunk", "constant"), [("alex", "ALEXNET"), ("vgg", "VGG16")])
def test_matches_the_lpips_package_on_a_random_trunk(trunk, constant, tmp_path, monkeypatch):
    """Goes through the real loading code, with a file laid out like the published one."""
    import lpips
    import torchvision
    from safetensors.torch import save_file

    torch.manual_seed(0)
    with torch.device("meta"):
        network = torchvision.models.alexnet() if trunk == "alex" else torchvision.models.vgg16()
    for layer in network.features.to_empty(device="cpu"):
        if isinstance(layer, torch.nn.Conv2d):
            torch.nn.init.kaiming_normal_(layer.weight)
            torch.nn.init.normal_(layer.bias, std=0.1)
    state = network.state_dict()
    model = getattr(pretrained, constant)
    path = tmp_path / model.name
    path.parent.mkdir(exist_ok=True)
    if trunk == "alex":
        torch.save({k: torch.zeros(1).expand(v.shape) if v.is_meta else v for k, v in state.items()}, path)
    else:
        save_file({key: value for key, value in state.items() if not value.is_meta}, path)
    digest = hashlib.sha256(path.read_bytes()).hexdigest()
    monkeypatch.setattr(pretrained, constant, dataclasses.replace(model, sha256=digest))
    monkeypatch.setenv("LLIEDIFF_MODELS", str(tmp_path))
    monkeypatch.setattr(torchvision.models, "alexnet" if trunk == "alex" else "vgg16", lambda **_: network)
    oracle = lpips.LPIPS(net=trunk, pnet_rand=True, verbose=False)

    name, state_before = f"lpips_{trunk}", torch.get_rng_state()
    metrics = MetricSet([name], paired=True)
    assert torch.equal(torch.get_rng_state(), state_before)
    for size in [(METRICS[name].smallest_side,) * 2, (45, 70)]:
        a, b = np.random.default_rng(0).integers(0, 256, (2, *size, 3), np.uint8)
        expected = oracle(lpips.im2tensor(a), lpips.im2tensor(b)).item()
        with torch.inference_mode(), torch.autocast("cpu", torch.bfloat16):
            assert metrics.score("x", a, b)[name] == pytest.approx(expected, rel=1e-4)
    assert metrics.score("same", a, a)[name] == pytest.approx(0, abs=1e-9)
    assert metrics.score("tiny", a[:15], b[:15])[name] is None


def test_known_lpips_vgg(real_data):
    try:
        pretrained.find_model(pretrained.VGG16, download=False)
    except pretrained.NotDownloadedError:
        pytest.skip("VGG-16 has not been downloaded")
    outputs, references = real_data / "published_outputs/cle_diffusion", real_data / "lol_v1/eval15/high"
    assert score_folder(outputs, references, ["lpips_vgg"])["mean"]["lpips_vgg"] == pytest.approx(0.2858, abs=0.001)
