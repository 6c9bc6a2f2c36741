"""Marks the places where a network looks at the whole picture at once."""

from torch import Tensor, nn


class WholeImageMean(nn.Identity):
    """Passes on a (B, ...) tensor that is a mean over all pixels.

    Tiled inference hooks these modules to give every tile the whole picture's value.
    """

    def blend(self, mean: Tensor, earlier: Tensor, inertia: float) -> Tensor:
        """Draw a video frame's statistic towards that of the frame before."""
        return mean.lerp(earlier, inertia)


class WholeImageReading(WholeImageMean):
    """A positive mean that a lamp can multiply many times over, and which therefore blends by ratio."""

    def blend(self, mean: Tensor, earlier: Tensor, inertia: float) -> Tensor:
        return mean.clamp(min=1e-12) ** (1 - inertia) * earlier.clamp(min=1e-12) ** inertia if inertia else mean
