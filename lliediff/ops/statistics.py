"""Marks the places where a network looks at the whole picture at once."""

from torch import nn


class WholeImageMean(nn.Identity):
    """Passes on a (B, ...) tensor that is a mean over all pixels.

    Tiled inference hooks these modules to give every tile the whole picture's value.
    """
