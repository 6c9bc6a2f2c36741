"""Real processes on gloo: local ranks, torchrun and submitit."""

import json
import os
import signal
import socket

import pytest
import torch

pytestmark = pytest.mark.slow


def results(folder):
    return json.loads((folder / "metrics.json").read_text())


@pytest.fixture
def assert_same_result(weights_of):
    def check(first, second):
        torch.testing.assert_close(weights_of(first), weights_of(second), rtol=0, atol=1e-5)
        assert results(first)["validation"] == pytest.approx(results(second)["validation"], abs=1e-3)

    return check


def test_a_sweep_over_both_methods_on_two_ranks_matches_one_process(cli, run_train, assert_same_result, tmp_path):
    (tmp_path / "conf/experiment").mkdir(parents=True)
    for model, settings in ("glma", "{}"), ("eca_diff", "{dropout: 0.0}"):
        (tmp_path / f"conf/experiment/{model}.yaml").write_text(
            f"# @package _global_\ndefaults:\n  - override /model: {model}\nmodel: {settings}\n"
        )
    shared = [f"--config-dir={tmp_path}/conf", "budget=smoke", "logger=csv", "trainer.max_steps=4"]
    shared += ["trainer.accelerator=cpu", "trainer.precision=32-true", "optimizer.lr=5e-5"]
    sweep = cli("train", "-m", *shared, "experiment=glma,eca_diff", "trainer.devices=2", f"output_dir={tmp_path}/sweep")
    assert "Warning" not in sweep.stderr
    jobs = sorted(path for path in (tmp_path / "sweep").iterdir() if path.is_dir())
    assert [job.name for job in jobs] == ["0_experiment-glma", "1_experiment-eca_diff"]
    for job, model in zip(jobs, ("glma", "eca_diff"), strict=True):
        assert_same_result(job, run_train(tmp_path / model, *shared, f"experiment={model}"))


def test_two_ranks_stop_together_and_one_resumes(own, cli, run_train, assert_same_result, tmp_path):
    stopped = cli(
        "train",
        *own,
        "trainer.devices=2",
        f"output_dir={tmp_path}/run",
        env={"SIGNAL": "SIGTERM", "SIGNAL_AT": "train:5"},
        check=False,
    )
    assert "Stopped at step 5" in stopped.stderr and "Traceback" not in stopped.stderr
    run_train(tmp_path / "run", "resume=true", "trainer.devices=1")
    assert_same_result(tmp_path / "run", run_train(tmp_path / "alone", *own))


def test_two_nodes_under_torchrun(own, background, run_train, run_eval, assert_same_result, tmp_path):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    rendezvous = ["--nnodes=2", "--nproc-per-node=1", "--master-addr=127.0.0.1", f"--master-port={port}"]
    command = ["-m", "lliediff", "train", *own, "trainer.num_nodes=2", f"output_dir={tmp_path}/run"]
    nodes = [background("torch.distributed.run", *rendezvous, f"--node-rank={rank}", *command) for rank in (0, 1)]
    for node in nodes:
        output, _ = node.communicate(timeout=600)
        assert node.returncode == 0, output
    assert_same_result(tmp_path / "run", run_train(tmp_path / "alone", *own))

    # Three validation images on two ranks: none is counted twice.
    alone = results(run_eval(tmp_path / "eval", *own, f"weights={tmp_path}/run", "split=validation"))
    assert len(alone["images"]) == 3
    assert alone["mean"]["psnr"] == pytest.approx(results(tmp_path / "run")["validation"]["psnr"])


def test_submitit_requeues_and_the_job_resumes(own, cli, run_train, assert_same_result, tmp_path):
    # The signal comes at the seventh call of a process; the requeued one has only four steps left.
    cli(
        "train",
        "-m",
        *own,
        "hydra/launcher=submitit_local",
        "resume=true",
        f"output_dir={tmp_path}/sweep",
        env={"SIGNAL": signal.SIGUSR2.name, "SIGNAL_AT": "train:7", "PYTHONPATH": os.getcwd()},  # noqa: PTH109
    )
    logs = "".join(path.read_text() for path in (tmp_path / "sweep/.submitit").rglob("*.out"))
    assert logs.count("Writing to") == 2
    assert_same_result(tmp_path / "sweep/0", run_train(tmp_path / "alone", *own))


@pytest.mark.parametrize("model", ["hvi_cidnet", "retinexformer"])
def test_peers_train_on_two_ranks_with_black_crops(model, make_pairs, cli, tmp_path):
    from PIL import Image

    root = make_pairs(tmp_path / "pairs", size=(32, 32))
    for path in (root / "low").iterdir():
        Image.new("RGB", (32, 32)).save(path)
    cli(
        "train",
        f"model={model}",
        "budget=smoke",
        "data=paired",
        f"data.root={root}",
        "logger=csv",
        "trainer.max_steps=3",
        "trainer.accelerator=cpu",
        "trainer.devices=2",
        f"output_dir={tmp_path}/run",
    )
    optimizer = torch.load(tmp_path / "run/checkpoints/last.ckpt", weights_only=True)["optimizer_states"][0]
    assert {int(state["step"]) for state in optimizer["state"].values()} == {3}
