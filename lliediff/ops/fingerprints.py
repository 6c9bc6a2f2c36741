"""A 256-bit fingerprint that recognises a picture, and other shots of its scene, without showing it.

The first 224 bits are the signs of the lowest cosine frequencies of the grey picture, which exposure, size and
compression hardly change. The last 32 are a checksum of the exact pixels.
"""

import zlib
from collections.abc import Sequence

import cv2
import numpy as np

SIGN_BITS = 224
_SIDE = 32
_LOWEST_FREQUENCIES = np.argsort((np.indices((_SIDE, _SIDE)) ** 2).sum(0).ravel(), kind="stable")[1 : SIGN_BITS + 1]
_ROUNDING_NOISE = 1e-5  # of the picture's mean; a flat picture must give no signs rather than random ones
_FEWEST_SIGNS = 32
_BAND = 64


def grey_thumbnail(rgb: np.ndarray) -> np.ndarray:
    """(H, W, 3) -> (32, 32) float32. Shrunk in floats, since a dark photo has few levels to lose."""
    grey = np.empty(rgb.shape[:2], np.float32)
    for top in range(0, len(rgb), _BAND):  # a float copy of a whole large photo would be most of the memory
        grey[top : top + _BAND] = cv2.cvtColor(rgb[top : top + _BAND].astype(np.float32), cv2.COLOR_RGB2GRAY)
    return cv2.resize(grey, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA)


def fingerprint(rgb: np.ndarray) -> str:
    """(H, W, 3) uint8 or uint16 -> 64 hex digits."""
    spectrum = cv2.dct(grey_thumbnail(rgb).astype(np.float64)).ravel()
    signs = spectrum[_LOWEST_FREQUENCIES] > _ROUNDING_NOISE * spectrum[0] / _SIDE
    eight_bit = (rgb >> 8).astype(np.uint8) if rgb.dtype == np.uint16 else rgb
    checksum = zlib.crc32(np.ascontiguousarray(eight_bit).data, zlib.crc32(repr(rgb.shape).encode()))
    return f"{np.packbits(signs).tobytes().hex()}{checksum:08x}"


def sign_bits(fingerprints: Sequence[str]) -> np.ndarray:
    """(N, 224) zeros and ones, as floats so that comparing them is a matrix product."""
    packed = np.frombuffer(bytes.fromhex("".join(fingerprints)), np.uint8).reshape(len(fingerprints), 32)
    return np.unpackbits(packed, axis=1)[:, :SIGN_BITS].astype(np.float32)


def likeness(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The share of set `sign_bits` that each pair has in common, (N, M): 1 for one picture, about 0.5 by chance.

    Unset bits don't count, and nor do pictures with hardly any structure: blank walls would all be one scene.
    """
    first_count, second_count = first.sum(1)[:, None], second.sum(1)[None]
    shared = 2 * (first @ second.T) / np.maximum(first_count + second_count, 1)
    return shared * ((first_count >= _FEWEST_SIGNS) & (second_count >= _FEWEST_SIGNS))
