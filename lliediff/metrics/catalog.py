"""What each metric is, and a set of them that scores 8-bit images. Only LPIPS needs torch."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np

from lliediff import pretrained
from lliediff.errors import UserError
from lliediff.metrics import fidelity

Scores = dict[str, float | None]  # None where a metric is not defined for the image
Measure = Callable[..., float | None]


@dataclass(frozen=True)
class MetricInfo:
    label: str
    higher_is_better: bool
    digits: int
    protocol: str
    needs_reference: bool = True
    smallest_side: int = 1
    largest_megapixels: int | None = None
    needs_texture: str = ""

    def accepts(self, height: int, width: int) -> bool:
        small_enough = self.largest_megapixels is None or height * width <= self.largest_megapixels * 1e6
        return small_enough and min(height, width) >= self.smallest_side

    @property
    def needs(self) -> str:
        """Why an image may have no value."""
        limit = f"at most {self.largest_megapixels} megapixels" if self.largest_megapixels else ""
        return " and ".join(filter(None, [f"sides of {self.smallest_side} pixels or more", limit, self.needs_texture]))


_SSIM = "11×11 Gaussian window, σ 1.5, population covariance, no padding, mean of R, G and B"
_GT_MEAN = "after scaling the output to the reference's mean luma, rounding and clipping"
METRICS = {
    "psnr": MetricInfo("PSNR", True, 2, f"on RGB, in dB, at most {fidelity.PSNR_CEILING:g}"),
    "ssim": MetricInfo("SSIM", True, 4, _SSIM, smallest_side=fidelity.SSIM_WINDOW),
    "psnr_gt_mean": MetricInfo("PSNR GT-mean", True, 2, f"PSNR {_GT_MEAN}"),
    "ssim_gt_mean": MetricInfo("SSIM GT-mean", True, 4, f"SSIM {_GT_MEAN}", smallest_side=fidelity.SSIM_WINDOW),
    "lpips_alex": MetricInfo("LPIPS-Alex", False, 4, "v0.1 on AlexNet", smallest_side=31, largest_megapixels=64),
    "lpips_vgg": MetricInfo("LPIPS-VGG", False, 4, "v0.1 on VGG-16", smallest_side=16, largest_megapixels=4),
    "niqe": MetricInfo(
        "NIQE", False, 3, "the authors' model, on grey", False, 96, needs_texture="two 96×96 blocks with texture"
    ),
    "brisque": MetricInfo("BRISQUE", False, 2, "the authors' model, on grey", False, 14, needs_texture="some texture"),
}
DEFAULT_METRICS = [name for name in METRICS if name != "lpips_vgg"]  # that one costs seconds an image on a CPU


class MetricSet:
    """The named metrics, or with `names=None` the default ones that can run. "all" stands for all that apply.

    Named metrics download their model files, and raise if they can't run. Default ones never touch the network:
    those whose files are absent are listed in `missing`, with the reason.
    """

    def __init__(self, names: Sequence[str] | None, paired: bool) -> None:
        self.missing: dict[str, str] = {}
        self._measures: dict[str, Measure] = {}
        for name in _choose(names, paired):
            try:
                self._measures[name] = _load(name, download=names is not None)
            except UserError as error:
                if names is not None:
                    raise UserError(f"{name} can't run: {error}") from error
                absent = isinstance(error, pretrained.NotDownloadedError)
                self.missing[name] = f"{error}; asking for {name} by name downloads it once" if absent else str(error)

    @property
    def names(self) -> list[str]:
        return list(self._measures)

    def score(self, stem: str, output: np.ndarray, reference: np.ndarray | None, device: str = "cpu") -> Scores:
        """Scores of one HWC RGB image. 16-bit images are rounded to 8 bits first."""
        output = to_8_bits(output)
        if reference is None:
            if any(METRICS[name].needs_reference for name in self._measures):
                raise UserError(f"{stem} has no reference")
        elif output.shape == reference.shape:
            reference = to_8_bits(reference)
        else:
            sizes = ["{1}×{0}".format(*image.shape) for image in (output, reference)]
            raise UserError(f"{stem} is {sizes[0]} pixels, but its reference is {sizes[1]}")
        scores: Scores = {}
        for name, measure in self._measures.items():
            if not METRICS[name].accepts(*output.shape[:2]):
                scores[name] = None
            elif name.startswith("lpips"):
                scores[name] = measure(output, reference, device)
            else:
                scores[name] = measure(output, reference) if METRICS[name].needs_reference else measure(output)
        return scores


def _choose(names: Sequence[str] | None, paired: bool) -> list[str]:
    possible = [name for name, metric in METRICS.items() if paired or not metric.needs_reference]
    if names is None:
        return [name for name in possible if name in DEFAULT_METRICS]
    asked = {name.strip().lower() for name in (names.split(",") if isinstance(names, str) else names)} - {""}
    if unknown := asked - {*METRICS, "all"}:
        raise UserError(f"unknown metric {', '.join(sorted(unknown))}; there are {', '.join(METRICS)} and all")
    if not asked:
        raise UserError(f"no metric was named; there are {', '.join(METRICS)} and all")
    if impossible := asked - {*possible, "all"}:
        raise UserError(f"{', '.join(sorted(impossible))} can't run without reference images")
    return [name for name in possible if asked & {name, "all"}]


def _load(name: str, download: bool) -> Measure:
    if name == "niqe":
        from lliediff.metrics.niqe import Niqe

        return Niqe(download)
    if name == "brisque":
        from lliediff.metrics.brisque import Brisque

        return Brisque(download)
    if name.startswith("lpips"):
        trunk = pretrained.alexnet_features(download) if name == "lpips_alex" else pretrained.vgg16_features(download)
        from lliediff.metrics.lpips import Lpips

        return Lpips(name.removeprefix("lpips_"), trunk)
    plain = fidelity.psnr if name.startswith("psnr") else fidelity.ssim
    return partial(_at_reference_mean, plain) if name.endswith("gt_mean") else plain


def _at_reference_mean(measure: Measure, output: np.ndarray, reference: np.ndarray) -> float | None:
    return measure(fidelity.match_mean(output, reference), reference)


def to_8_bits(pixels: np.ndarray) -> np.ndarray:
    if pixels.dtype == np.uint16:
        pixels = cv2.convertScaleAbs(pixels, alpha=1 / 257)
    return np.ascontiguousarray(pixels)
