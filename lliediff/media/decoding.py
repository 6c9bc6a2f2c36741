"""Files to photos. Pillow reads headers and 8-bit pixels. It would cut 16-bit colour to 8, so OpenCV reads that."""

import io
import struct
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageFile
from PIL.ExifTags import Base

from lliediff.errors import import_extra
from lliediff.media import exif
from lliediff.media.photo import MAX_PIXELS, Photo, check_size, eight_bit_channels, from_channels

if Image.MAX_IMAGE_PIXELS is not None:  # Pillow's own limit would refuse a 200 MP phone's photos
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)

PILLOW_FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP")
HEIF_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1", b"msf1")


def decode(path: Path) -> Photo:
    """Decode by content, since names often lie."""
    with path.open("rb") as file:
        head = file.read(32)
        if head[4:8] == b"ftyp" and head[8:12] in HEIF_BRANDS:
            return _decode_heif(path)
        image = Image.open(file, formats=PILLOW_FORMATS)
        check_size(*image.size)
        if image.format in ("PNG", "WEBP") and getattr(image, "is_animated", False):
            raise ValueError("it is animated")
        if image.format == "PNG":
            image.verify()  # decoding alone skips the checksums
            image = Image.open(file)
        return _decode_tiff(image, path) if image.format == "TIFF" else _decode_plain(image, path, head)


def _decode_plain(image: ImageFile.ImageFile, path: Path, head: bytes) -> Photo:
    encoding: dict[str, Any] = {}
    if image.format == "PNG" and head[24] == 16:
        channels = _read_deep(path)
        if head[25] == 4:  # grey and alpha, which OpenCV spreads over four channels
            channels = channels[..., [0, 3]]
    else:
        channels = eight_bit_channels(image)
    if image.format == "PNG":
        encoding["colour_chunks"] = _png_colour_chunks(path)
    if image.format == "WEBP":
        encoding["lossless"] = _is_lossless_webp(path)
    channels = exif.turn_upright(channels, _orientation(image))
    block = image.info.get("exif")
    return from_channels(
        channels,
        icc=image.info.get("icc_profile"),
        exif=exif.mark_upright(block, channels.shape[1], channels.shape[0]) if block else None,
        dpi=image.info.get("dpi"),
        format="JPEG" if image.format == "MPO" else image.format,
        encoding=encoding,
    )


def _orientation(image: Image.Image) -> object:
    with suppress(SyntaxError, struct.error):  # viewers show a photo with damaged EXIF as it is stored
        return image.getexif().get(Base.Orientation)
    return None


def _decode_tiff(image: ImageFile.ImageFile, path: Path) -> Photo:
    _refuse_pages(image)
    tags = image.getexif()
    block = exif.block_of(tags)
    bits = np.max(tags.get(Base.BitsPerSample, 1))
    if bits > 16 or np.max(tags.get(Base.SampleFormat, 1)) != 1 or (bits > 8 and image.mode == "CMYK"):
        raise ValueError(f"{bits}-bit {image.mode} TIFF isn't supported; save it as 16-bit RGB")
    # Pillow and OpenCV both turn a TIFF upright as they decode it.
    if bits <= 8:
        channels = eight_bit_channels(image)
    elif tags.get(Base.PlanarConfiguration) == 2 and image.mode.startswith("RGB"):
        import tifffile  # OpenCV scrambles 16-bit planes

        channels = exif.turn_upright(np.moveaxis(tifffile.imread(path, key=0), 0, 2), tags.get(Base.Orientation))
    else:
        channels = _read_deep(path)
    return from_channels(
        channels,
        icc=image.info.get("icc_profile"),
        exif=block and exif.mark_upright(block, channels.shape[1], channels.shape[0]),
        dpi=image.info.get("dpi") if Base.XResolution in tags else None,
        format="TIFF",
    )


def _refuse_pages(image: Any) -> None:
    """Only the first picture is read, so a second one may be a preview and nothing more."""
    if image.is_animated:
        size = image.size
        image.seek(1)
        if min(image.size) >= min(size):
            raise ValueError("it has several pages")
        image.seek(0)


def _read_deep(path: Path) -> np.ndarray:
    import cv2

    channels = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED)
    if channels is None or channels.dtype != np.uint16:
        raise ValueError("its 16-bit data is damaged or cut short")
    if channels.ndim == 2:
        return channels
    return cv2.cvtColor(channels, cv2.COLOR_BGR2RGB if channels.shape[2] == 3 else cv2.COLOR_BGRA2RGBA, dst=channels)


def _png_colour_chunks(path: Path) -> list[tuple[bytes, bytes]]:
    """A PNG can state its colour space in these, without an ICC profile."""
    chunks = []
    with path.open("rb") as file:
        file.seek(8)
        while (header := struct.unpack(">I4s", file.read(8)))[1] != b"IDAT":
            content = file.read(header[0] + 4)[:-4]
            if header[1] in (b"gAMA", b"cHRM", b"sRGB", b"cICP"):
                chunks.append((header[1], content))
    return chunks


def _is_lossless_webp(path: Path) -> bool:
    with path.open("rb") as file:
        file.seek(12)
        while not (header := struct.unpack("<4sI", file.read(8)))[0].startswith(b"VP8L"):
            if header[0] in (b"VP8 ", b"ANMF"):
                return False
            file.seek(header[1] + header[1] % 2, io.SEEK_CUR)
    return True


def _decode_heif(path: Path) -> Photo:
    heif = import_extra("pillow_heif", "heic").open_heif(path, convert_hdr_to_8bit=False)
    check_size(*heif.size)
    block = heif.info.get("exif")
    return from_channels(
        np.array(heif),  # upright already, and 10 or 12 bits come scaled to 16
        icc=heif.info.get("icc_profile"),
        exif=exif.mark_upright(block, *heif.size) if block else None,
        format="HEIF",
        encoding={key: heif.info[key] for key in ("nclx_profile", "bit_depth") if key in heif.info},
    )


def develop_raw(path: Path) -> Photo:
    """Develop to 16-bit sRGB with the camera's white balance, as dark as it was shot."""
    rawpy = import_extra("rawpy", "raw")
    from PIL import ImageCms

    with path.open("rb") as file, rawpy.imread(file) as raw:
        check_size(raw.sizes.width, raw.sizes.height)
        rgb = raw.postprocess(use_camera_wb=True, no_auto_bright=True, output_bps=16, gamma=(2.4, 12.92))
        tags, block = Image.Exif(), None
        file.seek(0)
        with suppress(SyntaxError, OSError, ValueError, rawpy.LibRawError):  # some makers keep no EXIF in either place
            if file.read(4) in (b"II*\0", b"MM\0*"):
                file.seek(0)
                tags.load_from_fp(file)
            else:
                tags = Image.open(io.BytesIO(raw.extract_thumb().data), formats=["JPEG"]).getexif()
            block = exif.block_of(tags)
    photo = from_channels(rgb, exif=block and exif.mark_upright(block, rgb.shape[1], rgb.shape[0]), format="TIFF")
    return (
        photo if photo.grey else replace(photo, icc=ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())
    )
