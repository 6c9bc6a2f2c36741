"""PSNR and SSIM of 8-bit HWC RGB arrays, and the GT-mean rescaling. None of it needs torch."""

import math

import cv2
import numpy as np

PSNR_CEILING = 100.0  # identical images would score infinity, which has no mean and no JSON
LUMA_WEIGHTS = (0.299, 0.587, 0.114)
SSIM_WINDOW = 11
_TAPS = cv2.getGaussianKernel(SSIM_WINDOW, 1.5, cv2.CV_32F)
_C1, _C2 = (0.01 * 255) ** 2, (0.03 * 255) ** 2
_TILE_HEIGHT, _TILE_WIDTH = 100, 200  # a tile's maps stay in the cache, and memory is the same at any image size


def psnr(output: np.ndarray, reference: np.ndarray) -> float:
    squared_error = cv2.norm(output, reference, cv2.NORM_L2SQR) / output.size
    return min(10 * math.log10(255**2 / squared_error), PSNR_CEILING) if squared_error else PSNR_CEILING


def ssim(output: np.ndarray, reference: np.ndarray) -> float:
    """Wang et al. 2004: Gaussian window, population covariance, no padding, the mean of the three channels."""
    border = SSIM_WINDOW - 1
    height, width = output.shape[0] - border, output.shape[1] - border
    total = 0.0
    for top in range(0, height, _TILE_HEIGHT):
        for left in range(0, width, _TILE_WIDTH):
            tile = np.s_[top : top + _TILE_HEIGHT + border, left : left + _TILE_WIDTH + border]
            total += _ssim_sum(output[tile], reference[tile])
    return total / (height * width * 3)


def match_mean(output: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """GT-mean: scale the output to the reference's mean luma, round and clip. A black output has no scale to find."""
    have, want = (np.dot(cv2.mean(image)[:3], LUMA_WEIGHTS) for image in (output, reference))
    if have == 0:
        return output
    return cv2.LUT(output, np.rint(np.arange(256) * (want / have)).clip(0, 255).astype(np.uint8))


def _ssim_sum(a: np.ndarray, b: np.ndarray) -> float:
    # With s = a + b and d = a - b, both of SSIM's factors take the form (S - D + 2C) / (S + D + 2C),
    # where S and D are the squared means of s and d, or their variances.
    mean_s, variance_s = _local_moments(cv2.add(a, b, dtype=cv2.CV_32F))
    mean_d, variance_d = _local_moments(cv2.subtract(a, b, dtype=cv2.CV_32F))
    mean_s *= mean_s
    mean_d *= mean_d
    mean_s += 2 * _C1
    variance_s += 2 * _C2
    similarity = (mean_s - mean_d) * (variance_s - variance_d)
    mean_s += mean_d
    variance_s += variance_d
    mean_s *= variance_s
    similarity /= mean_s
    inside = slice(SSIM_WINDOW // 2, -(SSIM_WINDOW // 2))
    return sum(cv2.sumElems(similarity[inside, inside]))


def _local_moments(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    centre = values[::8, ::8].mean()  # variances taken around it keep their digits in float32
    values -= centre
    mean = cv2.sepFilter2D(values, -1, _TAPS, _TAPS)
    values *= values
    variance = cv2.sepFilter2D(values, -1, _TAPS, _TAPS)
    variance -= np.multiply(mean, mean, out=values)
    mean += centre
    return mean, variance
