"""BRISQUE (Mittal, Moorthy and Bovik 2012): a support-vector regression from scene statistics to human ratings."""

import cv2
import numpy as np

from lliediff.metrics.scene_statistics import fit_neighbours, fit_symmetric, halve, normalise, to_grey
from lliediff.pretrained import BRISQUE_MODEL, BRISQUE_RANGES, find_model


class Brisque:
    def __init__(self, download: bool = True) -> None:
        header, _, rows = find_model(BRISQUE_MODEL, download).read_text().partition("SV\n")  # libsvm's text format
        settings = dict(line.split(maxsplit=1) for line in header.splitlines())
        self.gamma, self.rho = float(settings["gamma"]), float(settings["rho"])
        _, self.low, self.high = np.loadtxt(find_model(BRISQUE_RANGES, download), skiprows=2).T
        lines = [line.replace(":", " ").split() for line in rows.splitlines()]  # weight, then index:value unless 0
        self.weights = np.array([float(line[0]) for line in lines])
        self.vectors = np.zeros((len(lines), len(self.low)))
        for vector, line in zip(self.vectors, lines, strict=True):
            vector[np.array(line[1::2], dtype=int) - 1] = line[2::2]

    def __call__(self, rgb: np.ndarray) -> float | None:
        """None for a picture too flat to fit."""
        grey = to_grey(rgb)
        features = np.array(_features(grey) + _features(halve(grey)))
        if not np.isfinite(features).all():
            return None
        scaled = 2 * (features - self.low) / (self.high - self.low) - 1
        return float(self.weights @ np.exp(-self.gamma * np.square(self.vectors - scaled).sum(axis=1)) - self.rho)


def _features(grey: np.ndarray) -> list[float]:
    coefficients = normalise(grey, cv2.BORDER_CONSTANT)
    features = list(fit_symmetric(coefficients))
    for fit in fit_neighbours(coefficients[None]):
        features += [fit.shape[0], fit.mean[0], fit.left_deviation[0] ** 2, fit.right_deviation[0] ** 2]
    return features
