"""Reads back the offline runs that W&B really wrote."""

import json
import struct

import pytest

from lliediff.errors import UserError

BLOCK, FILE_HEADER, CHUNK_HEADER = 32768, 7, 7
WHOLE, LAST = 1, 4


def records(folder):
    """A .wandb file is a LevelDB log of protobuf records."""
    from wandb.proto.wandb_internal_pb2 import Record

    (path,) = folder.glob("wandb/offline-run-*/*.wandb")
    data, place, pending, found = path.read_bytes(), FILE_HEADER, b"", []
    while place + CHUNK_HEADER <= len(data):
        if (left := -place % BLOCK) and left < CHUNK_HEADER:
            place += left
            continue
        _, length, kind = struct.unpack_from("<IHB", data, place)
        pending += data[place + CHUNK_HEADER : place + CHUNK_HEADER + length]
        place += CHUNK_HEADER + length
        if kind in (WHOLE, LAST):
            found.append(Record.FromString(pending))
            pending = b""
    return lambda kind: [getattr(record, kind) for record in found if record.HasField(kind)]


@pytest.fixture
def tracked(own, monkeypatch, tmp_path):
    for name in "WANDB_API_KEY", "WANDB_MODE", "WANDB_ERROR_REPORTING":
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("WANDB_BASE_URL", "http://127.0.0.1:9")  # whatever goes wrong, nothing leaves the machine
    yield [override for override in own if override != "logger=csv"]
    import wandb

    wandb.teardown()


def test_each_job_of_a_sweep_is_one_offline_run_with_its_true_status(tracked, run_train, tmp_path):
    with pytest.raises(UserError, match="not finite"):
        run_train(tmp_path / "rates", "-m", *tracked, "loss.ssim=0.5", "optimizer.lr=0.01,1e30")
    good, failed = records(tmp_path / "rates/0_optimizer.lr-0.01"), records(next(tmp_path.glob("rates/1_*")))
    assert [[end.exit_code for end in run("exit")] for run in (good, failed)] == [[0], [1]]

    run = good("run")[0]
    assert (run.run_group, run.display_name) == ("rates", "optimizer.lr-0.01")
    assert run.run_id != failed("run")[0].run_id
    assert {item.key: json.loads(item.value_json) for item in run.config.update}["optimizer"]["lr"] == 0.01
    logged = {
        item.key or item.nested_key[0]: json.loads(item.value_json) for row in good("history") for item in row.item
    }
    assert logged.keys() >= {"train/l1", "train/ssim", "train/total", "lr/network", "images_per_second"}
    assert logged.keys() >= {"val/psnr", "val/ssim_gt_mean", "val/panels", "test/images"}
    results = json.loads((tmp_path / "rates/0_optimizer.lr-0.01/metrics.json").read_text())
    assert logged["test/psnr"] == pytest.approx(results["mean"]["psnr"])
    (weights,) = (artifact for artifact in good("artifact") if artifact.type == "model")
    assert [entry.path for entry in weights.manifest.contents] == ["weights.safetensors"]

    import wandb

    assert not wandb.env.error_reporting_enabled()


def test_online_without_a_key_neither_prompts_nor_fails(tracked, run_train, tmp_path, capsys):
    run = run_train(tmp_path / "run", *tracked, "logger.mode=online")
    assert "logged offline" in capsys.readouterr().err
    assert records(run)("exit")[0].exit_code == 0


def test_a_failure_of_wandb_never_stops_training(tracked, run_train, tmp_path, monkeypatch):
    import wandb

    def fail(*arguments, **keywords):
        raise ConnectionError("the service is gone")

    monkeypatch.setattr(wandb.Run, "log", fail)
    assert (run_train(tmp_path / "run", *tracked) / "metrics.json").exists()


def test_the_dashboard_compiles_to_a_view_of_one_sweep_and_needs_a_key(tracked):
    from lliediff.commands import dashboard
    from lliediff.training.dashboard import build_workspace

    view = build_workspace("team", "lliediff", "my sweep (1)")._to_model().spec.model_dump_json(by_alias=True)
    for expected in "val/psnr", "test/ssim", "train/lacl", "val/panels", '"name":"group"', '"my sweep (1)"':
        assert expected in view
    with pytest.raises(UserError, match="quote"):
        build_workspace("team", "lliediff", "it's")
    with pytest.raises(UserError, match="no API key"):
        dashboard.main(["--entity", "team"])
