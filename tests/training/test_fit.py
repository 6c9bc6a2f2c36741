import csv
import json

import numpy as np
import pytest
import torch
from PIL import Image
from skimage.metrics import peak_signal_noise_ratio

from lliediff.errors import UserError
from lliediff.inference.weights import read_header
from lliediff.training.launch import CONF


def results(folder):
    return json.loads((folder / "metrics.json").read_text())


def last_checkpoint(folder):
    return torch.load(folder / "checkpoints/last.ckpt", weights_only=True)


def test_a_run_leaves_weights_that_eval_scores_alike(run_train, run_eval, tmp_path):
    run = run_train(tmp_path / "run", "model=glma", "budget=smoke", "logger=csv", "optimizer.ema_decay=0.9")
    tested = run_eval(tmp_path / "test", f"weights={run}", "budget=smoke")
    validated = run_eval(tmp_path / "validation", f"weights={run}", "budget=smoke", "split=validation")
    assert results(tested)["images"] == results(run)["images"]
    assert results(validated)["mean"] == results(run)["validation"]
    assert results(run)["overlap"] == {"identical": [], "same_scene": []}
    assert (run / "before_after.png").exists()
    for stem, scores in results(run)["images"].items():
        reference, output = (np.asarray(Image.open(run / side / f"{stem}.png")) for side in ("references", "images"))
        assert scores["psnr"] == pytest.approx(peak_signal_noise_ratio(reference, output))


def test_eval_believes_the_weights_file_over_the_config(run_train, run_eval, tmp_path):
    quick = ["model=glma", "budget=smoke", "logger=csv", "data.limit=4"]
    run = run_train(tmp_path / "run", *quick, "trainer.max_steps=1", "model.parallel_lfe=true")
    assert results(run_eval(tmp_path / "same", *quick, f"weights={run}"))["mean"] == results(run)["mean"]
    for wrong, message in ("model.parallel_lfe=false", "can't apply"), ("model=eca_diff", "holds glma"):
        with pytest.raises(UserError, match=message):
            run_eval(tmp_path / "wrong", *quick, f"weights={run}", wrong)


def test_glma_trains_in_bf16(run_train, weights_of, tmp_path, capsys):
    overrides = ["budget=smoke", "logger=csv", "trainer.max_steps=2", "test=false"]
    full, mixed = (
        weights_of(run_train(tmp_path / precision, *overrides, f"trainer.precision={precision}"))
        for precision in ("32-true", "bf16-mixed")
    )
    torch.testing.assert_close(mixed, full, rtol=0, atol=2e-3)  # two Adam steps move a weight by 7.5e-4 at most
    assert last_checkpoint(tmp_path / "bf16-mixed")["optimizer_states"][0]["state"][0]["step"] == 2
    assert capsys.readouterr().out.count("cpu in 32-true") == 2  # as it really ran


def test_the_weights_are_the_best_on_validation_and_the_checkpoint_is_the_last(own, run_train, tmp_path):
    # A rate that climbs far too high makes the last validation worse than an earlier one.
    run = run_train(tmp_path / "run", *own, "optimizer.lr=0.02", "optimizer.final_lr=3", "validation.count=11")
    with (run / "curves.csv").open() as file:
        scores = {int(row["step"]): float(row["val/psnr"]) for row in csv.DictReader(file) if row["val/psnr"]}
    best = max(scores, key=scores.get)
    assert best < 11 == last_checkpoint(run)["global_step"]
    assert read_header(run / "weights.safetensors")["training"]["step"] == best


def test_the_paper_budget_trains_on_everything_and_keeps_the_last_weights(
    own, make_pairs, run_train, weights_of, tmp_path
):
    make_pairs(tmp_path / "lol/our485", count=6)
    make_pairs(tmp_path / "lol/eval15", count=2)
    overrides = [each for each in own if "validation_fraction" not in each and each != "data=paired"]
    run = run_train(tmp_path / "run", *overrides, "data=lol_v1", f"data.root={tmp_path}/lol", "budget=paper")
    assert results(run)["training"]["pairs"] == 6
    assert results(run)["overlap"]["identical"] == ["0", "1"]
    live = {key.removeprefix("network."): value for key, value in last_checkpoint(run)["state_dict"].items()}
    torch.testing.assert_close(weights_of(run), live, rtol=0, atol=0)


def test_accumulation_gives_the_update_of_the_whole_batch(own, run_train, weights_of, tmp_path):
    whole = run_train(tmp_path / "whole", *own)
    parts = run_train(tmp_path / "parts", *own, "trainer.accumulate_grad_batches=2")
    torch.testing.assert_close(weights_of(parts), weights_of(whole), rtol=0, atol=1e-5)


@pytest.mark.parametrize("model", ["glma", "eca_diff"])
def test_activation_checkpointing_changes_nothing(model, run_train, weights_of, tmp_path):
    overrides = [f"model={model}", "budget=smoke", "logger=csv", "trainer.max_steps=2", "test=false"]
    plain, recomputed = (
        weights_of(run_train(tmp_path / choice, *overrides, f"checkpoint_activations={choice}"))
        for choice in ("false", "true")
    )
    torch.testing.assert_close(recomputed, plain, rtol=0, atol=1e-5)


@pytest.mark.parametrize("optimizer", ["adamw", "muon"])
def test_a_non_finite_step_is_skipped(optimizer, own, run_train, weights_of, tmp_path, monkeypatch):
    monkeypatch.setenv("NAN_AT", "train:3 train:4 train:11")
    run = run_train(tmp_path / "run", *own, f"optimizer.name={optimizer}")
    assert all(value.isfinite().all() for value in weights_of(run).values())
    assert last_checkpoint(run)["optimizer_states"][0]["state"][0]["step"] == 11 - 3


def test_a_lasting_non_finite_loss_stops_the_run_and_keeps_the_last_good_checkpoint(
    own, run_train, tmp_path, monkeypatch
):
    monkeypatch.setenv("NAN_AT", " ".join(f"train:{call}" for call in range(6, 40)))
    with pytest.raises(UserError, match="not finite for 10 steps"):
        run_train(tmp_path, *own, "trainer.max_steps=30", "checkpoint_seconds=0")
    assert last_checkpoint(tmp_path)["global_step"] == 5
    assert all(value.isfinite().all() for value in last_checkpoint(tmp_path)["state_dict"].values())
    assert not (tmp_path / "weights.safetensors").exists()


def test_own_weights_need_their_network_named(own, run_train, run_eval, tmp_path):
    run = run_train(tmp_path / "run", *own)
    with pytest.raises(UserError, match="model=NAME"):
        run_eval(tmp_path / "unnamed", f"weights={run}")
    assert results(run_eval(tmp_path / "named", *own, f"weights={run}", "split=test"))["mean"] == results(run)["mean"]
    assert len(results(run_eval(tmp_path / "all", *own, f"weights={run}"))["images"]) == 12


def test_fine_tuning_starts_from_the_weights_and_remembers_their_images(own, run_train, weights_of, tmp_path):
    first = run_train(tmp_path / "first", *own)
    tuned = run_train(
        tmp_path / "tuned", *own, f"init_weights={first}", "optimizer.lr=1e-7", "data.split_seed=1", "seed=5"
    )
    torch.testing.assert_close(weights_of(tuned), weights_of(first), rtol=0, atol=1e-5)
    before, after = (read_header(run / "weights.safetensors")["training"]["fingerprints"] for run in (first, tuned))
    assert set(before) < set(after)


@pytest.mark.parametrize("name", ["LOL (1)", "données 写真", "a,b", "epoch=3-step=10", "it's [new]", "2024"])
def test_paths_work_as_typed(name, own, make_pairs, run_train, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    make_pairs(tmp_path / name)
    run_train(f"~/{name}/out", *own, f"data.root=~/{name}", "trainer.max_steps=1")
    run_train(f"~/{name}/sweep", "-m", *own, f"data.root=~/{name}", "trainer.max_steps=1", "seed=1,2")
    assert results(tmp_path / name / "out")["data"]["root"] == str(tmp_path / name)
    assert sorted(path.parent.name for path in tmp_path.glob("*/sweep/*/metrics.json")) == ["0_seed-1", "1_seed-2"]


@pytest.mark.parametrize(
    ("override", "named"),
    [
        ("data.root=nowhere", "nowhere"),
        ("data.root=null", "data.root"),
        ("trainer.max_step=3", "max_step"),
        ("trainer.max_steps=many", "trainer.max_steps=many"),
        ("trainer.max_steps=0", "trainer.max_steps=0"),
        ("trainer.precision=7", "[Pp]recision"),
        ("data.batch_size=big", "data.batch_size=big"),
        ("+data.batch=3", "data.batch=3"),
        ("trainer.accumulate_grad_batches=3", "batch_size=4"),
        ("optimizer.lr=fast", "optimizer.lr=fast"),
        ("optimizer.name=sgd", "sgd"),
        ("model=glmaa", "glmaa"),
        ("model._target_=absent.Net", "absent"),
        ("budget=tiny", "tiny"),
        ("seed", "seed"),
        ("seed=1,2", "multirun"),
        ("metrics=[psnrr]", "psnrr"),
        ("exposure=reference", "no exposure input"),
        ("logger.mode=on", "logger.mode"),
        ("init_weights=absent.safetensors", "absent"),
    ],
)
def test_a_mistake_is_named_before_anything_is_written(override, named, own, run_train, tmp_path):
    with pytest.raises(UserError, match=named) as error:
        run_train(tmp_path / "run", *own, override)
    assert len(str(error.value).splitlines()) < 16
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("damage", ["unmatched", "truncated", "smaller"])
def test_a_bad_image_is_named_before_training(damage, own, make_pairs, run_train, tmp_path):
    path = make_pairs(tmp_path / "pairs") / "high/7.png"
    if damage == "unmatched":
        path.unlink()
    elif damage == "truncated":
        path.write_bytes(path.read_bytes()[:300])
    else:
        Image.open(path).resize((8, 8)).save(path)
    with pytest.raises(UserError, match=r"7\.png"):
        run_train(tmp_path / "run", *own, f"data.root={tmp_path}/pairs")
    assert not (tmp_path / "run").exists()


def test_the_command_line_prints_no_traceback(cli, tmp_path):
    process = cli("train", "trainer.max_step=3", check=False, cwd=tmp_path)
    assert process.returncode == 1
    assert "max_step" in process.stderr and "Traceback" not in process.stderr
    assert not list(tmp_path.iterdir())


def test_an_error_inside_a_job_is_one_line(cli, tmp_path):
    process = cli("eval", "weights=glma", "data=lol_v1", "data.root=nowhere", check=False, cwd=tmp_path)
    assert process.returncode == 1
    (line,) = process.stderr.splitlines()
    assert line.startswith("error: ") and "nowhere" in line


def test_every_config_composes():
    from hydra import compose, initialize_config_dir
    from omegaconf import OmegaConf

    with initialize_config_dir(str(CONF), version_base="1.3"):
        for path in CONF.glob("*/**/*.yaml"):
            group, _, option = path.relative_to(CONF).with_suffix("").as_posix().partition("/")
            if option.startswith("sized/"):
                model, _, budget = option.removeprefix("sized/").rpartition("_")
                overrides = [f"model={model}", f"budget={budget}"]
            else:
                overrides = [f"{group}={option}"]
            config = OmegaConf.to_container(compose("train", overrides), resolve=True, throw_on_missing=True)
            assert config["trainer"]["max_steps"] > 0, path


@pytest.mark.parametrize(("crop", "batch", "devices", "parts"), [(64, 8, 1, 1), (512, 8, 1, 8), (256, 12, 2, 3)])
def test_a_cpu_takes_large_batches_in_parts(crop, batch, devices, parts):
    from omegaconf import OmegaConf

    from lliediff.data.settings import DataSettings
    from lliediff.training.trainer import plan_devices

    config = OmegaConf.create({"trainer": OmegaConf.load(CONF / "trainer/default.yaml")})
    config.trainer.update(accelerator="cpu", devices=devices)
    assert plan_devices(config, DataSettings(batch_size=batch, crop_size=(crop,))) == devices
    assert config.trainer.accumulate_grad_batches == parts
