import json

import pytest
from PIL import Image
from skimage import data

from lliediff import models
from lliediff.commands import audit
from lliediff.data.audit import fingerprint_files, photos_under
from lliediff.errors import UserError
from lliediff.inference.weights import save_weights

LEAKED = {"1", "22", "23", "55", "79", "111", "146", "493", "547", "665", "669", "748", "778", "780"}


def save(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path)


@pytest.fixture
def run(capsys):
    def run(train, test):
        assert audit.main([str(train), str(test), "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    return run


@pytest.fixture
def folders(tmp_path):
    save(tmp_path / "train/cat.png", data.chelsea())
    save(tmp_path / "train/more/cup.bmp", data.coffee())
    save(tmp_path / "test/copy.TIF", data.chelsea())
    save(tmp_path / "test/a/x.jpg", data.coffee())
    save(tmp_path / "test/b/x.jpg", data.rocket())
    return tmp_path / "train", tmp_path / "test"


def test_finds_are_named_with_their_training_image(folders, run, cli):
    result = run(*folders)
    assert (result["identical"], result["same_scene"]) == (["copy"], ["a/x.jpg"])
    assert result["matches"] == {"copy": "cat.png", "a/x.jpg": "more/cup.bmp"}
    assert "2 of 3 test images" in cli("audit", *folders).stdout


def test_a_weights_file_stands_in_for_its_training_folder(folders, run, tmp_path):
    train, test = folders
    weights, network = tmp_path / "run/weights.safetensors", models.build("fixed_mean")
    save_weights(weights, network, {"fingerprints": fingerprint_files(photos_under(train))})
    assert run(weights, test) == run(weights.parent, test) == run(train, test) | {"matches": {}}
    save_weights(weights, network, {})
    with pytest.raises(UserError, match="doesn't record its training images"):
        run(weights, test)


def test_nothing_is_called_clean_without_being_read(folders, run, tmp_path):
    train, test = folders
    (tmp_path / "empty").mkdir()
    with pytest.raises(UserError, match="empty holds no photos"):
        run(tmp_path / "empty", test)
    (train / "broken.png").write_bytes(b"\x89PNG")
    with pytest.raises(UserError, match=r"broken\.png"):
        run(train, test)


@pytest.mark.slow
def test_fourteen_of_lols_test_scenes_stand_in_training(real_data, run, tmp_path):
    lol, weights = real_data / "lol_v1", tmp_path / "w.safetensors"
    save_weights(weights, models.build("fixed_mean"), {"fingerprints": fingerprint_files(photos_under(lol / "our485"))})
    for train, test in ((lol / "our485/high", "eval15/high"), (weights, "eval15"), (weights, "eval15/low")):
        result = run(train, lol / test)
        assert (result["identical"], set(result["same_scene"])) == ([], LEAKED)
    for unrelated in ("unpaired", "iqa/calibration"):
        result = run(weights, real_data / unrelated)
        assert result["identical"] == result["same_scene"] == []
