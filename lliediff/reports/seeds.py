"""One score of one row, over its seeds, and whether two rows differ by more than noise."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, stdev, variance

from lliediff.metrics.intervals import FEW_IMAGES, Estimate, Images, estimate, paired_difference, values_of


@dataclass(frozen=True)
class Repeated:
    metric: str
    images: Images  # each image's mean over the seeds
    seed_means: list[float]

    @property
    def estimate(self) -> Estimate:
        return estimate(list(values_of(self.images, self.metric).values()))

    @property
    def spread(self) -> float | None:
        return stdev(self.seed_means) if len(self.seed_means) > 1 else None


@dataclass(frozen=True)
class Difference:
    over_images: Estimate
    seed_margin: float | None  # half the width of Welch's 95% interval; one seed gives none

    @property
    def verdict(self) -> str:
        if self.over_images.count < FEW_IMAGES:
            return "unknown: few images"
        if not self.over_images.is_significant:
            return "no"
        if self.seed_margin is None:
            return "unknown: one seed"
        return "yes" if abs(self.over_images.mean) > self.seed_margin else "no"


def over_seeds(runs: Sequence[Images], metric: str) -> Repeated | None:
    """Only the images that every seed has a value for count, so that the seeds' means compare."""
    values = [values_of(images, metric) for images in runs]
    stems = [stem for stem in values[0] if all(stem in seed for seed in values)] if values else []
    if not stems:
        return None
    images = {stem: {metric: fmean(seed[stem] for seed in values)} for stem in stems}
    return Repeated(metric, images, [fmean(seed[stem] for stem in stems) for seed in values])


def difference(row: Repeated, baseline: Repeated) -> Difference | None:
    over_images = paired_difference(row.images, baseline.images, row.metric)
    if over_images is None:
        return None
    return Difference(over_images, _welch_margin(row.seed_means, baseline.seed_means))


def _welch_margin(*samples: list[float]) -> float | None:
    if min(map(len, samples)) < 2:
        return None
    from scipy.special import stdtrit

    errors = [variance(sample) / len(sample) for sample in samples]
    if not any(errors):
        return 0.0
    freedom = sum(errors) ** 2 / sum(e**2 / (len(sample) - 1) for e, sample in zip(errors, samples, strict=True))
    return float(stdtrit(freedom, 0.975)) * math.sqrt(sum(errors))
