"""The natural-scene statistics under NIQE and BRISQUE, computed as the authors' MATLAB programs compute them."""

from functools import cache
from math import exp, gamma
from typing import NamedTuple

import cv2
import numpy as np

_SIGMA = 7 / 6
_WINDOW = cv2.getGaussianKernel(7, _SIGMA)
_HALVING_TAPS = np.array([-3, -9, 29, 111, 111, 29, -9, -3]) / 256  # MATLAB's antialiased bicubic kernel
_GREY_WEIGHTS = np.array([[0.298936021293775, 0.587043074451121, 0.114020904255103]])  # MATLAB's rgb2gray
_NEIGHBOURS = ((0, 1), (1, 0), (1, 1), (1, -1))
_ROUNDING_NOISE = 1e-9


class Fit(NamedTuple):
    """Asymmetric generalised Gaussians, one for each block. A block with an empty side has NaN there."""

    shape: np.ndarray
    left_deviation: np.ndarray
    right_deviation: np.ndarray
    left_scale: np.ndarray
    right_scale: np.ndarray
    mean: np.ndarray


def to_grey(rgb: np.ndarray) -> np.ndarray:
    grey = np.empty(rgb.shape[:2])
    for top in range(0, len(rgb), 64):  # in strips, since all three channels as float64 would set the peak memory
        np.rint(cv2.transform(rgb[top : top + 64].astype(np.float64), _GREY_WEIGHTS), out=grey[top : top + 64])
    return grey


def halve(grey: np.ndarray) -> np.ndarray:
    """MATLAB's `imresize(grey, 0.5)`."""
    smooth = cv2.sepFilter2D(grey, -1, _HALVING_TAPS, _HALVING_TAPS, anchor=(3, 3), borderType=cv2.BORDER_REFLECT)
    return np.ascontiguousarray(smooth[::2, ::2])


def normalise(grey: np.ndarray, border: int) -> np.ndarray:
    """Mean-subtracted, contrast-normalised coefficients (Mittal et al. 2012, Eq. 1)."""
    mean: np.ndarray = cv2.sepFilter2D(grey, -1, _WINDOW, _WINDOW, borderType=border)
    variance: np.ndarray = cv2.sepFilter2D(grey * grey, -1, _WINDOW, _WINDOW, borderType=border)
    centred = (grey - mean).astype(np.float32)
    mean *= mean
    variance -= mean
    flat = np.abs(centred) < _ROUNDING_NOISE
    centred[flat] = _rounding_residue(grey[flat])
    centred /= np.sqrt(np.abs(variance.astype(np.float32))) + 1
    return centred


def fit_neighbours(blocks: np.ndarray) -> list[Fit]:
    """Fits to the products of neighbours, in four directions that wrap around each (N, H, W) block."""
    return [fit_asymmetric(blocks * np.roll(blocks, shift, axis=(1, 2))) for shift in _NEIGHBOURS]


def fit_asymmetric(blocks: np.ndarray) -> Fit:
    """Moment matching (Lasmar et al. 2009)."""
    size = blocks[0].size
    sides = []
    for side in (np.minimum(blocks, 0), np.maximum(blocks, 0)):
        counts = np.array([cv2.countNonZero(block) for block in side])
        sums = np.array([[cv2.norm(block, norm) for norm in (cv2.NORM_L1, cv2.NORM_L2SQR)] for block in side])
        sides.append((counts, *sums.T))
    (left_count, left_sum, left_squares), (right_count, right_sum, right_squares) = sides
    with np.errstate(invalid="ignore", divide="ignore"):
        left, right = np.sqrt(left_squares / left_count), np.sqrt(right_squares / right_count)
        skew = left / right
        ratio = (left_sum + right_sum) ** 2 / (size * (left_squares + right_squares))
        ratio *= (skew**3 + 1) * (skew + 1) / (skew**2 + 1) ** 2
    shapes, ratios, scales = _shape_table()
    nearest = np.searchsorted((ratios[1:] + ratios[:-1]) / 2, np.nan_to_num(ratio))  # MATLAB takes the first for NaN
    scale = scales[nearest]
    return Fit(shapes[nearest], left, right, left * scale, right * scale, (right - left) * np.sqrt(ratios[nearest]))


def fit_symmetric(values: np.ndarray) -> tuple[float, float]:
    """The shape and variance of a generalised Gaussian (Sharifi and Leon-Garcia 1995); NaN if all values are 0."""
    variance, magnitude = (cv2.norm(values, norm) / values.size for norm in (cv2.NORM_L2SQR, cv2.NORM_L1))
    if magnitude == 0:
        return np.nan, np.nan
    shapes, ratios, _ = _shape_table()
    return shapes[np.abs(variance / magnitude**2 - 1 / ratios).argmin()], variance


def _rounding_residue(levels: np.ndarray) -> np.ndarray:
    """What is left of flat areas when their mean is summed tap by tap, as in the authors' programs.

    The fits count signs, so this noise moves BRISQUE by up to a point. OpenCV's own would differ between machines.
    """
    taps = np.array([exp(-(x * x + y * y) / (2 * _SIGMA * _SIGMA)) for x in range(-3, 4) for y in range(-3, 4)])
    taps /= taps.cumsum()[-1]  # unlike `sum`, `cumsum` fixes the order of the additions
    taps /= taps.reshape(7, 7).cumsum(axis=0)[-1].cumsum()[-1]
    distinct = np.unique(levels)
    return (distinct - sum(tap * distinct for tap in taps))[np.searchsorted(distinct, levels)]


@cache
def _shape_table() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The authors' grid of shapes, with (E|x|)² / E[x²] and scale / deviation at each."""
    shapes = np.arange(200, 10001) / 1000
    first, second, third = (np.array([gamma(order / shape) for shape in shapes.tolist()]) for order in (1, 2, 3))
    return shapes, second**2 / (first * third), np.sqrt(first / third)
