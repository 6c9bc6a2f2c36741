import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from skimage import data

from lliediff import models
from lliediff.commands.export import main
from lliediff.errors import UserError
from lliediff.inference import export
from lliediff.inference.run import run_network
from lliediff.inference.weights import Weights, save_weights
from lliediff.ops.pixels import to_tensor


def tiny_glma(seed):
    torch.manual_seed(seed)
    network = models.build(
        "glma", channels=16, heads=2, lfm_blocks=(1, 0), hfg_blocks=(0, 1), ffn_expansion=1, states=4, level_input=True
    )
    with torch.no_grad():  # a fresh GLMA is nearly the identity, which any export would match
        for parameter in network.parameters():
            parameter += 0.03 * torch.randn_like(parameter)
        network.down[0].blocks.lfm[0].vssm.coefficients.weight *= 20
    return network.eval()


@pytest.mark.slow
def test_the_export_matches_at_any_size_and_a_wrong_one_is_not_written(tmp_path, monkeypatch):
    network = tiny_glma(0)
    save_weights(tmp_path / "w.safetensors", network, {})
    assert main(["--weights", str(tmp_path / "w.safetensors"), "-o", str(tmp_path / "glma.onnx")]) == 0
    model = onnx.load(tmp_path / "glma.onnx")
    assert {node.domain for node in model.graph.node} == {""} and not model.functions
    assert "Scan" in {node.op_type for node in model.graph.node}
    assert b"lliediff/models" not in model.SerializeToString()
    session = onnxruntime.InferenceSession(tmp_path / "glma.onnx")
    for batch, height, width in (1, 1, 1), (1, 4, 40), (3, 67, 33), (1, 64, 96):
        dark = to_tensor(data.coffee()[100 : 100 + height, :width]) * torch.linspace(0.3, 0.1, batch).view(-1, 1, 1, 1)
        np.testing.assert_allclose(
            session.run(["bright"], {"dark": dark.numpy()})[0], run_network(network, dark), atol=2e-5
        )

    monkeypatch.setattr(export, "_convert", lambda _: model)
    with pytest.raises(UserError, match="nothing written"):
        export.export_onnx(Weights(tiny_glma(1), {}, ""), tmp_path / "wrong.onnx")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["glma.onnx", "w.safetensors"]


@pytest.mark.parametrize(
    ("name", "message"), [("a.onnx", "only GLMA"), ("w.safetensors", "ends in .onnx"), ("old.onnx", "exists")]
)
def test_mistakes_are_named(tmp_path, name, message):
    save_weights(tmp_path / "w.safetensors", models.build("fixed_mean"), {})
    (tmp_path / "old.onnx").touch()
    with pytest.raises(UserError, match=message):
        main(["--weights", str(tmp_path / "w.safetensors"), "-o", str(tmp_path / name)])
