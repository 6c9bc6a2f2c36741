import csv
import os
import signal
import subprocess
import sys
import time

import pytest
import torch
import yaml
from filelock import FileLock

from lliediff.commands import reproduce
from lliediff.errors import UserError

pytestmark = pytest.mark.slow

NETWORK = """
import os, signal, time
from pathlib import Path
from torch import nn

class Net(nn.Conv2d):
    def __init__(self, name, kernel=1, **_):
        super().__init__(3, 3, kernel, padding="same")
        self.name = name

    def forward(self, dark):
        if self.training and Path(f"crash-{self.name}").exists():
            os.kill(os.getpid(), signal.SIGKILL)
        if self.training and Path(f"dawdle-{self.name}").exists():
            with open("training", "a") as steps:
                steps.write(".")
            time.sleep(0.4)
        return super().forward(dark)
"""
TABLE = """
title: Kernels
columns: [psnr, parameters]
compare_to: narrow
rows:
  - {name: narrow, overrides: [model._target_=own_network.Net, model.name=narrow]}
  - {name: wide, overrides: [model._target_=own_network.Net, model.name=wide, +model.kernel=3]}
"""
OUT = "out (1), é"
COMMAND = ["mine.yaml", "--out", OUT, "--wandb", "disabled", "trainer.max_steps=6"]


@pytest.fixture
def project(tmp_path, monkeypatch):
    (tmp_path / "own_network.py").write_text(NETWORK)
    (tmp_path / "mine.yaml").write_text(TABLE)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    return tmp_path


def table(out):
    with (out / "mine.csv").open(encoding="utf-8-sig") as file:
        return {row["Row"]: row for row in csv.DictReader(file)}


def stamps(out):
    return {path: path.stat().st_mtime_ns for path in out.glob("*/*/*.json")}


def wait_for_a_slow_step(project, process):
    while not (project / "training").exists():
        assert process.poll() is None
        time.sleep(0.05)


def test_a_crash_costs_one_row_and_a_second_call_runs_only_that(project, capfd):
    out = project / OUT
    (project / "crash-narrow").touch()
    assert reproduce.main(COMMAND) == 1
    said = capfd.readouterr()
    assert said.out.index("synthetic pairs") < said.out.index("Budget: smoke") < said.out.index("Time:   about")
    assert "narrow: train failed: it was killed" in said.err
    assert "--budget paper" in said.out.splitlines()[-1]
    assert [bool(row["PSNR ↑"]) for row in table(out).values()] == [False, True]
    assert float(table(out)["wide"]["Params (M), as run"]) == pytest.approx(84e-6)
    assert "narrow is incomplete" in (out / "mine.md").read_text("utf-8")

    (project / "crash-narrow").unlink()
    before = stamps(out)
    assert reproduce.main(COMMAND) == 0
    assert "2 to run" in capfd.readouterr().out
    assert before.items() <= stamps(out).items()
    assert "incomplete" not in (out / "mine.md").read_text("utf-8")

    first = table(out)
    assert reproduce.main([*COMMAND, "optimizer.lr=0.1"]) == 0
    assert all(table(out)[name]["PSNR ↑"] != row["PSNR ↑"] for name, row in first.items())
    before = stamps(out)
    assert reproduce.main(COMMAND) == 0
    assert (table(out), stamps(out)) == (first, before)


@pytest.mark.parametrize(("send", "number"), [(os.kill, signal.SIGTERM), (os.killpg, signal.SIGINT)])
def test_a_stopped_run_goes_on_from_its_step(project, send, number):
    (project / "mine.yaml").write_text(TABLE.replace(", parameters", "").rpartition("  - ")[0])
    (project / "dawdle-narrow").touch()
    process = subprocess.Popen([sys.executable, "-m", "lliediff", "reproduce", *COMMAND], start_new_session=True)
    wait_for_a_slow_step(project, process)
    send(process.pid, number)
    assert process.wait(120) == 128 + number
    (checkpoint,) = (project / OUT).glob("train/*/checkpoints/last.ckpt")
    stopped_at = torch.load(checkpoint, weights_only=True)["global_step"]
    assert 0 < stopped_at < 6

    (project / "training").unlink()
    assert reproduce.main(COMMAND) == 0
    assert (project / "training").read_text() == "." * (6 - stopped_at)
    assert table(project / OUT)["narrow"]["PSNR ↑"]


def test_the_table_fills_while_later_rows_train(project):
    (project / "dawdle-wide").touch()
    with subprocess.Popen([sys.executable, "-m", "lliediff", "reproduce", *COMMAND]) as process:
        wait_for_a_slow_step(project, process)
        rows = table(project / OUT)
        process.terminate()
    assert [bool(row["PSNR ↑"]) for row in rows.values()] == [True, False]


def test_two_calls_never_share_a_folder(project):
    (project / OUT).mkdir()
    with FileLock(project / OUT / ".lock"), pytest.raises(UserError, match="another `lliediff reproduce` is running"):
        reproduce.main(COMMAND)


def test_seeds_and_devices_reach_every_training(project):
    (project / "mine.yaml").write_text(TABLE.replace(", parameters", "").rpartition("  - ")[0])
    assert reproduce.main(COMMAND) == 0
    assert reproduce.main([*COMMAND, "--seeds", "0,7", "--devices", "2"]) == 0
    configs = [yaml.safe_load(path.read_bytes()) for path in sorted((project / OUT).glob("train/*/config.yaml"))]
    assert [(config["seed"], config["trainer"]["devices"]) for config in configs] == [(0, 1), (7, 2)]
    assert float(table(project / OUT)["narrow"]["PSNR ↑, SD over seeds"]) > 0
