"""Orientation, and EXIF blocks that stay true once the pixels are upright."""

import struct
from collections.abc import Iterator
from contextlib import suppress

import numpy as np
from PIL import Image
from PIL.ExifTags import IFD, Base

PREFIX = b"Exif\0\0"
# A TIFF file mixes these with tags that describe its storage.
DESCRIPTIVE_TAGS = (
    Base.ImageDescription,
    Base.Make,
    Base.Model,
    Base.Software,
    Base.DateTime,
    Base.Artist,
    Base.Copyright,
    Base.Rating,
)


def turn_upright(pixels: np.ndarray, orientation: object) -> np.ndarray:
    """A view of (H, W, ...) pixels as EXIF orientation 1 to 8 displays them."""
    if orientation in (5, 6, 7, 8):
        pixels = pixels.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        pixels = pixels[:, ::-1]
    return pixels[::-1] if orientation in (3, 4, 7, 8) else pixels


def mark_upright(block: bytes, width: int, height: int) -> bytes:
    """Set the orientation and size, and unlink the thumbnail, which shows the dark photo.

    The bytes are patched where they stand: maker notes hold offsets, and break if anything moves.
    """
    data = bytearray(block.removeprefix(PREFIX))
    order = "<" if data[:2] == b"II" else ">"
    values = {Base.Orientation: 1, Base.ExifImageWidth: width, Base.ExifImageHeight: height}

    def number(kind: str, at: int) -> int:
        return struct.unpack_from(order + kind, data, at)[0]

    def entries(directory: int) -> range:
        return range(directory + 2, directory + 2 + 12 * number("H", directory), 12)

    def all_entries() -> Iterator[int]:
        for entry in entries(number("I", 4)):
            yield entry
            if number("H", entry) == IFD.Exif:
                with suppress(struct.error):
                    yield from entries(number("I", entry + 8))

    with suppress(struct.error):  # a damaged block is no reason to lose the photo
        for entry in all_entries():
            if (value := values.get(number("H", entry))) is not None:  # type: ignore[call-overload]
                kind, layout = (3, "HIH2x") if value < 2**16 else (4, "HII")
                struct.pack_into(order + layout, data, entry + 2, kind, 1, value)
        struct.pack_into(order + "I", data, entries(number("I", 4)).stop, 0)
    return bytes(data)


def descriptive(tags: Image.Exif) -> Image.Exif:
    """What the tags say about the photo, without what they say about the file."""
    kept = Image.Exif()
    kept.update({tag: tags[tag] for tag in DESCRIPTIVE_TAGS if tag in tags})
    for directory in (IFD.Exif, IFD.GPSInfo):
        if entries := {tag: value for tag, value in tags.get_ifd(directory).items() if tag != IFD.Interop}:
            kept[directory] = entries
    return kept


def block_of(tags: Image.Exif) -> bytes | None:
    """The EXIF block for the tags of a TIFF or RAW file."""
    kept = descriptive(tags)
    return kept.tobytes().removeprefix(PREFIX) if kept else None
