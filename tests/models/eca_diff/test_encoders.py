import socket

import pytest
import torch
from diffusers import AutoencoderKL
from safetensors.torch import load_file, save_file

from lliediff import pretrained
from lliediff.errors import UserError
from lliediff.inference.run import run_network
from lliediff.inference.weights import load_weights, save_weights

TENSORS = "diffusion_pytorch_model.safetensors"


def build_vae(widths):
    return AutoencoderKL(
        down_block_types=["DownEncoderBlock2D"] * 4,
        up_block_types=["UpDecoderBlock2D"],
        block_out_channels=widths,
        layers_per_block=2,
    ).eval()


@pytest.fixture(scope="module")
def vae_folder(tmp_path_factory):
    """Stable Diffusion's encoder, with random weights and a stump of a decoder."""
    folder = tmp_path_factory.mktemp("vae")
    vae = build_vae((128, 256, 512, 512))
    vae.save_pretrained(folder)
    return folder, vae


@pytest.mark.slow
@torch.no_grad()
def test_the_latent_is_the_posteriors_mean_and_trained_weights_need_no_vae_file(
    vae_folder, tiny, tmp_path, monkeypatch
):
    folder, vae = vae_folder
    network, images = tiny(encoder="vae", vae_source=str(folder)), torch.rand(1, 3, 16, 24)
    network.load_pretrained()
    expected = vae.encode(images).latent_dist.mean * vae.config.scaling_factor
    torch.testing.assert_close(network.vae(images), expected)

    save_weights(tmp_path / "weights.safetensors", network, {})
    monkeypatch.setattr(pretrained, "find_vae", pytest.fail)
    monkeypatch.setattr(socket, "socket", pytest.fail)
    loaded = load_weights(tmp_path / "weights.safetensors").network
    assert torch.equal(run_network(loaded, images), run_network(network, images))


@pytest.mark.slow
def test_a_vae_that_would_leave_random_weights_is_refused(vae_folder, tiny, tmp_path):
    network = tiny(encoder="vae", vae_source=str(tmp_path))
    build_vae((32, 32, 32, 32)).save_pretrained(tmp_path)
    with pytest.raises(UserError, match="is not Stable Diffusion's"):
        network.load_pretrained()

    (tmp_path / "config.json").write_bytes((vae_folder[0] / "config.json").read_bytes())
    tensors = load_file(vae_folder[0] / TENSORS)
    del tensors["encoder.conv_in.weight"]
    save_file(tensors, tmp_path / TENSORS)
    with pytest.raises(UserError, match=r"lacks .* encoder\.conv_in\.weight"):
        network.load_pretrained()

    (tmp_path / TENSORS).write_bytes(b"half a download")
    with pytest.raises(UserError, match="damaged"):
        network.load_pretrained()
