"""Training losses. Each takes an output and its reference, (B, 3, H, W) in [0, 1], and gives a scalar."""

from lliediff.losses.lacl import LACL
from lliediff.losses.weighted import WeightedLoss

__all__ = ["LACL", "WeightedLoss"]
