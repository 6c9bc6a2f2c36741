import hashlib
import io
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
from PIL import Image

from lliediff.commands.fetch import main
from lliediff.data import fetch
from lliediff.data.layouts import find_dataset
from lliediff.errors import UserError

NAMES = [
    f"{split}/{side}/{n}.png" for split, n in (("our485", 2), ("our485", 5), ("eval15", 1)) for side in ("low", "high")
]


def pixels(seed, width=6):
    return np.random.default_rng(seed).integers(0, 256, (4, width, 3), np.uint8)


def png(array):
    Image.fromarray(array).save(stream := io.BytesIO(), "PNG")
    return stream.getvalue()


def archive(changes=None, top="lol_dataset/"):
    files = {name: png(pixels(seed)) for seed, name in enumerate(NAMES)} | (changes or {})
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as zipped:
        for name, content in files.items():
            if content is not None:
                zipped.writestr(zipfile.ZipInfo(top + name), content)
        zipped.writestr(zipfile.ZipInfo("__MACOSX/lol_dataset/our485/low/._2.png"), b"resource fork")
    return stream.getvalue()


@pytest.fixture
def server(monkeypatch):
    """Stands in for the default address, and a three-pair set for LOL-v1."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            http.requests += 1
            moved = self.path == "/lol.zip"
            self.send_response(302 if moved else http.status)
            self.send_header("Location", "/store")
            self.send_header("Content-Length", str(0 if moved else len(http.body) + http.withheld))
            self.end_headers()
            self.wfile.write(b"" if moved else http.body)

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as http:
        http.body, http.status, http.withheld, http.requests = archive(), 200, 0, 0
        digest = hashlib.sha256(hashlib.sha256(pixels(4).tobytes() + pixels(5).tobytes()).digest()).hexdigest()
        monkeypatch.setattr(fetch, "LOL_V1", fetch.Contents(2, 1, 4, 6, digest))
        monkeypatch.setattr(fetch, "LOL_V1_URL", f"http://127.0.0.1:{http.server_port}/lol.zip")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=http.serve_forever, args=(0.01,), daemon=True).start()
        yield http
        http.shutdown()


def files_under(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())


def test_it_downloads_once_and_leaves_only_the_photos(server, tmp_path, capsys):
    arguments = ["-o", str(tmp_path / "lol"), "--sha256", hashlib.sha256(server.body).hexdigest().upper()]
    assert main(arguments) == 0
    assert files_under(tmp_path) == sorted(f"lol/{name}" for name in NAMES)
    server.requests = 0
    assert main(arguments) == 0
    assert server.requests == 0
    assert "already" in capsys.readouterr().out


@pytest.mark.parametrize("top", ["", "LOLdataset/", "LOLdataset\\"])
def test_a_zip_on_disk_is_unpacked_and_kept(server, tmp_path, top):
    (zipped := tmp_path / "mine.zip").write_bytes(archive(top=top))
    (tmp_path / "lol").mkdir()
    assert main(["--zip", str(zipped), "-o", str(tmp_path / "lol")]) == 0
    assert files_under(tmp_path) == sorted([*(f"lol/{name}" for name in NAMES), "mine.zip"])
    assert server.requests == 0


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"status": 404}, "could not download .*404"),
        ({"withheld": 10}, "broke off"),
        ({"withheld": fetch.MAX_BYTES}, "larger than"),
        ({"body": b"<html>Sign in</html>"}, "not a zip"),
        ({"body": archive().replace(b"IDAT", b"IDAX", 1)}, "damaged"),
        ({"body": archive({"our485/low/2.png": None})}, "no photo for the reference 2.png"),
        ({"body": archive({"our485/low/2.png": None, "our485/high/2.png": None})}, "1 training and 1 test pairs"),
        ({"body": archive({"our485/low/2.png": b"text"})}, "can't read lol_dataset/our485/low/2.png"),
        ({"body": archive({"our485/low/2.png": png(pixels(0, width=5))})}, "5×4 pixels, not 6×4"),
        ({"body": archive({"eval15/high/1.png": png(pixels(9))})}, "test pairs differ"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_download_leaves_nothing(server, tmp_path, fault, message):
    vars(server).update(fault)
    with pytest.raises(UserError, match=message):
        main(["-o", str(tmp_path / "lol")])
    assert list(tmp_path.iterdir()) == []


def test_a_wrong_hash_is_refused(server, tmp_path):
    with pytest.raises(UserError, match="has the SHA-256"):
        main(["-o", str(tmp_path / "lol"), "--sha256", "0" * 64])


def test_a_folder_in_use_is_left_alone(server, tmp_path):
    (tmp_path / "thesis.tex").write_text("mine")
    with pytest.raises(UserError, match="neither empty nor LOL-v1"):
        main(["-o", str(tmp_path)])
    assert (files_under(tmp_path), server.requests) == (["thesis.tex"], 0)


def test_the_recorded_digest_is_that_of_the_official_test_pairs(real_data):
    test = find_dataset("lol_v1", real_data / "lol_v1").test
    assert fetch.pixel_digest(test, fetch.LOL_V1.height, fetch.LOL_V1.width) == fetch.LOL_V1.test_digest
