import json

import pytest

from lliediff.commands import profile
from lliediff.errors import UserError
from lliediff.reports.table_specs import COSTS


@pytest.fixture
def run_profile(tmp_path):
    def run(*overrides):
        profile.main([*overrides, f"output_dir={tmp_path}"])
        return json.loads((tmp_path / "profile.json").read_text())

    return run


@pytest.mark.parametrize(
    ("row", "millions", "gigaflops"),
    [
        ("eca_table4/baseline", 83.11, 3400),
        ("eca_table4/mid", 148.5, 3420),
        ("eca_table4/down_mid", 156.4, 3826),
        ("eca_table4/mid_up", 160.9, 4029),
        ("eca_table4/full", 167.4, 4417),
        ("eca_table9/deeper", 179.11, None),
        ("eca_table9/deeper_wider_attention", 182.93, None),
    ],
)
def test_the_papers_counts(row, millions, gigaflops, run_profile):
    results = run_profile(f"experiment={row}", "time=false")
    assert results["parameters"] == pytest.approx(millions * 1e6, rel=0.02)
    assert results["flops_per_step"] == round(2 * (results["macs"] + results["context_macs"] / 100))
    assert gigaflops is None or results["flops_per_step"] == pytest.approx(gigaflops * 1e9, rel=0.02)
    assert "seconds_per_step" not in results


def test_every_cost_column_of_the_tables_can_be_read_from_a_profile(run_profile):
    results = run_profile("model=eca_diff", "budget=smoke", "height=16", "width=16", "device=cpu")
    assert all(cost.read(results) > 0 for cost in COSTS.values())
    assert results["lcn_parameters"] < results["context_parameters"] < results["parameters"]


@pytest.mark.parametrize(("model", "steps"), [("glma", 1), ("eca_diff", 7)])
def test_time_and_memory(model, steps, run_profile):
    results = run_profile(f"model={model}", "budget=smoke", "height=21", "width=35", "sampler.steps=7", "device=cpu")
    assert results["steps"] == steps
    assert results["seconds_per_image"] == results["context_seconds"] + steps * results["seconds_per_step"]
    assert results["peak_memory_bytes"] > 4 * results["parameters"]
    assert (results["context_macs"] > 0) == (results["scan_macs"] == 0) == (model == "eca_diff")


def test_a_bad_size_is_named(run_profile):
    with pytest.raises(UserError, match="height=0"):
        run_profile("height=0")
