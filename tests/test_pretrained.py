import dataclasses
import hashlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from lliediff import pretrained
from lliediff.errors import UserError
from lliediff.pretrained import ModelFile, NotDownloadedError, find_model, find_vae

CONTENT = b"model" * 1000


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.delenv("LLIEDIFF_MODELS", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(pretrained, "user_cache_path", lambda name: tmp_path / "cache")
    return tmp_path / "cache"


@pytest.fixture
def served():
    """Yields a function from a path on a local server to a ModelFile, and the paths that were asked for."""
    requests, finished = [], threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            if self.path == "/silent":
                finished.wait()
                return
            self.send_response(404 if self.path == "/absent" else 200)
            self.send_header("Content-Length", str(len(CONTENT)))
            self.end_headers()
            self.wfile.write({"/good": CONTENT, "/short": CONTENT[:10]}.get(self.path, CONTENT[::-1]))

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        address, digest = f"http://127.0.0.1:{server.server_port}", hashlib.sha256(CONTENT).hexdigest()
        yield (lambda path: ModelFile("The model", "model.bin", address + path, digest)), requests
        finished.set()
        server.shutdown()


def test_downloads_once(served):
    model, requests = served
    assert find_model(model("/good")).read_bytes() == CONTENT
    assert find_model(model("/good")) == find_model(model("/good"), download=False)
    assert requests == ["/good"]


@pytest.mark.parametrize("path", ["/absent", "/short", "/wrong", "/silent"])
def test_failed_download_is_tried_once_explained_and_leaves_nothing(served, cache, monkeypatch, path):
    model, requests = served
    monkeypatch.setattr(pretrained, "TIMEOUT_SECONDS", 0.3 if path == "/silent" else 30)
    with pytest.raises(UserError, match=r"The model.*DIR/model\.bin.*LLIEDIFF_MODELS"):
        find_model(model(path))
    assert len(requests) <= 1
    assert not [file for file in cache.rglob("*") if file.is_file()]


def test_no_request_unless_allowed(served):
    model, requests = served
    with pytest.raises(NotDownloadedError):
        find_model(model("/good"), download=False)
    assert requests == []


def test_supplied_file_comes_first_and_is_verified(served, tmp_path, monkeypatch):
    model, requests = served
    monkeypatch.setenv("LLIEDIFF_MODELS", str(tmp_path))
    (tmp_path / "model.bin").write_bytes(CONTENT)
    assert find_model(model("/good")) == tmp_path / "model.bin"
    with pytest.raises(UserError, match=r"model\.bin is not The model"):
        find_model(dataclasses.replace(model("/good"), sha256="00"))
    assert requests == []


def test_vae_by_folder_and_by_name(tmp_path, monkeypatch):
    folder = tmp_path / "my-vae"
    folder.mkdir()
    (folder / "config.json").touch()
    with pytest.raises(UserError, match=r"has no diffusion_pytorch_model\.safetensors"):
        find_vae(str(folder))
    (folder / "diffusion_pytorch_model.safetensors").touch()
    monkeypatch.setenv("LLIEDIFF_MODELS", str(tmp_path))
    assert find_vae(str(folder)) == find_vae("someone/my-vae") == folder
    folder.rename(tmp_path / "sd-vae-ft-mse")
    with pytest.raises(UserError, match="is not Stable Diffusion's VAE"):
        find_vae("stabilityai/sd-vae-ft-mse")


@pytest.mark.parametrize("name", ["someone/absent-vae", "/no/such/folder"])
def test_unavailable_vae_says_how_to_supply_it(name, monkeypatch):
    def unreachable(*arguments):
        raise RuntimeError("no connection")

    monkeypatch.setattr("huggingface_hub.hf_hub_download", unreachable)
    with pytest.raises(UserError, match=f"{name}.*LLIEDIFF_MODELS"):
        find_vae(name)
