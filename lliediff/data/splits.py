"""Opens a data set: decodes and checks every image before any work starts, and splits it by scene."""

import hashlib
import os
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property, partial
from importlib.resources import files
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from lliediff.data.camera import darken
from lliediff.data.layouts import find_dataset
from lliediff.data.pairing import Sample
from lliediff.data.scenes import group_scenes, hold_out_scenes
from lliediff.data.settings import DataSettings
from lliediff.errors import UserError
from lliediff.media.photos import find_photos, read_rgb
from lliediff.ops.fingerprints import fingerprint
from lliediff.ops.levelling import meter
from lliediff.ops.pixels import LUMA_WEIGHTS, to_tensor

Pixels = tuple[np.ndarray | None, np.ndarray | None]

# The colour photos inside scikit-image's wheel, with one of the two views of the motorcycle.
EMBEDDED_PHOTOS = ("astronaut.png", "chelsea.png", "coffee.png", "ihc.png", "motorcycle_left.png", "rocket.jpg")
SHOTS_PER_HELD_OUT_PHOTO = 2


@dataclass(frozen=True)
class Pair:
    """A dark image and its reference. A synthetic training pair has no dark image, and an unpaired one no reference."""

    stem: str
    size: tuple[int, int]
    read: Callable[[], Pixels]
    digest: str
    fingerprints: list[str]
    mean_lumas: list[float]  # of the images that it has, the dark one first
    readings: list[float]  # likewise, of `levelling.meter`
    files: Sample | None  # None if the pixels are not those of files


@dataclass
class _Held:
    """Stands in for reading the files again. Unlike a closure, it can travel to a loader process."""

    pixels: Pixels = field(repr=False)

    def __call__(self) -> Pixels:
        return self.pixels


class _References(Sequence[np.ndarray]):
    """Reads each reference when it is asked for, so that a large set is never in memory at once."""

    def __init__(self, pairs: Sequence[Pair]) -> None:
        self.pairs = pairs

    def __len__(self) -> int:
        return len(self.pairs)

    def __getitem__(self, index: Any) -> Any:
        return self.pairs[index].read()[1]


class Splits:
    """Each split is decoded when it is first asked for, so `eval` never reads the training images."""

    def __init__(self, settings: DataSettings, *, for_training: bool) -> None:
        self.settings = settings
        self.synthetic = settings.name == "synthetic"
        self._cache_left = settings.cache_gb * 2**30
        if self.synthetic:
            embedded = [Path(str(files("skimage") / "data" / name)) for name in EMBEDDED_PHOTOS]
            self._pool = _well_lit(_photos_in(settings.root) if settings.root else embedded)
            self._official_test: list[Sample] = []
            self.notes = ["The dark images are synthetic."]
        else:
            dataset = find_dataset(settings.name, Path(str(settings.root)))
            self._pool, self._official_test, self.notes = dataset.train, dataset.test, list(dataset.notes)
            if for_training and not self._pool:
                raise UserError(f"{settings.root} has no pairs to train on as data={settings.name}")
        if settings.limit:
            self._official_test = self._official_test[: settings.limit]
            self._pool = self._pool[:: max(1, len(self._pool) // settings.limit)][: settings.limit]
            self.notes.append(f"At most {settings.limit} images of each split were used.")

    @property
    def has_test_split(self) -> bool:
        return bool(self._official_test)

    @property
    def train(self) -> list[Pair]:
        return self._by_scene["train"]

    @cached_property
    def validation(self) -> list[Pair]:
        return self._darkened(self._by_scene["validation"])

    @cached_property
    def test(self) -> list[Pair]:
        if self._official_test:
            return self._open(self._official_test, shrink=False)
        self.notes.append("There is no official test split: whole scenes were held out as one.")
        return self._darkened(self._by_scene["test"])

    @cached_property
    def everything(self) -> list[Pair]:
        if self._official_test and self._pool:
            raise UserError(f"{self.settings.root} has a training and a test split; give data.root the one to score")
        return self._darkened(self._open(self._official_test or self._pool, shrink=self.synthetic))

    @cached_property
    def extra(self) -> list[Pair]:
        folder = self.settings.extra_photos_dir
        return self._open(_well_lit(_photos_in(folder)), shrink=True) if folder else []

    @cached_property
    def _by_scene(self) -> dict[str, list[Pair]]:
        settings = self.settings
        pairs = self._open(self._pool, shrink=self.synthetic)
        scenes = group_scenes(_References(pairs))
        shares = {"test": 0 if self._official_test else settings.test_fraction}
        shares["validation"] = settings.validation_fraction
        splits = {}
        for name, share in shares.items():
            if share and len(set(scenes)) < 2:
                raise UserError(
                    f"{settings.root or settings.name} has too few different scenes to hold some out for {name}; "
                    f"{'raise data.limit' if settings.limit else 'add images'}, or set data.{name}_fraction=0"
                )
            held = hold_out_scenes(scenes, share, settings.split_seed) if share else set()
            splits[name] = [pair for index, pair in enumerate(pairs) if index in held]
            pairs = [pair for index, pair in enumerate(pairs) if index not in held]
            scenes = [scene for index, scene in enumerate(scenes) if index not in held]
        return splits | {"train": pairs}

    def _open(self, samples: Sequence[Sample], *, shrink: bool) -> list[Pair]:
        def open_one(sample: Sample) -> Pair:
            read = partial(_read_shrunk, sample.dark, self.settings.longest_side) if shrink else partial(_read, sample)
            pixels = read()
            self._cache_left -= sum(image.nbytes for image in pixels if image is not None)
            return _describe(sample.stem, pixels, read if self._cache_left < 0 else None, None if shrink else sample)

        pool = ThreadPoolExecutor(min(16, os.cpu_count() or 1))
        try:
            return list(pool.map(open_one, samples))
        finally:
            pool.shutdown(cancel_futures=True)  # a bad file is reported at once

    def _darkened(self, pairs: list[Pair]) -> list[Pair]:
        """Fixed dark shots of held-out photos: the same for every run, whatever its seed."""
        if not self.synthetic:
            return pairs
        shots = []
        for pair in pairs:
            for number in range(1, SHOTS_PER_HELD_OUT_PHOTO + 1):
                shoot = partial(_shoot, pair, self.settings, number)
                shots.append(_describe(f"{pair.stem}-{number}", shoot(), shoot, None))
        return shots


def fingerprint_of(pairs: Iterable[Pair]) -> str:
    """A hash of the pairs' pixels, in order. It is the same wherever the files lie and however they are packed."""
    return hashlib.sha256("".join(pair.digest for pair in pairs).encode()).hexdigest()


def luma_of(image: np.ndarray) -> float:
    return float(np.dot(cv2.mean(image)[:3], LUMA_WEIGHTS))


def reading_of(image: np.ndarray) -> float:
    return float(meter(to_tensor(image)))


def _photos_in(folder: str) -> list[Path]:
    if not Path(folder).is_dir():
        raise UserError(f"{folder} is not a folder")
    if photos := find_photos(Path(folder), recursive=True):
        return photos
    raise UserError(f"{folder} holds no photos")


def _well_lit(photos: list[Path]) -> list[Sample]:
    unique = len({photo.stem.casefold() for photo in photos}) == len(photos)
    return [
        Sample(photo.stem if unique else f"{index}-{photo.stem}", photo, None) for index, photo in enumerate(photos)
    ]


def _read(sample: Sample) -> Pixels:
    dark, reference = read_rgb(sample.dark), read_rgb(sample.reference) if sample.reference else None
    if reference is not None and dark.shape != reference.shape:
        raise UserError(
            f"{sample.dark} is {dark.shape[1]}×{dark.shape[0]}, but its reference "
            f"{sample.reference} is {reference.shape[1]}×{reference.shape[0]}"
        )
    return dark, reference


def _read_shrunk(path: Path, longest_side: int) -> Pixels:
    return None, _shrink(read_rgb(path), longest_side)


def _shrink(pixels: np.ndarray, longest_side: int) -> np.ndarray:
    scale = longest_side / max(pixels.shape[:2])
    if scale >= 1:
        return pixels
    height, width = (max(1, round(side * scale)) for side in pixels.shape[:2])
    return cv2.resize(pixels, (width, height), interpolation=cv2.INTER_AREA)


def _shoot(pair: Pair, settings: DataSettings, number: int) -> Pixels:
    _, photo = pair.read()
    assert photo is not None
    rng = np.random.default_rng([settings.split_seed, int(pair.digest, 16), number])
    dark, reference = darken(photo.astype(np.float32) / np.iinfo(photo.dtype).max, settings.camera, rng)
    return np.rint(dark * 255).astype(np.uint8), np.rint(reference * 255).astype(np.uint8)


def _describe(stem: str, pixels: Pixels, read: Callable[[], Pixels] | None, sample: Sample | None) -> Pair:
    images = [np.ascontiguousarray(image) for image in pixels if image is not None]
    digest = hashlib.sha256()
    for image in images:
        digest.update(image.data)
    return Pair(
        stem=stem,
        size=(images[0].shape[0], images[0].shape[1]),
        read=read or _Held(pixels),
        digest=digest.hexdigest(),
        fingerprints=[fingerprint(image) for image in images],
        mean_lumas=[luma_of(image) / np.iinfo(image.dtype).max for image in images],
        readings=[reading_of(image[::3, ::3]) for image in images],
        files=sample,
    )
