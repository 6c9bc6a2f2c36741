import json
import shutil

import numpy as np
import pytest
import yaml
from PIL import Image

from lliediff.commands import profile, reproduce, train
from lliediff.errors import UserError
from lliediff.reports import table_specs
from lliediff.reports.table_specs import COSTS, TableSpec, find_tables
from lliediff.training.launch import CONF
from lliediff.training.reproduce.plan import Planner, Request

ONE_ROW = TableSpec(name="one", title="One", columns=["psnr"], rows=[{"name": "a", "overrides": ["model=glma"]}])


def write_photos(root, *folders, count):
    for folder in folders:
        (root / folder).mkdir(parents=True, exist_ok=True)
        for number in range(count):
            Image.fromarray(np.full((2, 2, 3), number, np.uint8)).save(root / folder / f"{number}.png")


@pytest.fixture
def lol(tmp_path):
    write_photos(tmp_path / "data", "Train/low", "Train/high", "Test/low", "Test/high", count=15)
    return tmp_path / "data"


def plan(table, out, data, *overrides, budget="small"):
    return Planner(Request(out, budget, data, overrides=overrides)).plan(table)


def folders(out, data, *overrides, **more):
    scoring = plan(ONE_ROW, out, data, *overrides, **more)[0].scores["blind", 0]
    return scoring.after.job.folder, scoring.job.folder


def test_whatever_changes_a_result_changes_its_folder(lol, tmp_path):
    seen = [folders(tmp_path, lol), folders(tmp_path, lol, "optimizer.lr=1e-5"), folders(tmp_path, lol, budget="smoke")]
    photo = lol / "Train/high/3.png"
    Image.new("RGB", (2, 2), "red").save(photo)
    seen.append(folders(tmp_path, lol))
    for content in (b"one", b"two"):
        (tmp_path / "start.safetensors").write_bytes(content)
        seen.append(folders(tmp_path, lol, f"init_weights={tmp_path}/start.safetensors"))
    assert len({folder for pair in seen for folder in pair}) == 2 * len(seen)


def test_editing_ones_own_network_changes_its_folder(lol, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    seen = set()
    for width in (8, 16):
        (tmp_path / "edited_network.py").write_text(f"WIDTH = {width}")
        seen.add(folders(tmp_path, lol, "model._target_=edited_network.Net"))
    assert len(seen) == 2


def test_what_leaves_the_weights_alone_keeps_them(lol, tmp_path):
    training, scoring = folders(tmp_path, lol)
    moved = shutil.move(lol, tmp_path / "LOL (1), é")
    assert folders(tmp_path, moved, "trainer.devices=2", "logger.mode=online") == (training, scoring)
    other_metrics = folders(tmp_path, moved, "metrics=[psnr]")
    assert other_metrics[0] == training
    assert other_metrics[1] != scoring


def test_tables_share_a_training_also_between_calls(lol, tmp_path):
    def trainings(name):
        rows = plan(find_tables(name, "eca")[0], tmp_path, lol, budget="paper")
        return {row.spec.name: row.scores["blind", 0].after.job.folder for row in rows}

    (mid := trainings("table12")["Full loss"]).mkdir(parents=True)
    assert trainings("table5")["Pretrained, fine-tuned"] == mid
    rows = plan(find_tables("table3", "eca")[0], tmp_path, lol)
    assert len({row.scores["reference", 0].after for row in rows}) == 1
    assert [row.scores["reference", 0].config.sampler.steps for row in rows] == [10, 100]


def test_only_the_papers_test_set_counts_as_the_benchmark(lol, tmp_path):
    assert plan(ONE_ROW, tmp_path, lol)[0].is_benchmark
    assert not plan(ONE_ROW, tmp_path, lol, "data.limit=4")[0].is_benchmark
    assert not plan(ONE_ROW, tmp_path, lol, "data=paired")[0].is_benchmark
    first, second = plan(find_tables("table1", "eca")[0], tmp_path, lol)
    assert first.scores
    assert "no LOL-v2 real" in second.no_data  # and LOL-v1 is not taken for it
    for side in ("low", "high"):
        (lol / "Test" / side / "0.png").unlink()
    assert not plan(ONE_ROW, tmp_path, lol)[0].is_benchmark


def test_unpaired_rows_find_their_folder(lol, tmp_path):
    write_photos(lol, "unpaired/lime", count=2)
    rows = {row.spec.name: row for row in plan(find_tables("table2", "eca")[0], tmp_path, lol)}
    config = rows["LIME"].scores["blind", 0].config
    assert (config.data.root, config.metrics) == (str(lol / "unpaired/lime"), ["niqe", "brisque"])
    assert "no folder named DICM" in rows["DICM"].no_data


@pytest.mark.parametrize(("override", "message"), [("seed=3", "use --seeds"), ("model.chanels=3", "chanels")])
def test_a_bad_override_is_refused_before_any_work(tmp_path, override, message):
    with pytest.raises(UserError, match=message):
        plan(ONE_ROW, tmp_path, None, override)


def test_every_published_value_belongs_to_a_row_and_a_column():
    tables = find_tables("all")
    assert [table.name for table in tables] == [
        *(f"eca_table{number}" for number in range(1, 13)),
        *(f"glma_table{number}" for number in range(1, 5)),
    ]
    for table in tables:
        assert list(table.published) == [row.name for row in table.rows]
        assert all(values and values.keys() <= set(table.columns) for values in table.published.values())


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"columns": ["psrn"]}, "unknown column psrn"),
        ({"compare_to": "b"}, "no row"),
        ({"format_version": 2}, "upgrade"),
    ],
)
def test_a_faulty_table_file_is_named(tmp_path, changes, message):
    content = {"title": "T", "columns": ["psnr"], "rows": [{"name": "a", "overrides": []}]} | changes
    (tmp_path / "t.yaml").write_text(yaml.safe_dump(content))
    with pytest.raises(UserError, match=rf"t\.yaml.*{message}"):
        find_tables(str(tmp_path / "t.yaml"))


def test_every_cost_column_finds_its_value_in_a_real_profile(tmp_path):
    profile.main(["model=eca_diff", "budget=smoke", "height=32", "width=32", f"output_dir={tmp_path}"])
    measured = json.loads((tmp_path / "profile.json").read_text())
    assert all(cost.read(measured) > 0 for cost in COSTS.values())


def test_a_metric_that_cant_run_is_an_error_before_any_training(tmp_path, monkeypatch):
    (tmp_path / "modelparameters.mat").write_text("not the model")
    monkeypatch.setenv("LLIEDIFF_MODELS", str(tmp_path))
    with pytest.raises(UserError, match=r"niqe can't run.*metrics=null"):
        reproduce.main(["table1", "--paper", "glma", "--out", str(tmp_path / "out"), "metrics=[niqe]"])
    assert not (tmp_path / "out").exists()


def test_a_wheel_says_that_it_needs_the_clone(tmp_path, monkeypatch):
    monkeypatch.setattr(table_specs, "TABLES", tmp_path)
    with pytest.raises(UserError, match="Clone the repository"):
        find_tables("table4")


@pytest.mark.slow
def test_every_row_composes_and_differs_from_its_neighbours(tmp_path):
    planner = Planner(Request(tmp_path, "paper"))
    for table in find_tables("all"):
        rows = planner.plan(table)
        assert not any(row.problems for row in rows)
        distinct = {row.scores.get(("blind", 0), row.profile) for row in rows}
        differ_in_data_alone = table.name in ("eca_table1", "eca_table2")
        assert len(distinct) == (1 if differ_in_data_alone else len(rows)), table.name


@pytest.mark.slow
@pytest.mark.parametrize("row", sorted(path.stem for path in CONF.glob("experiment/glma_table4/*.yaml")))
def test_every_variant_of_glma_takes_a_step(tmp_path, row):
    quick = ["budget=smoke", "trainer.max_steps=1", "logger=csv", "test=false", "data.validation_fraction=0"]
    train.main([f"experiment=glma_table4/{row}", *quick, f"output_dir={tmp_path}"])
    model = yaml.safe_load((tmp_path / "config.yaml").read_text())["model"]
    removed = [key for key, value in model.items() if key.startswith("use_") and not value]
    assert removed == [row.replace("no_", "use_")] * (row != "full")
    assert (tmp_path / "weights.safetensors").is_file()
