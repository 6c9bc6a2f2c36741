"""Shows that the paper-size ECA-Diff, with the real VAE and VGG-16, takes optimiser steps and samples a photo.

    python experiments/benchmarks/eca_full_size.py LOL_DIR

It trains for four steps on one small crop each, the VAE thawing after the first, and samples a 600×400 training photo
in one step. The picture means nothing; the point is that every part runs, and what it costs.
"""

import resource
import sys
import tempfile
import time
from pathlib import Path

import torch

from lliediff import models
from lliediff.commands import train
from lliediff.data.layouts import find_dataset
from lliediff.diffusion import Sampler
from lliediff.inference.run import run_network
from lliediff.inference.weights import load_weights
from lliediff.media.photos import read_rgb
from lliediff.ops.pixels import to_tensor

RECIPE = "model=eca_diff budget=paper data=lol_v1 test=false logger=csv log_every=1 trainer.max_steps=4"
SCALE = "trainer.accelerator=cpu data.limit=4 data.batch_size=1 data.crop_size=[64] data.crop_switch=[]"


def main(root: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        started = time.process_time()
        train.main([*RECIPE.split(), *SCALE.split(), f"data.root={root}", f"output_dir={folder}"])
        print(f"Training took {time.process_time() - started:.0f} CPU-seconds")
        print(Path(folder, "curves.csv").read_text())
        network = load_weights(Path(folder, "weights.safetensors")).network

    untrained = models.build("eca_diff", channels=32)
    untrained.load_pretrained()
    pairs = zip(network.vae.parameters(), untrained.vae.parameters(), strict=True)
    print(f"The VAE is at most {max((ours - theirs).abs().max().item() for ours, theirs in pairs):.1e} from its source")

    dark = to_tensor(read_rgb(find_dataset("lol_v1", root).train[0].dark))[None]
    started = time.process_time()
    with torch.no_grad():
        context = network.encode(dark)
    encoded = time.process_time()
    bright = run_network(network, dark, sampler=Sampler(steps=1), context=context)
    print(f"{tuple(bright.shape)}: context {encoded - started:.0f}, step {time.process_time() - encoded:.0f} CPU-s")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(f"Peak memory {peak / 1e9:.1f} GB")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
