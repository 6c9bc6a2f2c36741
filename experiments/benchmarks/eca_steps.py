"""Quality and time of an ECA-Diff against its number of steps, blind, on LOL-v1's validation scenes.

    python experiments/benchmarks/eca_steps.py LOL_DIR [--weights W] [--scenes N] [--steps 1 2 4] > steps.json

It takes the first photo of each scene. `seed_rms` is the root mean square difference, in 8-bit levels, between the
pictures of two sampling seeds: 0 means that the network ignores its noise. Times are CPU-seconds over all threads.
"""

import argparse
import json
import sys
import time

import numpy as np
import torch

from lliediff import models
from lliediff.commands.process import tune_process
from lliediff.data.scenes import group_scenes
from lliediff.data.settings import DataSettings
from lliediff.data.splits import Splits
from lliediff.diffusion import Sampler
from lliediff.inference.run import run_network
from lliediff.inference.weights import load_weights, resolve_weights
from lliediff.metrics.catalog import MetricSet
from lliediff.ops.pixels import to_pixels, to_tensor


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("root")
    parser.add_argument("--weights", default="eca-diff-small")
    parser.add_argument("--scenes", type=int, help="only the first so many scenes")
    parser.add_argument("--second-seed", type=int, default=2, help="on so many scenes, sample with another seed too")
    parser.add_argument("--steps", type=int, nargs="+", default=[1, 2, 4, 10, 25, 100])
    options = parser.parse_args()
    tune_process()

    validation = Splits(DataSettings(name="lol_v1", root=options.root), for_training=True).validation
    scenes = group_scenes([pair.read()[1] for pair in validation])
    pairs = [validation[scenes.index(scene)] for scene in dict.fromkeys(scenes)][: options.scenes]
    network = load_weights(resolve_weights(options.weights)).network
    metrics = MetricSet(["psnr", "ssim", "psnr_gt_mean", "lpips_vgg"], paired=True)

    def score(network: torch.nn.Module, steps: int | None, index: int) -> dict[str, float]:
        dark, reference = pairs[index].read()

        def enhance(seed: int) -> np.ndarray:
            return to_pixels(run_network(network, to_tensor(dark)[None], sampler=Sampler(steps=steps), seed=seed)[0])

        started = time.process_time()
        output = enhance(seed=0)
        scores = {"seconds": time.process_time() - started, **metrics.score(pairs[index].stem, output, reference)}
        if steps and index < options.second_seed:
            scores["seed_rms"] = float(np.sqrt(np.mean((enhance(seed=1).astype(float) - output) ** 2)))
        return {name: round(value, 5) for name, value in scores.items()}

    rows = {}
    for steps in [None, *options.steps]:
        subject = network if steps else models.build("fixed_mean")
        images = {pair.stem: score(subject, steps, index) for index, pair in enumerate(pairs)}
        names = images[pairs[0].stem]
        mean = {name: round(np.mean([each[name] for each in images.values() if name in each]), 5) for name in names}
        rows[steps or "fixed_mean"] = {"mean": mean, "images": images}
        print(steps or "fixed_mean", *(f"{name} {value:.4f}" for name, value in mean.items()), file=sys.stderr)
    print(json.dumps({"format_version": 1, "scenes": len(pairs), "of": len(set(scenes)), "rows": rows}))


if __name__ == "__main__":
    main()
