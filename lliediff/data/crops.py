"""Training batches. Every sample follows from the seed, the step and its place in the global batch alone.

So a resumed run, or one on more devices, sees exactly the same data.
"""

import bisect
from collections.abc import Sequence
from functools import lru_cache
from typing import TypedDict

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from lliediff.data.camera import darken, relight
from lliediff.data.settings import DataSettings
from lliediff.data.splits import Pair, luma_of, reading_of

Window = tuple[slice | np.ndarray, ...]


class Batch(TypedDict):
    dark: Tensor  # (B, 3, H, W) in [0, 1]
    reference: Tensor
    dark_mean: Tensor  # (B,): the mean luma of the whole frame that the crop is from
    dark_reading: Tensor  # (B,): what `levelling.meter` reads on that frame
    reference_mean: Tensor
    seed: Tensor  # (B,) int64: for anything random that a training step does with the sample


class Crops(Dataset[Batch]):
    """Indexed by (step, part, parts): one of `parts` equal pieces of that step's global batch."""

    def __init__(
        self, pairs: Sequence[Pair], extra: Sequence[Pair], settings: DataSettings, seed: int, steps: int
    ) -> None:
        self.pairs, self.extra, self.settings, self.seed, self.steps = pairs, extra, settings, seed, steps
        # The median, so that one thumbnail among the photos is scaled up and doesn't shrink every crop.
        self.largest_crop = int(np.median([min(pair.size) for pair in pairs]))

    def __getitem__(self, index: tuple[int, int, int]) -> Batch:
        step, part, parts = index
        count = self.settings.batch_size // parts
        first = step * self.settings.batch_size + part * count
        stage = bisect.bisect_right(self.settings.crop_switch, step / self.steps)
        size = min(self.settings.crop_size[stage], self.largest_crop)
        samples = [self._sample(first + place, size) for place in range(count)]
        darks, references, dark_means, dark_readings, reference_means, seeds = zip(*samples, strict=True)
        return Batch(
            dark=_stack(darks),
            reference=_stack(references),
            dark_mean=torch.tensor(dark_means, dtype=torch.float32),
            dark_reading=torch.tensor(dark_readings, dtype=torch.float32),
            reference_mean=torch.tensor(reference_means, dtype=torch.float32),
            seed=torch.tensor(seeds),
        )

    def _sample(self, position: int, size: int) -> tuple[np.ndarray, np.ndarray, float, float, float, int]:
        settings = self.settings
        rng = np.random.default_rng([self.seed, 1, position])
        epoch, place = divmod(position, len(self.pairs))
        pair = self.pairs[_order(self.seed, epoch, len(self.pairs))[place]]
        shares = np.cumsum([settings.well_lit, settings.synthetic, settings.relit])
        kind = ("well_lit", "synthetic", "relit", "real")[np.searchsorted(shares, rng.random(), side="right")]
        if kind in ("well_lit", "synthetic") and self.extra and rng.random() < 0.5:
            pair = self.extra[int(rng.integers(len(self.extra)))]

        window = self._window(pair.size, size, rng)
        whole_dark, whole_reference = pair.read()
        assert whole_reference is not None
        reference = source = _cut(whole_reference, window, size)
        source_mean = reference_mean = pair.mean_lumas[-1]
        source_reading = pair.readings[-1]
        if kind == "well_lit":
            dark = reference
        elif kind == "synthetic" or whole_dark is None:
            dark, reference = darken(source, settings.camera, rng)
            reference_mean = _frame_mean(source_mean, source, reference)
        else:
            source, source_mean, source_reading = _cut(whole_dark, window, size), pair.mean_lumas[0], pair.readings[0]
            dark = relight(source, reference_mean / max(source_mean, 1e-3), rng) if kind == "relit" else source
        dark_mean = _frame_mean(source_mean, source, dark)
        dark_reading = source_reading
        if dark is not source:
            dark_reading = source_reading * (reading_of(dark) + 1e-12) / (reading_of(source) + 1e-12)
            dark_reading = min(dark_reading, source_reading + reading_of(dark))  # a lamp in a black crop

        both = np.stack([dark, reference])
        both = both[:, :: rng.choice([1, -1]), :: rng.choice([1, -1])]
        if settings.rotate and rng.random() < 0.5:
            both = both.swapaxes(1, 2)  # with the flips, this gives all eight turns and mirror images
        return both[0], both[1], dark_mean, dark_reading, reference_mean, int(rng.integers(2**62))

    def _window(self, shape: tuple[int, int], size: int, rng: np.random.Generator) -> Window:
        side, draw = min(size, *shape), rng.random()
        if draw >= 1 - self.settings.mosaic:
            strips = int(rng.integers(2, 5))
            return np.ix_(*(_spread(length, side, strips, rng) for length in shape))
        if draw < self.settings.zoom_out:
            side = int(rng.triangular(side, min(shape) + 1, min(shape) + 1))  # mostly close to the whole frame
        top, left = (rng.integers(length - side + 1) for length in shape)
        return slice(top, top + side), slice(left, left + side)


@lru_cache(maxsize=4)
def _order(seed: int, epoch: int, count: int) -> np.ndarray:
    return np.random.default_rng([seed, 0, epoch]).permutation(count)


def _frame_mean(mean: float, crop: np.ndarray, changed: np.ndarray) -> float:
    """Only the crop was changed; the rest of a frame with this `mean` is taken to change by the same factor."""
    return min(1.0, mean * (luma_of(changed) + 1e-4) / (luma_of(crop) + 1e-4))


def _spread(length: int, count: int, strips: int, rng: np.random.Generator) -> np.ndarray:
    """`count` of `length` rows or columns, as a few runs of neighbours, one from each part of the frame."""
    skipped = (np.arange(strips) + rng.random(strips)) / strips * (length - count + 1)
    return np.arange(count) + skipped.astype(int)[np.arange(count) * strips // count]


def _cut(pixels: np.ndarray, window: Window, size: int) -> np.ndarray:
    crop: np.ndarray = pixels[window].astype(np.float32)
    if len(crop) != size:
        crop = cv2.resize(crop, (size, size), interpolation=cv2.INTER_AREA)
    return (crop / np.iinfo(pixels.dtype).max).clip(0, 1)


def _stack(images: Sequence[np.ndarray]) -> Tensor:
    return torch.from_numpy(np.ascontiguousarray(np.stack(images), np.float32)).permute(0, 3, 1, 2)
