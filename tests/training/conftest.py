import os
import subprocess
import sys
import time

import numpy as np
import pytest
from PIL import Image
from safetensors.torch import load_file

from lliediff.commands import evaluate, train

OWN_MODULE = '''
import os
import signal

import torch
from torch import nn


class Net(nn.Module):
    """Sends itself a signal, or gives NaN, at chosen calls; the environment says which."""

    def __init__(self, width=8, dropout=0.0):
        super().__init__()
        self.layers = nn.Sequential(
            nn.Conv2d(3, width, 3, padding=1), nn.GELU(), nn.Dropout(dropout),
            nn.Conv2d(width, width, 1), nn.Conv2d(width, 3, 1)
        )
        self.calls = {"train": 0, "validation": 0}

    def forward(self, dark):
        phase = "train" if self.training else "validation"
        self.calls[phase] += 1
        here = f"{phase}:{self.calls[phase]}"
        if os.environ.get("SIGNAL_AT") == here and os.environ.get("LOCAL_RANK", "0") == "0":
            os.kill(os.getpid(), getattr(signal, os.environ["SIGNAL"]))
        output = dark + self.layers(dark)
        return output * torch.nan if here in os.environ.get("NAN_AT", "").split() else output
'''


@pytest.fixture(scope="session")
def make_pairs():
    def make(root, count=12, size=(24, 32)):
        for side in "low", "high":
            (root / side).mkdir(parents=True)
        for index in range(count):
            coarse = np.random.default_rng(index).integers(40, 255, (12, 16, 3), dtype=np.uint8)
            bright = np.asarray(Image.fromarray(coarse).resize(size[::-1], Image.Resampling.BICUBIC))
            Image.fromarray(bright).save(root / "high" / f"{index}.png")
            Image.fromarray(bright // 6).save(root / "low" / f"{index}.png")
        return root

    return make


@pytest.fixture(scope="session")
def workspace(tmp_path_factory, make_pairs):
    """A researcher's folder: their own network, its config and their pairs."""
    folder = tmp_path_factory.mktemp("workspace")
    make_pairs(folder / "pairs")
    (folder / "own_network.py").write_text(OWN_MODULE)
    (folder / "conf" / "model").mkdir(parents=True)
    (folder / "conf" / "model" / "own.yaml").write_text("_target_: own_network.Net\nwidth: 8\ndropout: 0.0\n")
    return folder


@pytest.fixture
def own(workspace, monkeypatch):
    """Overrides for a run of a few milliseconds a step, from the researcher's folder."""
    monkeypatch.chdir(workspace)
    return [
        "--config-dir=conf",
        "model=own",
        "data=paired",
        "data.root=pairs",
        "data.crop_size=16",
        "data.batch_size=4",
        "data.validation_fraction=0.3",
        "trainer.max_steps=11",
        "trainer.accelerator=cpu",
        "trainer.precision=32-true",
        "validation.count=3",
        "metrics=[psnr,ssim]",
        "log_every=1",
        "logger=csv",
    ]


@pytest.fixture
def run_train():
    def run(folder, *overrides):
        train.main([*map(str, overrides), f"output_dir={folder}"])
        return folder

    return run


@pytest.fixture
def run_eval():
    def run(folder, *overrides):
        evaluate.main([*map(str, overrides), f"output_dir={folder}"])
        return folder

    return run


@pytest.fixture
def weights_of():
    return lambda folder: load_file(folder / "weights.safetensors")


@pytest.fixture
def background():
    """Starts `python -m ...` and waits for a file to appear. Whatever still runs when the test ends is killed."""
    processes = []

    def start(*arguments, until=None, env=None):
        process = subprocess.Popen(
            [sys.executable, "-m", *map(str, arguments)],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            env={**os.environ, **(env or {})},
        )
        processes.append(process)
        deadline = time.monotonic() + 600
        while until and not until():
            assert process.poll() is None, process.stdout.read()
            assert time.monotonic() < deadline
            time.sleep(0.02)
        return process

    yield start
    for process in processes:
        process.kill()
