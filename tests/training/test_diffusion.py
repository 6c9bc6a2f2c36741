import csv
import json
from pathlib import Path

import pytest
import torch
from hydra import compose, initialize_config_dir

from lliediff import models
from lliediff.errors import UserError
from lliediff.losses import WeightedLoss
from lliediff.training.diffusion import DiffusionModule
from lliediff.training.launch import CONF
from lliediff.training.optimizers import Recipe

ROWS = sorted(
    str(path.relative_to(CONF / "experiment").with_suffix("")) for path in CONF.glob("experiment/eca_table*/*.yaml")
)
WATCHED_MODULE = """
import json

from lliediff.training.diffusion import DiffusionModule


class Watched(DiffusionModule):
    def on_train_batch_start(self, *_):
        parts = self.network.vae, self.network
        sums = [sum(each.double().abs().sum().item() for each in part.parameters()) for part in parts]
        with open(f"rank{self.global_rank}.jsonl", "a") as log:
            print(json.dumps(sums), file=log)
"""


@pytest.fixture
def quick(workspace):
    return [
        "budget=smoke",
        "data=paired",
        f"data.root={workspace / 'pairs'}",
        "data.validation_fraction=0",
        "trainer.max_steps=1",
        "trainer.accelerator=cpu",
        "trainer.precision=32-true",
        "logger=csv",
        "test=false",
    ]


def composed(*overrides):
    with initialize_config_dir(str(CONF), version_base="1.3"):
        return compose("train", list(overrides))


def module_of(**settings):
    with torch.device("meta"):
        network = models.build("eca_diff")
    return DiffusionModule(network, WeightedLoss(noise=1), Recipe(), **settings)


def test_three_groups_share_out_the_parameters():
    module = module_of()
    groups = module.parameter_groups()
    assert [(group.name, group.lr_scale) for group in groups] == [("backbone", 1), ("context", 10), ("vae", 0.5)]
    assert sorted(id(each) for group in groups for each in group.parameters) == sorted(map(id, module.parameters()))
    assert sum(each.numel() for each in groups[2].parameters) == pytest.approx(34.16e6, rel=1e-3)


@pytest.mark.parametrize(("power", "mean"), [(1, 500), (2, 667)])
def test_what_is_drawn_follows_from_each_samples_seed(power, mean):
    module, clean, seeds = module_of(timestep_power=power), torch.zeros(2000, 3, 2, 2), torch.arange(2000)
    timesteps, noise, blind = drawn = module.draw(seeds, clean)
    for whole, part in zip(drawn, module.draw(seeds[[7, 3]], clean[:2]), strict=True):
        assert torch.equal(whole[[7, 3]], part)
    assert timesteps.float().mean() == pytest.approx(mean, abs=20)
    assert blind.float().mean() == pytest.approx(0.5, abs=0.04)
    assert noise.std() == pytest.approx(1, abs=0.03)


def test_the_two_stage_run_logs_every_term_and_changes_its_crop(quick, run_train, tmp_path, monkeypatch):
    sizes, losses = [], DiffusionModule.losses
    monkeypatch.setattr(
        DiffusionModule, "losses", lambda self, batch: sizes.append(batch["dark"].shape[-1]) or losses(self, batch)
    )
    run_train(
        tmp_path,
        *quick,
        "experiment=eca_table11/full_two_stage",
        "patches.base.crop=11",
        "patches.double.crop=22",
        "trainer.max_steps=5",
    )
    assert sizes == [11, 11, 11, 11, 22]
    with (tmp_path / "curves.csv").open() as file:
        last = list(csv.DictReader(file))[-1]
    terms = [float(last[f"train/{name}"]) for name in ("noise", "l1", "ssim", "lacl")]
    assert float(last["train/total"]) == pytest.approx(
        terms[0] + 0.5 * terms[1] + 0.2 * terms[2] + 0.1 * terms[3], rel=1e-4
    )
    assert float(last["lr/context"]) == pytest.approx(10 * float(last["lr/backbone"]), rel=1e-4)


def test_rows_keep_the_budgets_scale_and_the_callers_loss():
    paper, smoke = (composed("experiment=eca_table11/full_256", f"budget={budget}") for budget in ("paper", "smoke"))
    assert (paper.data.crop_size, paper.data.batch_size, smoke.data.crop_size) == ([256], 3, [64])
    assert composed("experiment=eca_table4/mid").data.crop_size == [128]
    assert composed("experiment=eca_table4/mid").loss.perceptual > 0
    assert composed("experiment=eca_table12/mse").loss.l1 == composed("experiment=eca_table12/mse_rgb").loss.lacl == 0
    assert composed("model=eca_diff", "loss=l1").loss.noise == 0
    assert composed("model=eca_diff", "sampler=ddpm").sampler.name == "ddpm"


@pytest.mark.parametrize("prediction", ["noise", "v", "clean"])
def test_training_learns_to_sample_the_reference(prediction):
    """With one flat reference, a network that is trained and sampled by the same convention must find its colour."""
    torch.manual_seed(0)
    fields = {"channels": 16, "multipliers": [1], "blocks": 1, "norm_groups": 0, "dropout": 0.0, "inject": []}
    network = models.build("eca_diff", prediction=prediction, steps=20, exposure_input=False, **fields)
    module = DiffusionModule(network, WeightedLoss(noise=1), Recipe())
    reference = torch.tensor([0.8, 0.5, 0.2])[:, None, None].expand(16, 3, 8, 8)
    optimizer = torch.optim.Adam(network.parameters(), 5e-3)
    for step in range(150):
        batch = {"dark": reference / 5, "reference": reference, "seed": 16 * step + torch.arange(16)}
        module.losses(batch)["total"].backward()
        optimizer.step()
        optimizer.zero_grad()
    with torch.no_grad():
        colour = network.eval()(reference[:1] / 5).mean(dim=(0, 2, 3))
    torch.testing.assert_close(colour, reference[0, :, 0, 0], atol=0.12, rtol=0)


def test_a_rows_weights_are_scored_under_its_name_or_with_another_sampler(quick, run_train, run_eval, tmp_path):
    scoring = [f"weights={run_train(tmp_path / 'run', *quick, 'experiment=eca_table4/mid')}", *quick, "data.limit=2"]
    for index, (choice, sampler) in enumerate(
        [
            ("experiment=eca_table4/mid", ["ddim", 2, "trailing"]),
            ("experiment=eca_table8/steps_5", ["ddim", 5, "leading"]),
            ("sampler=dpm_solver", ["dpm_solver", 2, "trailing"]),
        ]
    ):
        results = json.loads((run_eval(tmp_path / str(index), *scoring, choice) / "metrics.json").read_text())
        assert list(results["sampler"].values()) == sampler


def test_a_missing_vae_stops_the_run_before_it_starts(quick, run_train, tmp_path):
    (tmp_path / "vae").mkdir()
    with pytest.raises(UserError, match=r"VAE folder .* has no"):
        run_train(
            tmp_path / "run", *quick, "experiment=eca_table5/pretrained_tuned", f"model.vae_source={tmp_path / 'vae'}"
        )
    assert not (tmp_path / "run").exists()


@pytest.mark.slow
@pytest.mark.parametrize("row", [row for row in ROWS if not row.startswith(("eca_table5", "eca_table8"))])
def test_every_row_takes_a_step(row, quick, run_train, weights_of, tmp_path):
    assert all(
        value.isfinite().all() for value in weights_of(run_train(tmp_path, *quick, f"experiment={row}")).values()
    )
    assert "nan" not in (tmp_path / "curves.csv").read_text()


@pytest.mark.slow
def test_the_vae_rests_and_then_learns_alike_on_two_ranks(quick, cli, tmp_path):
    (tmp_path / "watched.py").write_text(WATCHED_MODULE)
    recipe = [
        "trainer.max_steps=5",
        "trainer.devices=2",
        "data.batch_size=2",
        "data.crop_size=16",
        "optimizer.weight_decay=1",
    ]
    module = ["module._target_=watched.Watched", "module.vae_frozen=0.4"]
    cli("train", *quick, "experiment=eca_table5/random_trained", *recipe, *module, "output_dir=run", cwd=tmp_path)
    first, second = (
        [json.loads(line) for line in Path(tmp_path, f"rank{rank}.jsonl").read_text().splitlines()] for rank in (0, 1)
    )
    assert first == second
    vae, everything = zip(*first, strict=True)
    assert vae[0] == vae[1] == vae[2] != vae[3] != vae[4]
    assert len(set(everything)) == 5
