import csv
import json

import numpy as np
import pytest
from scipy import stats

from lliediff.reports.reproduction import Reproduction, RowFiles, Setting
from lliediff.reports.seeds import difference, over_seeds
from lliediff.reports.table_specs import COSTS, find_tables

SUFFIXES = (".md", ".csv", ".tex", ".html")
PROFILE = {
    **{"parameters": 3e6, "context_parameters": 1e6, "lcn_parameters": 5e5, "macs": 4e9, "flops_per_step": 9e9},
    **{"steps": 4, "seconds_per_step": 0.1, "context_seconds": 0.2, "seconds_per_image": 0.6},
}


def scores(level, metrics=("psnr",)):
    return {str(image): dict.fromkeys(metrics, level + image % 5) for image in range(15)}


def write(folder, name="eca_table4", seeds=(0,), is_benchmark=True, is_check=False):
    """Row r scores 10 + r + seed / 10 + image % 5; the reference's exposure adds 3."""
    (spec,) = find_tables(name)
    (profile := folder / "profile.json").write_text(json.dumps(PROFILE))
    (paper := folder / "paper.json").write_text(json.dumps(PROFILE | {"parameters": 77e6}))
    rows = []
    for index, row in enumerate(spec.rows):
        files = {}
        for seed in seeds:
            for exposure in spec.exposures:
                level = 10 + index + seed / 10 + 3 * (exposure == "reference")
                files[exposure, seed] = folder / f"{index}-{seed}-{exposure}.json"
                files[exposure, seed].write_text(json.dumps({"images": scores(level, spec.scores)}))
        rows.append(RowFiles(row.name, files, profile, paper, is_benchmark))
    Reproduction(spec, rows, Setting("small", seeds, [], is_check)).write(folder)
    with (folder / f"{name}.csv").open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file)), [(folder / f"{name}{suffix}").read_text("utf-8") for suffix in SUFFIXES]


def test_each_value_stands_in_its_own_column(tmp_path):
    rows, texts = write(tmp_path, seeds=(0, 1, 2))
    expected = {
        "PSNR ↑, blind": 13.1,
        "PSNR ↑, reference exposure": 16.1,
        "PSNR, published": 25.98,
        "PSNR ↑, reference exposure, SD over seeds": 0.1,
        "Seeds": 3,
        "Params (M), as run": 3,
        "Params (M), paper size": 77,
        "Params (M), published": 148.5,
        "GFLOPs/step, as run": 9,
        "ms/step (sample), as run": 100,
        "ms/step (image), as run": 150,
        "ms/step (image), published": 158.6,
    }
    assert rows[1]["Row"] == "Mid"
    assert {column: float(rows[1][column]) for column in expected} == pytest.approx(expected)
    assert float(rows[1]["PSNR ↑, blind low"]) < 13.1 < float(rows[1]["PSNR ↑, blind high"])
    assert "| PSNR ↑, blind | Mid | +1.00 [+1.00, +1.00] | 0.23 | yes |" in texts[0]
    assert "neither confirms nor refutes" in texts[0]
    assert "<svg" in texts[3]


def test_a_pipeline_check_holds_no_published_value(tmp_path):
    for text in write(tmp_path, is_check=True)[1]:
        assert "pipeline check" in text.lower()
        assert "published" not in text.lower()
        assert "25.98" not in text


def test_other_data_gets_published_costs_but_no_published_scores(tmp_path):
    rows, texts = write(tmp_path, is_benchmark=False)
    assert "Params (M), published" in rows[0]
    assert not any("25.98" in text for text in texts)


def test_every_table_can_be_written(tmp_path):
    for spec in find_tables("all"):
        rows, _ = write(tmp_path, spec.name)
        assert all(rows[0][f"{COSTS[column].label}, as run"] for column in spec.costs)


def test_the_average_row_agrees_with_the_papers_own(tmp_path):
    average = write(tmp_path, "eca_table2")[0][-1]
    assert (average["Row"], float(average["NIQE ↓"])) == ("Average", 14)
    assert [round(float(average[f"{name}, published"]), 2) for name in ("NIQE", "BRISQUE")] == [3.58, 17.46]


def test_seed_noise_is_welchs_interval():
    first, second = [20.0, 20.4, 21.1], [19.0, 19.2, 19.1, 18.8]
    gap = difference(*(over_seeds([scores(level) for level in levels], "psnr") for levels in (first, second)))
    low, high = stats.ttest_ind(first, second, equal_var=False).confidence_interval()
    assert (gap.over_images.mean, gap.seed_margin) == pytest.approx(((low + high) / 2, (high - low) / 2))


def test_a_difference_must_pass_both_tests():
    def verdict(*runs):
        return difference(over_seeds(runs, "psnr"), over_seeds([scores(20)] * len(runs), "psnr")).verdict

    assert verdict(scores(21), scores(21.01), scores(21.02)) == "yes"
    assert verdict(scores(21)) == "unknown: one seed"
    assert verdict(*[dict(list(scores(21).items())[:4])] * 3) == "unknown: few images"
    assert verdict(scores(20), scores(21), scores(22)) == "no"
    uneven = {str(image): {"psnr": 20.1 + image % 5 + swing} for image, swing in enumerate(np.linspace(-3, 3, 15))}
    assert verdict(uneven, uneven, uneven) == "no"
