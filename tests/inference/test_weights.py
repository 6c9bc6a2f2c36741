import json

import pytest
import torch
from safetensors.torch import load_file, save_file

from lliediff.errors import UserError
from lliediff.inference.run import run_network
from lliediff.inference.weights import BUNDLED, load_weights, resolve_weights, save_weights
from lliediff.models import build

CONFIG = {"channels": 8, "heads": 2, "lfm_blocks": [1], "hfg_blocks": [1]}


@pytest.fixture
def saved(tmp_path):
    network = build("glma", **CONFIG)
    save_weights(tmp_path / "weights.safetensors", network, {"steps": 3})
    return network, tmp_path / "weights.safetensors"


def rewrite(path, tensors=None, **header):
    header = {"format_version": 1, "network": "glma", "config": CONFIG, "training": {}} | header
    save_file(
        tensors or {key: value.clone() for key, value in load_file(path).items()},
        path,
        {"lliediff": json.dumps(header)},
    )


def test_round_trip(saved):
    network, path = saved
    weights = load_weights(resolve_weights(path.parent))
    assert (weights.network.config, weights.training) == (network.config, {"steps": 3})
    assert not weights.network.training
    path.with_name("plain").touch()
    assert path.stat().st_mode == path.with_name("plain").stat().st_mode
    torch.testing.assert_close(weights.network.state_dict(), network.state_dict(), rtol=0, atol=0)


def test_half_precision_loads_as_float32(saved):
    network, path = saved
    save_weights(path, network, {}, half=True)
    assert {value.dtype for value in load_file(path).values()} == {torch.float16}
    torch.testing.assert_close(load_weights(path).network.state_dict(), network.state_dict(), rtol=1e-3, atol=1e-7)


@pytest.mark.parametrize(
    ("header", "message"),
    [
        ({"format_version": 2}, "upgrade lliediff"),
        ({"network": "os.system"}, "unknown network"),
        ({"config": CONFIG | {"_target_": "os.system"}}, "no setting _target_"),
        ({"config": CONFIG | {"channels": 16}}, "doesn't fit GLMA"),
        ({"config": 7}, "no network that can be built"),
    ],
)
def test_a_wrong_header_gets_one_line(header, message, saved):
    rewrite(saved[1], **header)
    with pytest.raises(UserError, match=message) as error:
        load_weights(saved[1])
    assert "\n" not in str(error.value)


def test_loading_is_strict(saved):
    network, path = saved
    tensors = {key: value.contiguous() for key, value in network.state_dict().items()}
    rewrite(path, {key: value for key, value in tensors.items() if key != "head.bias"})
    with pytest.raises(UserError, match=r"head\.bias"):
        load_weights(path)
    rewrite(path, tensors | {"head.bias": torch.full((3,), torch.nan)})
    with pytest.raises(UserError, match="not finite"):
        load_weights(path)


@pytest.mark.parametrize("kept", [0, 5, 500, -1])
def test_a_truncated_file_is_named(kept, saved):
    path = saved[1]
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(UserError, match=r"weights\.safetensors is damaged"):
        load_weights(path)


def test_the_bundled_weights_open_and_brighten():
    files = sorted(BUNDLED.glob("*.safetensors"))
    assert resolve_weights(None) in files
    assert sum(path.stat().st_size for path in files) <= 15e6
    dark = torch.linspace(0.02, 0.1, 40).expand(1, 3, 33, 40)
    for path in files:
        bright = run_network(load_weights(resolve_weights(path.stem)).network, dark)
        assert bright.shape == dark.shape and bright.mean() > 3 * dark.mean()
