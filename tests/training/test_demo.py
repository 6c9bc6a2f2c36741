import json

import pytest
from skimage.io import imread
from skimage.metrics import peak_signal_noise_ratio as psnr


@pytest.mark.slow
def test_the_demo_gains_8_db_on_photos_it_never_saw(run_train, tmp_path):
    run = run_train(tmp_path / "demo", "experiment=demo", "logger=csv")
    scores = json.loads((run / "metrics.json").read_text())["images"]
    gains = [
        score["psnr"] - psnr(imread(run / f"references/{stem}.png"), imread(run / f"inputs/{stem}.png"))
        for stem, score in scores.items()
    ]
    assert sum(gains) / len(gains) > 8
    assert (run / "before_after.png").is_file()
