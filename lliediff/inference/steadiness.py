"""What one frame of a video hands to the next, so that tone changes slowly within a shot and at once at a cut."""

import math

import numpy as np
import torch
from torch import Tensor

from lliediff.inference.bands import map_pixels, shrink

_THUMBNAIL_SIDE = 32
_BLACK = 0.002  # keeps the ratios of nearly black blocks finite
_LARGEST_FLICKER = 0.25  # a larger step in log exposure is a light going on or off, and is followed at once


class Shot:
    """The memory of the frames since the last cut. `smoothing` is its time constant in seconds."""

    def __init__(self, smoothing: float) -> None:
        self.smoothing = smoothing
        self.inertia = 0.0  # the past's weight in the current frame; 0 on a shot's first
        self.statistics: list[Tensor] = []  # the network's, from the frame before
        self.log_gain = 0.0  # of the brightness setting, likewise
        self._seconds = 0.0
        self._dark, self._bright = _Exposure(), _Exposure()

    def admit(self, dark: np.ndarray, seconds: float) -> np.ndarray:
        """Take the next (H, W, 3) frame, and return it without the camera's flicker."""
        before = self._dark.look_at(dark)
        cut = before is None or is_cut(before, self._dark.thumbnail)
        self.inertia = 0.0 if cut else math.exp(-max(seconds - self._seconds, 0) / self.smoothing)
        self._seconds = seconds
        return self._dark.hold(dark, before, self.inertia)

    def release(self, bright: np.ndarray) -> np.ndarray:
        """Take that frame's result, and return it without the network's reaction to whatever came or went."""
        return self._bright.hold(bright, self._bright.look_at(bright), self.inertia)


class _Exposure:
    """Undoes the steps in exposure from frame to frame, and then lets go of them."""

    def __init__(self) -> None:
        self.thumbnail = np.empty(0)
        self.correction = np.zeros(3)

    def look_at(self, frame: np.ndarray) -> np.ndarray | None:
        """Keep this frame's thumbnail, and return the one before."""
        before = self.thumbnail
        self.thumbnail = shrink(frame, math.ceil(max(frame.shape) / _THUMBNAIL_SIDE)).numpy()
        return before if before.shape == self.thumbnail.shape else None

    def hold(self, frame: np.ndarray, before: np.ndarray | None, inertia: float) -> np.ndarray:
        if before is None or not inertia:
            self.correction = np.zeros(3)
            return frame
        owed = self.correction - exposure_step(before, self.thumbnail)
        # A small correction is let go of slowly, since the drift would show more than the error does.
        owed *= inertia ** (0.1 + np.square(owed / _LARGEST_FLICKER).mean())
        self.correction = owed.clip(-_LARGEST_FLICKER, _LARGEST_FLICKER)
        excess = torch.tensor(np.expm1(self.correction), dtype=torch.float32).view(3, 1, 1)
        # What is clipped didn't flicker, so white stays where it is.
        return map_pixels(lambda rgb: rgb * (1 + excess * (1 - rgb.square().square_().square_())), frame, frame.dtype)


def is_cut(before: np.ndarray, after: np.ndarray) -> bool:
    """Whether two (3, h, w) thumbnails differ in layout by nearly as much as their contrast, or sharply in light."""
    logs = _log_level(before), _log_level(after)
    if np.quantile(_departure(logs[1] - logs[0]), 0.75) > 0.02 + 0.7 * max(
        np.quantile(_departure(log), 0.75) for log in logs
    ):
        return True
    return bool(np.abs(exposure_step(before, after)).max() > _LARGEST_FLICKER)


def exposure_step(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Each channel's change in log exposure between two (3, h, w) thumbnails, whatever moved in them."""
    departure = _departure(_log_level(after) - _log_level(before))
    # In a still shot this drops the blocks that something entered. In a pan it keeps nearly all of them, and what
    # leaves one block enters the next.
    usual = departure <= 8 * np.quantile(departure, 0.75) + 0.005
    unclipped = usual & (np.maximum(before, after).max(axis=0) < 0.8)
    kept = unclipped if unclipped.any() else usual
    return np.log((after[:, kept].mean(axis=1) + _BLACK / 20) / (before[:, kept].mean(axis=1) + _BLACK / 20))


def _log_level(thumbnail: np.ndarray) -> np.ndarray:
    return np.log(thumbnail.mean(axis=0) + _BLACK)


def _departure(values: np.ndarray) -> np.ndarray:
    return np.abs(values - np.median(values))
