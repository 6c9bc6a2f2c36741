"""Which photos show one scene: for a validation split that doesn't leak, and for finding test images in training."""

import random
from collections import defaultdict, deque
from collections.abc import Mapping, Sequence

import numpy as np

from lliediff.data.views import Landmarks, find_landmarks, views_overlap
from lliediff.ops.fingerprints import fingerprint, grey_thumbnail, likeness, sign_bits

# Limits on `likeness`. An audit must not accuse, so it asks for much. A split loses little by joining two scenes,
# so it asks for less, and also joins pictures whose thumbnails correlate (a scene with some objects moved).
SAME_SCENE = 0.78
POSSIBLY_SAME_SCENE = 0.68
POSSIBLY_SAME_LAYOUT = 0.8
NEIGHBOURS = 16  # earlier scenes searched for another view of each one: a shoot's files are named in sequence
_BLOCK = 256  # rows compared at once, which keeps memory linear


def group_scenes(references: Sequence[np.ndarray]) -> list[int]:
    """A scene number for each RGB picture, counted in order of first appearance. In doubt, pictures are joined.

    Shots from one position are found anywhere in the sequence; reframed ones only among their neighbours.
    """
    if not len(references):
        return []
    scenes = _group_by_likeness(references)
    recent: deque[tuple[int, Landmarks]] = deque(maxlen=NEIGHBOURS)
    for index in sorted(np.unique(scenes, return_index=True)[1].tolist()):
        landmarks = find_landmarks(references[index])
        for other, other_landmarks in recent:
            if scenes[other] != scenes[index] and views_overlap(landmarks, other_landmarks):
                scenes[scenes == scenes[index]] = scenes[other]
        recent.append((index, landmarks))
    numbers: dict[int, int] = {}
    return [numbers.setdefault(scene, len(numbers)) for scene in scenes.tolist()]


def _group_by_likeness(references: Sequence[np.ndarray]) -> np.ndarray:
    prints, thumbnails = zip(*((fingerprint(rgb), grey_thumbnail(rgb).ravel()) for rgb in references), strict=True)
    signs, layouts = sign_bits(prints), np.stack(thumbnails)
    layouts -= layouts.mean(1, keepdims=True)
    layouts /= np.maximum(np.linalg.norm(layouts, axis=1, keepdims=True), 1e-2)
    scenes = np.unique(prints, return_inverse=True)[1]
    for start in range(0, len(prints), _BLOCK):
        rows = slice(start, start + _BLOCK)
        alike = likeness(signs[rows], signs) >= POSSIBLY_SAME_SCENE
        alike |= layouts[rows] @ layouts.T >= POSSIBLY_SAME_LAYOUT
        for index, row in enumerate(alike, start):
            if (joined := scenes[row & (scenes != scenes[index])]).size:
                scenes[np.isin(scenes, joined)] = scenes[index]
    return scenes


def hold_out_scenes(scenes: Sequence[int], fraction: float, seed: int) -> set[int]:
    """Indices of whole scenes that make up about `fraction` of the pictures.

    At least one scene is held out and at least one is kept, so the result is empty only for a single scene or a
    fraction of 0.
    """
    members = defaultdict(list)
    for index, scene in enumerate(scenes):
        members[scene].append(index)
    if fraction <= 0 or len(members) < 2:
        return set()
    generator = random.Random(seed)  # `random()` alone is promised to stay the same between Python versions
    draws = [generator.random() for _ in scenes]  # one a picture: joining two scenes doesn't reshuffle the rest
    shuffled = sorted(members.values(), key=lambda indices: draws[indices[0]])
    wanted = round(fraction * len(scenes))
    held_out: set[int] = set()
    for indices in shuffled:
        if len(held_out) + len(indices) <= min(wanted, len(scenes) - 1):
            held_out.update(indices)
    smallest = min(shuffled, key=len)
    return held_out or set(smallest)


def closest_matches(test: Sequence[str], train: Sequence[str]) -> list[tuple[str, int] | None]:
    """For each test fingerprint, "identical" or "same_scene" and the index of its match in `train`; or None."""
    if not train:
        return [None] * len(test)
    exact = {mark: index for index, mark in enumerate(train)}
    train_signs = sign_bits(train)
    matches: list[tuple[str, int] | None] = []
    for start in range(0, len(test), _BLOCK):
        block = test[start : start + _BLOCK]
        for mark, row in zip(block, likeness(sign_bits(block), train_signs), strict=True):
            if mark in exact:
                matches.append(("identical", exact[mark]))
            else:
                matches.append(("same_scene", int(row.argmax())) if row.max() >= SAME_SCENE else None)
    return matches


def find_overlap(test: Mapping[str, Sequence[str]], train: Sequence[str]) -> dict[str, list[str]]:
    """Test stems with a picture (input or reference) that stands in training. A stem is in one list at most."""
    stems = [stem for stem, marks in test.items() for _ in marks]
    matches = closest_matches([mark for marks in test.values() for mark in marks], train)
    found = {(stem, match[0]) for stem, match in zip(stems, matches, strict=True) if match}
    return {
        "identical": [stem for stem in test if (stem, "identical") in found],
        "same_scene": [stem for stem in test if (stem, "same_scene") in found and (stem, "identical") not in found],
    }
