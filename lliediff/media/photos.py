"""Finding, reading and writing photos. Safe to call from several threads, and free of torch."""

import os
from collections.abc import Collection
from pathlib import Path

import numpy as np
from PIL import Image

from lliediff.errors import UserError
from lliediff.files import atomic_path
from lliediff.media.decoding import decode, develop_raw
from lliediff.media.encoding import encode
from lliediff.media.photo import MAX_PIXELS, Photo

FORMATS = {
    **dict.fromkeys((".jpg", ".jpeg", ".jpe", ".jfif"), "JPEG"),
    **dict.fromkeys((".tif", ".tiff"), "TIFF"),
    **dict.fromkeys((".heic", ".heif", ".hif"), "HEIF"),
    ".png": "PNG",
    ".webp": "WEBP",
    ".bmp": "BMP",
}
RAW_SUFFIXES = frozenset(
    {".3fr", ".arw", ".cr2", ".cr3", ".crw", ".dng", ".erf", ".iiq", ".mrw", ".nef", ".nrw"}
    | {".orf", ".pef", ".raf", ".rw2", ".rwl", ".sr2", ".srw"}
)
PHOTO_SUFFIXES = RAW_SUFFIXES.union(FORMATS)
# Archivers and file servers fill these with files that are named like photos.
STRAY_FOLDERS = ("__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information")


def find_files(folder: Path, suffixes: Collection[str], recursive: bool = False) -> list[Path]:
    """Sorted files with one of these suffixes, in any letter case. Hidden files and folders are left out."""
    if not Path(folder).is_dir():
        raise UserError(f"{folder} is not a folder")
    found, waiting, seen = [], [Path(folder)], set()
    while waiting:
        current = waiting.pop()
        if (real := current.resolve()) in seen:  # links can form a loop
            continue
        seen.add(real)
        with os.scandir(current) as entries:
            for entry in entries:
                if entry.name.startswith(".") or entry.name in STRAY_FOLDERS:
                    continue
                path = current / entry.name
                if entry.is_dir():
                    waiting += [path] if recursive else []
                elif path.suffix.lower() in suffixes and (entry.is_file() or entry.is_symlink()):
                    found.append(path)
    return sorted(found)


def find_photos(folder: Path, recursive: bool = False) -> list[Path]:
    return find_files(folder, PHOTO_SUFFIXES, recursive)


def read_photo(path: Path) -> Photo:
    path = Path(path)
    try:
        return develop_raw(path) if path.suffix.lower() in RAW_SUFFIXES else decode(path)
    except Image.UnidentifiedImageError:
        reason = "it is damaged, or not an 8- or 16-bit JPEG, PNG, TIFF, WebP, BMP or HEIC photo"
    except Image.DecompressionBombError:
        reason = f"it is past the limit of {MAX_PIXELS // 10**6} megapixels"
    except Exception as error:  # each decoder has its own kinds of error for a damaged file
        reason = _reason(error)
    raise UserError(f"can't read {path}: {reason}")


def write_photo(path: Path, photo: Photo, format: str | None = None) -> None:
    """Write atomically, in the format that the suffix names unless one is given."""
    path = Path(path)
    format = format or FORMATS.get(path.suffix.lower())
    if format is None:
        raise UserError(f"can't write {path}: its suffix must be one of {', '.join(FORMATS)}")
    try:
        with atomic_path(path) as partial, partial.open("wb") as file:
            encode(photo, file, format)
    except Exception as error:
        raise UserError(f"can't write {path}: {_reason(error)}") from error


def read_rgb(path: Path) -> np.ndarray:
    """(H, W, 3) uint8 or uint16, as displayed."""
    return read_photo(path).rgb


def write_rgb(path: Path, pixels: np.ndarray) -> None:
    write_photo(path, Photo(pixels))


def _reason(error: Exception) -> str:
    return getattr(error, "strerror", None) or " ".join(str(error).split()) or type(error).__name__
