"""Photos to files. Pillow can't write 16-bit colour, and OpenCV drops a TIFF's metadata, so those two are here."""

import struct
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any, BinaryIO

import numpy as np
from PIL import Image
from PIL.ExifTags import Base
from PIL.PngImagePlugin import PngInfo, putchunk

from lliediff.errors import import_extra
from lliediff.media import exif
from lliediff.media.photo import Photo

QUALITY = 95
LONGEST_SIDE = {"JPEG": 65500, "WEBP": 16383}


def encode(photo: Photo, file: BinaryIO, format: str) -> None:
    """Write all of the photo that the format can hold."""
    if max(photo.rgb.shape) > LONGEST_SIDE.get(format, 2**31):
        raise ValueError(f"{format} holds at most {LONGEST_SIDE[format]} pixels a side")
    if format != photo.format:
        photo = replace(photo, encoding={})
    if format == "TIFF":
        _write_tiff(photo, file)
    elif format == "HEIF":
        _write_heif(photo, file)
    elif format == "PNG" and photo.rgb.dtype == np.uint16:
        _write_deep_png(photo, file)
    else:
        _write_with_pillow(photo, file, format)


def _write_with_pillow(photo: Photo, file: BinaryIO, format: str) -> None:
    if format == "JPEG":
        photo = replace(photo, alpha=None)
    if photo.grey and (format == "WEBP" or (format == "BMP" and photo.alpha is not None)):  # they store RGB
        photo = replace(photo, grey=False, icc=None)
    channels = photo.stored_channels()
    if channels.dtype == np.uint16:
        channels = ((np.arange(2**16) + 128) // 257).astype(np.uint8)[channels]
    options: dict[str, Any] = {
        "icc_profile": photo.icc,
        "exif": photo.exif and exif.PREFIX + photo.exif,
        "dpi": photo.dpi,
    }
    if format == "JPEG":
        options |= {"quality": QUALITY, "subsampling": "4:4:4"}
    elif format == "WEBP":
        lossless = photo.encoding.get("lossless", photo.format != "JPEG")
        options |= {"lossless": lossless, "quality": 25 if lossless else QUALITY, "method": 2, "exact": True}
    elif format == "PNG":  # on photos, run lengths pack nearly as well as deflate's search, several times faster
        options |= {"compress_type": zlib.Z_RLE, "pnginfo": PngInfo()}
        for chunk in photo.encoding.get("colour_chunks", ()):
            options["pnginfo"].add(*chunk)
    image = Image.fromarray(channels[..., 0] if channels.shape[2] == 1 else channels)
    image.save(file, format, **{name: value for name, value in options.items() if value is not None})


def _bands(photo: Photo) -> Iterator[np.ndarray]:
    """The stored channels, about a megapixel at a time."""
    height, width = photo.rgb.shape[:2]
    step = max(1, 2**20 // width)
    for top in range(0, height, step):
        alpha = None if photo.alpha is None else photo.alpha[top : top + step]
        yield replace(photo, rgb=photo.rgb[top : top + step], alpha=alpha).stored_channels()


def _write_deep_png(photo: Photo, file: BinaryIO) -> None:
    height, width = photo.rgb.shape[:2]
    colour_type = (0 if photo.grey else 2) + (0 if photo.alpha is None else 4)
    file.write(b"\x89PNG\r\n\x1a\n")
    putchunk(file, b"IHDR", struct.pack(">IIBB3x", width, height, 16, colour_type))
    for chunk in photo.encoding.get("colour_chunks", ()):
        putchunk(file, *chunk)
    if photo.icc:
        putchunk(file, b"iCCP", b"ICC Profile\0\0", zlib.compress(photo.icc))
    if photo.exif:
        putchunk(file, b"eXIf", photo.exif)
    if photo.dpi:
        putchunk(file, b"pHYs", struct.pack(">IIB", *(round(dots / 0.0254) for dots in photo.dpi), 1))
    packer = zlib.compressobj(strategy=zlib.Z_RLE)
    for band in _bands(photo):
        # Each row starts with its filter's number. Filter 1 stores every byte less that of the pixel to its left.
        differences = np.diff(band.astype(">u2", order="C").view(np.uint8), axis=1, prepend=np.uint8(0))
        putchunk(file, b"IDAT", packer.compress(np.insert(differences.reshape(len(band), -1), 0, 1, axis=1).tobytes()))
    putchunk(file, b"IDAT", packer.flush())
    putchunk(file, b"IEND")


def _write_tiff(photo: Photo, file: BinaryIO) -> None:
    """One directory, then one uncompressed strip."""
    height, width = photo.rgb.shape[:2]
    samples = (1 if photo.grey else 3) + (photo.alpha is not None)
    tags = Image.Exif()
    if photo.exif:
        with suppress(SyntaxError, struct.error):  # a damaged block is no reason to lose the photo
            tags.load(photo.exif)
        tags = exif.descriptive(tags)
    tags.endian = "<"
    tags.update(
        {
            Base.ImageWidth: width,
            Base.ImageLength: height,
            Base.BitsPerSample: (8 * photo.rgb.itemsize,) * samples,
            Base.Compression: 1,
            Base.PhotometricInterpretation: 1 if photo.grey else 2,
            Base.StripOffsets: 0,  # Pillow counts it from the directory's end
            Base.SamplesPerPixel: samples,
            Base.RowsPerStrip: height,
            Base.StripByteCounts: height * width * samples * photo.rgb.itemsize,
        }
    )
    if photo.alpha is not None:
        tags[Base.ExtraSamples] = 2  # not premultiplied
    if photo.icc:
        tags[Base.InterColorProfile] = photo.icc
    if photo.dpi:
        tags.update({Base.XResolution: photo.dpi[0], Base.YResolution: photo.dpi[1], Base.ResolutionUnit: 2})
    file.write(tags.tobytes().removeprefix(exif.PREFIX))
    for band in _bands(photo):
        file.write(band.astype(band.dtype.newbyteorder("<"), copy=False).tobytes())


def _write_heif(photo: Photo, file: BinaryIO) -> None:
    pillow_heif = import_extra("pillow_heif", "heic")
    mode = ("L" if photo.grey else "RGB") + ("" if photo.alpha is None else "A")
    if photo.rgb.dtype == np.uint16:
        mode += ";16"
    pillow_heif.encode(
        mode,
        photo.rgb.shape[1::-1],
        photo.stored_channels().tobytes(),
        file,
        quality=80,
        enc_params={"preset": "ultrafast"},
        icc_profile=photo.icc,
        exif=photo.exif and exif.PREFIX + photo.exif,
        **photo.encoding,
    )
