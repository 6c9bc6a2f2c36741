"""The metrics as one torchmetrics Metric, for validation and evaluation on any number of ranks."""

from collections.abc import Sequence

from torch import Tensor, distributed
from torchmetrics import Metric

from lliediff.metrics.catalog import MetricSet, Scores
from lliediff.ops.pixels import to_pixels


class ImageScorer(Metric):
    """Keeps each image's scores under its stem, so an image that two ranks saw counts once.

    `names=None` is the default set; `missing` then says which of it can't run, and why.
    """

    is_differentiable = False
    full_state_update = True

    def __init__(self, names: Sequence[str] | None, paired: bool) -> None:
        # Stems are not tensors, so `compute` joins the ranks itself. Every rank must take part, hence no cache.
        super().__init__(sync_on_compute=False, compute_with_cache=False)
        self.metric_set = MetricSet(names, paired)
        self.missing = self.metric_set.missing
        self._images: dict[str, Scores] = {}

    def update(self, stem: str, output: Tensor, reference: Tensor | None = None) -> None:
        """Score one CHW image in [0, 1], as it would be saved: rounded to 8 bits."""
        self._images[stem] = self.metric_set.score(
            stem, to_pixels(output), None if reference is None else to_pixels(reference), str(output.device)
        )

    def forward(self, stem: str, output: Tensor, reference: Tensor | None = None) -> Scores:
        self.update(stem, output, reference)
        return self._images[stem]

    def compute(self) -> dict[str, Scores]:
        """Every rank's scores, by stem. A value is None where the metric is not defined for that image."""
        shares = [self._images]
        if distributed.is_available() and distributed.is_initialized():
            shares *= distributed.get_world_size()
            distributed.all_gather_object(shares, self._images)
        joined = {stem: scores for share in reversed(shares) for stem, scores in share.items()}
        return dict(sorted(joined.items()))

    def reset(self) -> None:
        super().reset()
        self._images = {}

    @property
    def update_called(self) -> bool:
        return True  # a rank with no image is no mistake to warn of
