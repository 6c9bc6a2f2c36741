"""A stopped run, resumed, ends exactly as an unbroken one."""

import csv
import json
import signal

import pytest
import torch

from lliediff.errors import UserError

RECIPE = [
    "model.dropout=0.2",
    "optimizer.ema_decay=0.9",
    "optimizer.lr=0.01",
    "data.zoom_out=0.5",
    "data.synthetic=0.3",
]


def curves(folder):
    with (folder / "curves.csv").open() as file:
        return [{**row, "images_per_second": None} for row in csv.DictReader(file)]


@pytest.fixture
def assert_same_run(weights_of):
    def check(first, second):
        torch.testing.assert_close(weights_of(first), weights_of(second), rtol=0, atol=0)
        last = [torch.load(folder / "checkpoints/last.ckpt", weights_only=True) for folder in (first, second)]
        for part in "state_dict", "current_model_state", "global_step":
            torch.testing.assert_close(last[0][part], last[1][part], rtol=0, atol=0)
        assert curves(first) == curves(second)

    return check


@pytest.mark.parametrize(
    ("name", "place", "more"),
    [
        ("SIGTERM", "train:2", []),
        ("SIGINT", "train:6", ["optimizer.name=muon"]),
        ("SIGTERM", "train:4", []),  # a step that is followed by a validation
        ("SIGTERM", "train:3", []),
        ("SIGINT", "validation:5", []),
        ("SIGTERM", "train:11", []),  # the last step
        ("SIGTERM", "train:11", ["data.validation_fraction=0"]),
        ("SIGTERM", "train:5", ["trainer.accumulate_grad_batches=2"]),  # half-way through a step
        ("SIGTERM", "train:8", ["trainer.accumulate_grad_batches=2"]),
    ],
)
def test_signal(name, place, more, own, run_train, assert_same_run, tmp_path, monkeypatch, capsys):
    unbroken = run_train(tmp_path / "unbroken", *own, *RECIPE, *more)
    with monkeypatch.context() as patch, pytest.raises(SystemExit) as stop:
        patch.setenv("SIGNAL", name)
        patch.setenv("SIGNAL_AT", place)
        run_train(tmp_path / "stopped", *own, *RECIPE, *more)
    assert stop.value.code == 128 + getattr(signal, name)
    assert f"lliediff train output_dir={tmp_path / 'stopped'} resume=true" in capsys.readouterr().err
    assert not (tmp_path / "stopped/metrics.json").exists()
    assert_same_run(run_train(tmp_path / "stopped", "resume=true"), unbroken)


@pytest.mark.parametrize("place", ["train:7", pytest.param("validation:5", marks=pytest.mark.slow)])
def test_kill(place, own, cli, run_train, assert_same_run, tmp_path):
    overrides = [*own, *RECIPE, "checkpoint_seconds=0"]
    killed = cli(
        "train", *overrides, f"output_dir={tmp_path}/killed", env={"SIGNAL": "SIGKILL", "SIGNAL_AT": place}, check=False
    )
    assert killed.returncode == -signal.SIGKILL
    assert torch.load(tmp_path / "killed/checkpoints/last.ckpt", weights_only=True)["global_step"] in (6, 7)
    assert_same_run(run_train(tmp_path / "killed", "resume=true"), run_train(tmp_path / "unbroken", *overrides))


@pytest.mark.slow
@pytest.mark.parametrize("model", ["glma", "eca_diff"])
def test_the_papers_networks(model, background, run_train, assert_same_run, tmp_path):
    overrides = [f"model={model}", "budget=smoke", "trainer.max_steps=30", "optimizer.ema_decay=0.9", "logger=csv"]
    overrides += ["trainer.accelerator=cpu", "checkpoint_seconds=0"]
    folder = tmp_path / "killed"
    process = background(
        "lliediff", "train", *overrides, f"output_dir={folder}", until=(folder / "checkpoints/last.ckpt").exists
    )
    process.kill()
    process.wait()
    assert not (folder / "metrics.json").exists()
    assert_same_run(run_train(folder, "resume=true"), run_train(tmp_path / "unbroken", *overrides))


@pytest.fixture
def stopped(own, run_train, tmp_path, monkeypatch):
    def stop(*overrides):
        with monkeypatch.context() as patch, pytest.raises(SystemExit):
            patch.setenv("SIGNAL", "SIGTERM")
            patch.setenv("SIGNAL_AT", "train:2")
            run_train(tmp_path / "run", *own, *overrides)
        return tmp_path / "run"

    return stop


def test_the_first_command_resumes_too_but_not_with_another_recipe(stopped, own, run_train):
    folder = stopped()
    with pytest.raises(UserError, match=r"optimizer.lr \(0.0005 → 0.1\)"):
        run_train(folder, *own, "optimizer.lr=0.1", "resume=true")
    run_train(folder, *own, "resume=true", "log_every=5")
    assert json.loads((folder / "metrics.json").read_text())["training"]["steps"] == 11


def test_changed_images_are_refused(stopped, make_pairs, run_train, tmp_path):
    root = make_pairs(tmp_path / "pairs")
    folder = stopped(f"data.root={root}")
    for side in "low", "high":
        (root / side / "3.png").unlink()
    with pytest.raises(UserError, match="images have changed"):
        run_train(folder, "resume=true")


def test_a_damaged_or_newer_checkpoint_is_named(stopped, run_train):
    path = stopped() / "checkpoints/last.ckpt"
    torch.save(torch.load(path, weights_only=True) | {"format_version": 2}, path)
    with pytest.raises(UserError, match="upgrade lliediff"):
        run_train(path.parent.parent, "resume=true")
    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(UserError, match=r"last\.ckpt is damaged"):
        run_train(path.parent.parent, "resume=true")


def test_a_new_run_never_overwrites_an_old_one(own, run_train, tmp_path):
    folder = run_train(tmp_path / "run", *own)
    before = {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    with pytest.raises(UserError, match="already holds a run"):
        run_train(folder, *own, "seed=1")
    run_train(folder, "resume=true")
    assert before == {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_nothing_to_resume(run_train, tmp_path):
    with pytest.raises(UserError, match="no run to resume"):
        run_train(tmp_path / "mistyped", "resume=true")
