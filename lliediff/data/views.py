"""Recognising one scene from two camera positions, which fingerprints can't: local features that move together."""

from dataclasses import dataclass

import cv2
import numpy as np

_LONGER_SIDE = 360
_FEATURES = 300
_AGREEING_FEATURES = 12


@dataclass(frozen=True)
class Landmarks:
    positions: np.ndarray  # (N, 2)
    descriptors: np.ndarray  # (N, 256) of ±1, so that matching is a matrix product


def find_landmarks(rgb: np.ndarray) -> Landmarks:
    grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
    scale = min(1, _LONGER_SIDE / max(grey.shape))
    size = (max(1, round(grey.shape[1] * scale)), max(1, round(grey.shape[0] * scale)))
    grey = cv2.resize(grey, size, interpolation=cv2.INTER_AREA)
    grey = cv2.equalizeHist((grey // 256).astype(np.uint8) if grey.dtype == np.uint16 else grey)
    detector = cv2.ORB.create(_FEATURES, nlevels=4, edgeThreshold=16)
    points, descriptors = detector.detectAndCompute(grey, None) if min(size) > 32 else ((), None)
    if descriptors is None:
        return Landmarks(np.zeros((0, 2), np.float32), np.zeros((0, 256), np.float32))
    positions = np.array([point.pt for point in points], np.float32)
    return Landmarks(positions, np.unpackbits(np.asarray(descriptors, np.uint8), axis=1).astype(np.float32) * 2 - 1)


def views_overlap(first: Landmarks, second: Landmarks) -> bool:
    """Whether one shift, turn and zoom carries enough of the first picture's landmarks onto the second's."""
    if min(len(first.positions), len(second.positions)) < _AGREEING_FEATURES:
        return False
    agreement = first.descriptors @ second.descriptors.T
    best, own = agreement.argmax(1), np.arange(len(agreement))
    close = agreement[own, best] >= 256 - 2 * 48  # at most 48 bits differ
    mutual = own[close][agreement[:, best[close]].argmax(0) == own[close]]
    if len(mutual) < _AGREEING_FEATURES:
        return False
    _, agreeing = cv2.estimateAffinePartial2D(first.positions[mutual], second.positions[best[mutual]], maxIters=300)
    # One corner is found at several scales; count places, not features.
    places = np.unique(first.positions[mutual][agreeing.ravel() > 0] // 8, axis=0)
    return len(places) >= _AGREEING_FEATURES
