import os
import pty
import signal
import subprocess
import sys
import time
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
from PIL import Image, ImageCms
from skimage import data

from lliediff import models
from lliediff.commands.enhance import main
from lliediff.errors import UserError
from lliediff.inference.weights import save_weights
from lliediff.media.photos import read_rgb

DARK = data.coffee()[::8, ::8] // 8


@pytest.fixture(autouse=True)
def _work_in_a_fresh_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_weights(Path("w.safetensors"), models.build("fixed_mean"), {})
    Path("in/é b").mkdir(parents=True)


def enhance(*arguments):
    return main(["--weights", "w.safetensors", *arguments])


def listing(folder):
    return sorted(str(path.relative_to(folder)) for path in Path(folder).rglob("*") if path.is_file())


def test_a_folder_as_people_have_it(capsys):
    icc = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    exif = Image.Exif()
    exif.update({271: "Maker", 274: 6})
    alpha = np.broadcast_to(np.arange(75, dtype=np.uint8), (50, 75))
    Image.fromarray(DARK).save("in/a.JPG", exif=exif, icc_profile=icc)
    Image.fromarray(np.dstack([DARK, alpha])).save("in/a.png")
    Image.fromarray(DARK[..., 0]).save("in/é b/grey [bold].bmp")
    cv2.imwrite("in/deep.png", DARK * np.uint16(40))
    Path("in/broken.jpg").write_bytes(Path("in/a.JPG").read_bytes()[:-200])
    Path("in/broken.mp4").write_text("no video")
    Path("in/notes.txt").touch()
    with av.open("in/clip.mp4", "w") as file:
        stream = file.add_stream("libx264", rate=25, width=74, height=50)
        for frame in [av.VideoFrame.from_ndarray(DARK[:, :74].copy(), "rgb24") for _ in range(3)] + [None]:
            file.mux(stream.encode(frame))

    assert enhance("in", "-o", "out") == 1
    printed = capsys.readouterr()
    assert "broken.jpg" in printed.err and "broken.mp4" in printed.err and "5 enhanced" in printed.out
    assert listing("out") == ["a.JPG", "a.png", "clip.mp4", "deep.png", "é b/grey [bold].bmp"]
    with Image.open("out/a.JPG") as image:
        assert (image.size, image.info["icc_profile"], dict(image.getexif())) == ((50, 75), icc, {271: "Maker", 274: 1})
        assert np.mean(image.convert("L")) > 100
    assert np.array_equal(cv2.imread("out/a.png", cv2.IMREAD_UNCHANGED)[..., 3], alpha)
    assert cv2.imread("out/deep.png", cv2.IMREAD_UNCHANGED).dtype == np.uint16
    with av.open("out/clip.mp4") as file:
        assert [frame.to_ndarray(format="rgb24").mean() > 100 for frame in file.decode()] == [True] * 3

    assert enhance("in/a.JPG", "-o", "plain.png", "--strip-metadata", "--compare", "--brightness", "0.3") == 0
    with Image.open("plain.png") as image:
        assert (image.format, image.size, image.info["icc_profile"], dict(image.getexif())) == (
            "PNG",
            (50, 75),
            icc,
            {},
        )
        assert np.mean(image.convert("L")) / 255 == pytest.approx(0.3, abs=0.005)
    assert np.array_equal(read_rgb("plain.compare.png"), np.hstack([read_rgb("in/a.JPG"), read_rgb("plain.png")]))


def test_nothing_is_replaced_unasked(capsys):
    for name in "ab":
        Image.fromarray(DARK).save(f"in/{name}.png")
    Path("out").mkdir()
    Path("out/a.png").write_text("mine")
    assert enhance("in", "-o", "out", "--compare") == 0
    assert enhance("in", "-o", "out") == 0 and "2 already there" in capsys.readouterr().out
    with pytest.raises(UserError, match="--overwrite"):
        enhance("in/a.png", "-o", "out/a.png")
    assert Path("out/a.png").read_text() == "mine"
    assert enhance("in", "-o", "out", "--overwrite") == 0
    assert np.array_equal(read_rgb("out/a.png"), read_rgb("out/b.png"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--weights", "in/a.png"], "not a weights file"),
        (["--weights", "nothing.safetensors"], "no weights file"),
        (["--device", "abacus"], "abacus"),
        (["--device", "cuda:99"], "cuda:99"),
        (["--smoothing", "-1"], "seconds"),
    ],
)
def test_mistakes_get_one_line_before_any_work(arguments, message):
    Image.fromarray(DARK).save("in/a.png")
    with pytest.raises(UserError, match=message) as caught:
        enhance("in", "-o", "out", *arguments)
    assert "\n" not in str(caught.value) and not Path("out").exists()


@pytest.mark.parametrize("stop", [signal.SIGTERM, pytest.param(signal.SIGKILL, marks=pytest.mark.slow)])
def test_an_interrupted_batch_continues(stop):
    Image.fromarray(data.coffee() // 8).save("photo.png")
    names = [f"{index:02}.png" for index in range(40)]
    for name in names:
        os.link("photo.png", f"in/{name}")
    terminal, its_end = pty.openpty()  # so that the progress bar is drawn
    command = [sys.executable, "-m", "lliediff", "enhance", "in", "-o", "out", "--weights", "w.safetensors"]
    with subprocess.Popen(command, stderr=its_end, env={**os.environ, "TERM": "xterm"}) as process:
        while not Path("out/02.png").exists() and process.poll() is None:
            time.sleep(0.005)
        process.send_signal(stop)
    assert process.returncode in (-stop, 128 + stop) and b"%" in os.read(terminal, 4096)
    done = {name: Path("out", name).stat().st_mtime_ns for name in listing("out") if not name.startswith(".")}
    assert 3 <= len(done) < 40 and (stop == signal.SIGKILL or len(done) == len(listing("out")))
    assert enhance("in", "-o", "out") == 0 and listing("out") == names
    assert len({Path("out", name).read_bytes() for name in names}) == 1
    assert all(Path("out", name).stat().st_mtime_ns == written for name, written in done.items())
