"""NIQE (Mittal, Soundararajan and Bovik 2013): how far a picture's statistics lie from those of pristine photos."""

import cv2
import numpy as np
from einops import rearrange

from lliediff.metrics.scene_statistics import fit_asymmetric, fit_neighbours, halve, normalise, to_grey
from lliediff.pretrained import NIQE_MODEL, find_model

BLOCK = 96


class Niqe:
    def __init__(self, download: bool = True) -> None:
        path = find_model(NIQE_MODEL, download)
        from scipy.io import loadmat

        pristine = loadmat(path)
        self.mean, self.covariance = pristine["mu_prisparam"].ravel(), pristine["cov_prisparam"]

    def __call__(self, rgb: np.ndarray) -> float | None:
        """None unless two blocks have texture, since their covariance is needed."""
        height, width = (side // BLOCK * BLOCK for side in rgb.shape[:2])
        grey = to_grey(rgb[:height, :width])
        features = np.hstack([_block_features(grey, BLOCK), _block_features(halve(grey), BLOCK // 2)])
        complete = features[np.isfinite(features).all(axis=1)]
        if len(complete) < 2:
            return None
        offset = self.mean - np.nanmean(features, axis=0)
        covariance = (self.covariance + np.cov(complete, rowvar=False)) / 2
        return float(np.sqrt(offset @ np.linalg.pinv(covariance, hermitian=True) @ offset))  # Eq. 10


def _block_features(grey: np.ndarray, block: int) -> np.ndarray:
    coefficients = normalise(grey, cv2.BORDER_REPLICATE)
    blocks = rearrange(coefficients, "(rows h) (columns w) -> (rows columns) h w", h=block, w=block)
    own = fit_asymmetric(blocks)
    features = [own.shape, (own.left_scale + own.right_scale) / 2]
    for fit in fit_neighbours(blocks):
        features += [fit.shape, fit.mean, fit.left_scale, fit.right_scale]
    return np.stack(features, axis=1)
