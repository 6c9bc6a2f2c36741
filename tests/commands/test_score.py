import json

import numpy as np
import pytest
from skimage.metrics import peak_signal_noise_ratio

from lliediff import pretrained
from lliediff.commands.score import METRIC_HELP, main
from lliediff.errors import UserError
from lliediff.media.photos import write_rgb
from lliediff.metrics.catalog import METRICS

PIXELS = np.random.default_rng(0).integers(0, 256, (3, 24, 32, 3), np.uint8)


@pytest.fixture
def folders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for index, pixels in enumerate(PIXELS):
        write_rgb(tmp_path / f"out/{index}.PNG", pixels // 2)
        write_rgb(tmp_path / f"dark/low{index}.bmp", pixels // 9)
        write_rgb(tmp_path / f"ref/normal{index}.png", pixels.astype(np.uint16) * 257)
    (tmp_path / "out/.DS_Store").write_text("stray")
    return tmp_path


def test_scores_in_a_real_process_without_torch(folders, cli):
    arguments = ["score", "out", "--reference", "ref", "--metrics", "PSNR, ssim", "--json"]
    process = cli(*arguments, env={"PYTHONPROFILEIMPORTTIME": "1"})
    results = json.loads(process.stdout)
    expected = [peak_signal_noise_ratio(pixels, pixels // 2) for pixels in PIXELS]
    assert [results["images"][stem]["psnr"] for stem in "012"] == pytest.approx(expected)
    assert results["mean"]["psnr"] == pytest.approx(np.mean(expected))
    assert "cv2" in process.stderr
    assert " torch" not in process.stderr


def test_run_folder_takes_the_inputs_stems_and_spares_other_runs(folders, capsys):
    arguments = ["out", "--reference", "ref", "--input", "dark", "--metrics", "psnr", "-o", "run", "--per-image"]
    assert main(arguments) == main(arguments) == 0
    assert "low2" in capsys.readouterr().out
    sources = json.loads((folders / "run/metrics.json").read_text())["sources"]
    assert sources["low1"]["reference"].endswith("ref/normal1.png")
    (folders / "run/metrics.json").write_text('{"images": {}}')
    with pytest.raises(UserError, match="another run's results"):
        main(arguments)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: path.write_bytes(path.read_bytes()[:200]), r"can't read .*1\.PNG"),
        (lambda path: write_rgb(path, PIXELS[0, :20]), r"1\.PNG is 32×20 pixels, but its reference is 32×24"),
        (lambda path: path.unlink(), r"normal1\.png"),
    ],
)
def test_a_bad_output_is_named_and_never_skipped(folders, spoil, message):
    spoil(folders / "out/1.PNG")
    with pytest.raises(UserError, match=message):
        main(["out", "--reference", "ref", "--metrics", "psnr"])


def test_a_word_that_a_method_adds_to_names_is_dropped(folders, capsys):
    for index, pixels in enumerate(PIXELS):
        write_rgb(folders / f"theirs/{index}_fake_B.png", pixels // 2)
    main(["theirs", "--reference", "out", "--metrics", "psnr", "--json"])
    assert json.loads(capsys.readouterr().out)["images"] == {stem: {"psnr": 100} for stem in "012"}


def test_nothing_to_score_is_an_error(folders, monkeypatch):
    monkeypatch.delenv("LLIEDIFF_MODELS", raising=False)
    monkeypatch.setattr(pretrained, "user_cache_path", lambda name: folders)
    with pytest.raises(UserError, match=r"no metric could run.*niqe"):
        main(["out"])
    with pytest.raises(UserError, match="holds no photos"):
        main(["."])


def test_help_names_every_metric():
    assert all(name in METRIC_HELP for name in METRICS)


@pytest.mark.parametrize(
    ("folder", "expected"),
    [
        ("lol_v1/eval15/low", [7.7733, 0.1952, 18.7836, 0.4922]),
        ("published_outputs/cle_diffusion", [25.5099, 0.8270, 25.4891, 0.8266]),
    ],
)
def test_known_values(real_data, capsys, folder, expected):
    options = ["--metrics", "psnr,ssim,psnr_gt_mean,ssim_gt_mean", "--json"]
    main([str(real_data / folder), "--reference", str(real_data / "lol_v1/eval15/high"), *options])
    assert list(json.loads(capsys.readouterr().out)["mean"].values()) == pytest.approx(expected, abs=5e-5)
