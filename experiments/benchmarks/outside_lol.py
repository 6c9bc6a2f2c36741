"""Blind PSNR and SSIM of weights on well-lit photos that the camera model darkens in several ways.

    python experiments/benchmarks/outside_lol.py PHOTOS_DIR [WEIGHTS ...]

It prints a Markdown table. The photos should be ones that the weights never trained on.
"""

import argparse
from dataclasses import replace

import numpy as np

import lliediff
from lliediff.commands.process import tune_process
from lliediff.data.camera import Camera, darken
from lliediff.data.settings import DataSettings
from lliediff.data.splits import Splits
from lliediff.metrics.catalog import MetricSet

DARK = Camera(stops=(5, 5), photons=(8000, 8000), read_noise=(2, 2))
PHONE = replace(DARK, blotches=1, jpeg=1)
CAMERAS = {
    "Well lit": None,
    "2 stops under": replace(DARK, stops=(2, 2)),
    "5 stops under": DARK,
    "5 stops, blotchy JPEG": PHONE,
    "Backlit, blotchy JPEG": replace(PHONE, backlight=1),
    "Night: also uneven light, lamps and a black sky": replace(PHONE, uneven_light=1, lamps=1, night_sky=1),
}


def shoot(photo: np.ndarray, camera: Camera | None, seed: int) -> list[np.ndarray]:
    pair = darken(photo.astype(np.float32) / 255, camera, np.random.default_rng(seed)) if camera else [photo / 255] * 2
    return [np.rint(image * 255).astype(np.uint8) for image in pair]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("photos")
    parser.add_argument("weights", nargs="*", default=["glma", "eca-diff-small"])
    options = parser.parse_args()
    tune_process()

    settings = DataSettings(root=options.photos, longest_side=480, test_fraction=0, validation_fraction=0)
    photos = [pair.read()[1] for pair in Splits(settings, for_training=True).train]
    methods = {"The inputs": np.copy} | {weights: lliediff.load(weights) for weights in options.weights}
    metrics = MetricSet(["psnr", "ssim"], paired=True)

    print(f"| PSNR / SSIM, {len(photos)} photos | {' | '.join(methods)} |\n| --- |{' ---: |' * len(methods)}")
    for name, camera in CAMERAS.items():
        pairs = [shoot(photo, camera, seed) for seed, photo in enumerate(photos)]
        cells = []
        for method in methods.values():
            scores = [metrics.score(name, method(dark), reference) for dark, reference in pairs]
            psnr, ssim = (np.mean([each[metric] for each in scores]) for metric in ("psnr", "ssim"))
            cells.append(f"{psnr:.1f} / {ssim:.3f}")
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
