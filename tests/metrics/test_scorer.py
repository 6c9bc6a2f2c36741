import json
import subprocess
import sys

import pytest
import torch

from lliediff import pretrained
from lliediff.errors import UserError
from lliediff.metrics.results import build_results
from lliediff.metrics.scorer import ImageScorer

FIDELITY = ["psnr", "ssim", "psnr_gt_mean", "ssim_gt_mean"]


@pytest.fixture(autouse=True)
def no_model_files(tmp_path, monkeypatch):
    def refuse(model):
        raise OSError("no network")

    monkeypatch.setenv("LLIEDIFF_MODELS", str(tmp_path))
    monkeypatch.setattr(pretrained, "user_cache_path", lambda name: tmp_path)
    monkeypatch.setattr(pretrained, "_download", refuse)


def test_rounds_to_8_bits_and_keeps_no_state():
    scorer = ImageScorer(["psnr"], paired=True)
    grey = torch.full((3, 4, 4), 100 / 255)
    scorer.update("b", grey + 0.4 / 255, grey)
    assert scorer("a", grey + 0.6 / 255, grey) == {"psnr": pytest.approx(48.1308, abs=1e-4)}
    assert list(scorer.compute().items())[1] == ("b", {"psnr": 100})
    assert not scorer.state_dict()
    scorer.reset()
    assert scorer.compute() == {}


def test_default_metrics_are_missing_without_a_download_or_with_a_damaged_file(tmp_path):
    (tmp_path / pretrained.NIQE_MODEL.name).write_text("damaged")
    missing = ImageScorer(None, paired=True).missing
    assert list(missing) == ["lpips_alex", "niqe", "brisque"]
    assert "is not NIQE's model" in missing["niqe"]
    assert "not on this machine" in missing["lpips_alex"]


@pytest.mark.parametrize(
    ("names", "paired", "message"),
    [
        (["psnr", "niqe"], True, "niqe can't run.*no network"),
        (["pnsr"], True, "unknown metric pnsr"),
        (["psnr"], False, "without reference"),
        ([], True, "no metric"),
    ],
)
def test_named_metrics_that_cannot_run_raise_at_once(names, paired, message):
    with pytest.raises(UserError, match=message):
        ImageScorer(names, paired)


@pytest.mark.filterwarnings("error")
def test_identical_black_and_tiny_images_give_valid_json():
    scorer = ImageScorer(FIDELITY, paired=True)
    image = torch.rand(3, 20, 20)
    scorer.update("identical", image, image)
    scorer.update("black", image * 0, image)
    scorer.update("both black", image * 0, image * 0)
    scorer.update("tiny", image[:, :10], image[:, 10:])
    results = json.loads(json.dumps(build_results(scorer.compute(), scorer.missing), allow_nan=False))
    assert list(results["mean"]) == FIDELITY
    assert results["images"]["tiny"]["ssim"] is None
    assert results["images"]["black"]["psnr_gt_mean"] == results["images"]["black"]["psnr"]
    assert results["partial"]["ssim"] == "no value for 1 of 4 images: it needs sides of 11 pixels or more"


RANK = """
import json, sys, torch
from lliediff.metrics.scorer import ImageScorer
rank = int(sys.argv[1])
torch.distributed.init_process_group("gloo", init_method=sys.argv[2], rank=rank, world_size=2)
scorer, rounds = ImageScorer(["psnr"], paired=True), []
for shares in (["ab", "bc"], ["a", ""]):
    scorer.reset()
    for stem in shares[rank]:
        scorer.update(stem, torch.full((3, 2, 2), 0.2 * " abc".index(stem)), torch.zeros(3, 2, 2))
    rounds.append({stem: round(scores["psnr"], 2) for stem, scores in scorer.compute().items()})
print(json.dumps(rounds))
torch.distributed.destroy_process_group()
"""


@pytest.mark.slow
def test_two_ranks_count_a_shared_image_once_and_one_may_be_idle(tmp_path):
    store = (tmp_path / "store").as_uri()
    ranks = [subprocess.Popen([sys.executable, "-c", RANK, rank, store], stdout=subprocess.PIPE) for rank in "01"]
    try:
        for rank in ranks:
            printed = rank.communicate(timeout=600)[0].splitlines()[-1]
            assert json.loads(printed) == [{"a": 13.98, "b": 7.96, "c": 4.44}, {"a": 13.98}]
    finally:
        for rank in ranks:
            rank.kill()
