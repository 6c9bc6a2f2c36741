"""Draws the README's picture: python experiments/before_after.py docs/before_after.jpg"""

import sys
from pathlib import Path

import numpy as np
from skimage import data

import lliediff
from lliediff.data.camera import Camera, darken
from lliediff.media.photos import write_rgb

camera = Camera(stops=(5, 5), photons=(8000, 8000), read_noise=(2, 2))
dark, _ = darken(data.coffee().astype(np.float32) / 255, camera, np.random.default_rng(0))
shot = np.rint(dark * 255).astype(np.uint8)
write_rgb(Path(sys.argv[1]), np.hstack([shot, lliediff.load()(shot)]))
