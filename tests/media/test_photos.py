import io
import struct
import subprocess
import sys
import zlib
from dataclasses import replace

import cv2
import numpy as np
import pillow_heif
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageCms, ImageOps
from PIL.ExifTags import IFD, Base
from PIL.PngImagePlugin import PngInfo, putchunk

from lliediff.errors import UserError
from lliediff.media.photo import from_channels
from lliediff.media.photos import find_photos, read_photo, read_rgb, write_photo, write_rgb

ICC = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()


def noise(*shape, dtype=np.uint8):
    return np.random.default_rng(0).integers(np.iinfo(dtype).max + 1, size=shape, dtype=dtype)


def smooth(height=48, width=64):
    return np.asarray(Image.fromarray(noise(3, 4, 3)).resize((width, height), Image.BICUBIC))


def camera_exif(orientation=1):
    exif = Image.Exif()
    exif.update({Base.Make: "Maker", Base.Orientation: orientation})
    exif[IFD.Exif] = {Base.ISOSpeedRatings: 6400, Base.ExifImageWidth: 64, Base.ExifImageHeight: 48}
    exif[IFD.GPSInfo] = {1: "N"}
    return exif


def rewrite(source):
    target = source.with_stem("rewritten")
    write_photo(target, read_photo(source))
    return target


@given(
    height=st.integers(1, 9),
    width=st.integers(1, 9),
    count=st.integers(1, 4),
    dtype=st.sampled_from([np.uint8, np.uint16]),
)
def test_png_round_trip_is_exact(tmp_path_factory, height, width, count, dtype):
    channels = noise(height, width, count, dtype=dtype)
    path = tmp_path_factory.mktemp("png") / "a.png"
    write_photo(path, from_channels(channels))
    result = read_photo(path).stored_channels()
    assert result.dtype == dtype and np.array_equal(result, channels)


@pytest.mark.parametrize("count", [1, 3, 4])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_written_tiff_is_read_alike_by_tifffile_and_pillow(tmp_path, count, dtype):
    channels = noise(7, 9, count, dtype=dtype)
    write_photo(tmp_path / "a.tif", from_channels(channels, icc=ICC, exif=camera_exif().tobytes()[6:], dpi=(300, 300)))
    assert np.array_equal(np.atleast_3d(tifffile.imread(tmp_path / "a.tif")), channels)
    assert np.array_equal(read_photo(tmp_path / "a.tif").stored_channels(), channels)
    with Image.open(tmp_path / "a.tif") as image:
        assert (image.info["icc_profile"], image.info["dpi"]) == (ICC, (300, 300))
        assert image.getexif().get_ifd(IFD.Exif)[Base.ISOSpeedRatings] == 6400


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"byteorder": ">"},
        {"compression": "zlib", "predictor": True},
        {"tile": (16, 16)},
        {"planarconfig": "separate"},
    ],
    ids=str,
)
def test_deep_tiffs_of_any_layout(tmp_path, options):
    pixels = noise(20, 33, 3, dtype=np.uint16)
    stored = np.moveaxis(pixels, 2, 0) if "planarconfig" in options else pixels
    tifffile.imwrite(tmp_path / "a.tif", stored, photometric="rgb", extratags=[(274, "H", 1, 6)], **options)
    assert np.array_equal(read_rgb(tmp_path / "a.tif"), np.rot90(pixels, -1))


def test_deep_png_keeps_its_metadata_and_turns_once(tmp_path):
    pixels = noise(48, 64, 3, dtype=np.uint16)
    write_photo(tmp_path / "a.png", from_channels(pixels, icc=ICC, exif=camera_exif(8).tobytes()[6:]))
    target = rewrite(tmp_path / "a.png")
    assert np.array_equal(cv2.imread(str(target), cv2.IMREAD_UNCHANGED)[..., ::-1], np.rot90(pixels))
    with Image.open(target) as image:
        assert (image.info["icc_profile"], image.getexif()[Base.Orientation]) == (ICC, 1)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp", ".tif"])
def test_orientation_profile_and_exif_survive(tmp_path, suffix, orientation):
    source = tmp_path / f"a{suffix}"
    Image.fromarray(smooth()).save(source, exif=camera_exif(orientation).tobytes(), icc_profile=ICC)
    with source.open("rb") as file:
        displayed = np.asarray(ImageOps.exif_transpose(Image.open(file)))
    assert np.array_equal(read_rgb(source), displayed)
    with Image.open(rewrite(source)) as image:
        exif = image.getexif()
        assert exif.get(Base.Orientation, 1) == 1 and exif[Base.Make] == "Maker" and exif.get_ifd(IFD.GPSInfo)[1] == "N"
        assert exif.get_ifd(IFD.Exif)[Base.ExifImageWidth] == image.width
        assert image.info["icc_profile"] == ICC
        assert np.abs(np.asarray(image).astype(int) - displayed).mean() < 2.5


@pytest.mark.parametrize("block", [b"Exif\0\0", b"Exif\0\0rubbish" * 3, camera_exif().tobytes()[:30]])
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_damaged_exif_does_not_lose_the_photo(tmp_path, block):
    Image.fromarray(smooth()).save(tmp_path / "a.jpg", exif=block)
    for name in "b.jpg", "b.tif":
        write_photo(tmp_path / name, read_photo(tmp_path / "a.jpg"))
        assert read_rgb(tmp_path / name).shape == (48, 64, 3)


@pytest.mark.parametrize(
    ("mode", "suffix", "options", "stored_as"),
    [
        ("RGB", ".JPG", {"progressive": True}, "RGB"),
        ("CMYK", ".jpg", {"quality": 98}, "RGB"),
        ("CMYK", ".jpg", {"quality": 98, "icc_profile": ICC}, "RGB"),
        ("CMYK", ".tif", {}, "RGB"),
        ("L", ".jpg", {}, "L"),
        ("P", ".png", {}, "RGB"),
        ("P", ".png", {"transparency": 3}, "RGBA"),
        ("1", ".png", {}, "L"),
        ("LA", ".png", {}, "LA"),
        ("RGBA", ".webp", {"lossless": True}, "RGBA"),
        ("RGB", ".tiff", {"compression": "tiff_lzw"}, "RGB"),
        ("RGB", ".bmp", {}, "RGB"),
        ("L", ".bmp", {}, "L"),
    ],
)
def test_colour_modes(tmp_path, mode, suffix, options, stored_as):
    image = Image.fromarray(smooth()).convert(mode)
    if "A" in mode:
        image.putalpha(Image.fromarray(noise(48, 64)))
    source = tmp_path / f"a{suffix}"
    image.save(source, **options)
    with Image.open(source) as expected, Image.open(rewrite(source)) as result:
        assert result.mode == stored_as
        error = np.abs(np.asarray(result).astype(int) - np.asarray(expected.convert(stored_as))).mean()
        assert error < 2 if suffix.lower() == ".jpg" else error == 0


def test_png_keeps_a_colour_space_that_is_no_profile(tmp_path):
    chunks = PngInfo()
    chunks.add(b"gAMA", struct.pack(">I", 55556))
    Image.fromarray(smooth()).save(tmp_path / "a.png", pnginfo=chunks, dpi=(300, 300))
    with Image.open(rewrite(tmp_path / "a.png")) as image:
        assert (image.info["gamma"], round(image.info["dpi"][0])) == (0.55556, 300)


@pytest.mark.parametrize("deep", [False, True])
def test_heic(tmp_path, deep):
    pixels = smooth(64, 96) * np.uint16(257) if deep else smooth(64, 96)
    mode = "RGB;16" if deep else "RGB"
    source = tmp_path / "a.HEIC"
    pillow_heif.encode(
        mode, (96, 64), pixels.tobytes(), source, quality=90, icc_profile=ICC, exif=camera_exif(6).tobytes()
    )
    for path in source, rewrite(source):
        photo = read_photo(path)
        assert (photo.rgb.dtype, photo.icc, photo.format) == (pixels.dtype, ICC, "HEIF") and b"Maker" in photo.exif
        assert np.abs(photo.rgb.astype(int) - np.rot90(pixels, -1)).mean() < 0.015 * np.iinfo(pixels.dtype).max


def test_raw_is_developed_to_16_bits_and_stays_dark(tmp_path):
    mosaic = np.tile(np.linspace(100, 1500, 96), (64, 1)).astype(np.uint16)
    tags = [
        (271, "s", 0, "Maker"),
        (274, "H", 1, 6),
        (33421, "H", 2, (2, 2)),
        (33422, "B", 4, (0, 1, 1, 2)),
        (50706, "B", 4, (1, 4, 0, 0)),
        (50717, "H", 1, 65535),
    ]
    tifffile.imwrite(tmp_path / "a.DNG", mosaic, photometric=32803, extratags=tags)
    photo = read_photo(tmp_path / "a.DNG")
    assert (photo.rgb.shape, photo.rgb.dtype) == ((96, 64, 3), np.uint16) and b"Maker" in photo.exif
    assert len(np.unique(photo.rgb)) > 80 and 0.05 < photo.rgb.mean() / 65535 < 0.2


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp", ".tif", ".bmp", ".heic"])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("share", [0, 0.02, 0.6, 0.97])
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_truncated_file_is_named(tmp_path, suffix, dtype, share):
    path = tmp_path / f"cut{suffix}"
    write_rgb(path, noise(64, 64, 3, dtype=dtype))
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(UserError, match=f"cut{suffix}"):
        read_rgb(path)


def test_a_flipped_bit_in_a_png_is_noticed(tmp_path):
    Image.fromarray(noise(32, 32, 3)).save(tmp_path / "a.png", compress_level=0)
    data = bytearray((tmp_path / "a.png").read_bytes())
    data[500] ^= 1
    (tmp_path / "a.png").write_bytes(data)
    with pytest.raises(UserError, match=r"a\.png"):
        read_rgb(tmp_path / "a.png")


@pytest.mark.parametrize(("side", "message"), [(14200, "truncated"), (16000, "limit of 250"), (90000, "limit of 250")])
@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
def test_the_pixel_limit_is_read_from_the_header(tmp_path, side, message):
    with (tmp_path / "a.png").open("wb") as file:
        file.write(b"\x89PNG\r\n\x1a\n")
        putchunk(file, b"IHDR", struct.pack(">IIBB3x", side, side, 8, 0))
        putchunk(file, b"IDAT", zlib.compress(bytes(100))[:-6])
        putchunk(file, b"IEND")
    with pytest.raises(UserError, match=message):
        read_rgb(tmp_path / "a.png")


def test_what_cannot_be_kept_is_refused(tmp_path):
    frames = [Image.fromarray(smooth()), Image.fromarray(noise(48, 64, 3))]
    frames[0].save(tmp_path / "moving.webp", save_all=True, append_images=frames[1:])
    frames[0].save(tmp_path / "pages.tif", save_all=True, append_images=frames[1:])
    tifffile.imwrite(tmp_path / "float.tif", np.ones((8, 8), np.float32))
    for name, message in ("moving.webp", "animated"), ("pages.tif", "pages"), ("float.tif", "32-bit"):
        with pytest.raises(UserError, match=message):
            read_rgb(tmp_path / name)


def test_content_decides_the_format(tmp_path):
    Image.fromarray(smooth()).save(buffer := io.BytesIO(), "PNG")
    (tmp_path / "a.jpg").write_bytes(buffer.getvalue())
    assert np.array_equal(read_rgb(tmp_path / "a.jpg"), smooth())


def test_a_failed_write_leaves_the_old_file(tmp_path):
    write_rgb(tmp_path / "a.webp", smooth())
    with pytest.raises(UserError, match="16383"):
        write_photo(tmp_path / "a.webp", replace(read_photo(tmp_path / "a.webp"), rgb=noise(1, 17000, 3)))
    assert np.array_equal(read_rgb(tmp_path / "a.webp"), smooth()) and len(list(tmp_path.iterdir())) == 1


def test_finding_skips_strays_and_survives_a_loop(tmp_path):
    wanted = ["B.JPG", "night (50).jpg", "sub/夜.PNG"]
    for name in [*wanted, "notes.txt", "._B.JPG", ".cache/a.png", "__MACOSX/a.png", "album.jpg/notes.txt"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "sub/loop").symlink_to(tmp_path)
    assert find_photos(tmp_path, recursive=True) == [tmp_path / name for name in wanted]
    assert find_photos(tmp_path) == [tmp_path / name for name in wanted[:2]]


def test_reading_needs_no_torch():
    code = "import sys, lliediff.media.photos, lliediff.commands.enhance; assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
