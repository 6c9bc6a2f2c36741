"""Means over images with bootstrap intervals, and paired differences between two runs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

RESAMPLES = 10_000
FEW_IMAGES = 10  # with fewer, a bootstrap interval is far too narrow to decide anything
_DRAWS_AT_ONCE = 1 << 20

Images = Mapping[str, Mapping[str, float | None]]


@dataclass(frozen=True)
class Estimate:
    mean: float
    interval: tuple[float, float] | None  # 95%; one image gives none
    count: int

    @property
    def excludes_zero(self) -> bool:
        return self.interval is not None and not self.interval[0] <= 0 <= self.interval[1]

    @property
    def is_significant(self) -> bool:
        return self.count >= FEW_IMAGES and self.excludes_zero


def estimate(values: Sequence[float]) -> Estimate:
    """The mean, with a percentile bootstrap interval. The same values, in any order, give the same interval."""
    sample = np.sort(np.asarray(values, dtype=np.float64))
    if len(sample) == 1:
        return Estimate(float(sample[0]), None, 1)
    random = np.random.default_rng(0)
    rows = max(1, _DRAWS_AT_ONCE // len(sample))
    means = [
        random.choice(sample, (min(rows, RESAMPLES - done), len(sample))).mean(axis=1)
        for done in range(0, RESAMPLES, rows)
    ]
    low, high = np.percentile(np.concatenate(means), [2.5, 97.5])
    return Estimate(float(sample.mean()), (float(low), float(high)), len(sample))


def values_of(images: Images, name: str) -> dict[str, float]:
    """One metric's value for each image that has one."""
    return {stem: value for stem, scores in images.items() if (value := scores.get(name)) is not None}


def paired_difference(images: Images, baseline: Images, name: str) -> Estimate | None:
    """`images` minus `baseline`, image by image, over the stems that both scored; None if they share none."""
    ours, theirs = values_of(images, name), values_of(baseline, name)
    differences = [value - theirs[stem] for stem, value in ours.items() if stem in theirs]
    return estimate(differences) if differences else None
