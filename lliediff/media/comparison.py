"""A before-and-after picture."""

import math
from dataclasses import replace

import numpy as np

from lliediff.media.photo import Photo

LONGEST_SIDE = 4096  # of each half


def side_by_side(before: Photo, after: Photo) -> Photo:
    """The input on the left, the result on the right."""
    height, width = before.rgb.shape[:2]
    factor = math.ceil(max(height, width) / LONGEST_SIDE)

    def join(*halves: np.ndarray) -> np.ndarray:
        if factor > 1:
            import cv2

            size = math.ceil(width / factor), math.ceil(height / factor)
            halves = tuple(cv2.resize(half, size, interpolation=cv2.INTER_AREA) for half in halves)
        return np.hstack(halves)

    alpha = None if after.alpha is None else join(after.alpha, after.alpha)
    return replace(after, rgb=join(before.rgb, after.rgb), alpha=alpha, exif=None)
