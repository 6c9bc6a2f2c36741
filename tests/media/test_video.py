from fractions import Fraction

import av
import numpy as np
import pytest

from lliediff.errors import UserError
from lliediff.media.video import transform_video

COLOUR = (200, 60, 30)
UNEVEN_TIMES = [0, 40, 80, 200, 240, 250, 400, 440, 480, 900, 940, 980]


def write_clip(path, size=(64, 48), pix_fmt="yuv420p", times=UNEVEN_TIMES, space=1, full_range=False, **options):
    webm = path.suffix == ".webm"
    with av.open(str(path), "w", options=options) as file:
        video = file.add_stream("libvpx-vp9" if webm else "libx264", rate=25, options={"crf": "8", "bf": "0"})
        (video.cctx.width, video.cctx.height), video.cctx.pix_fmt = size, pix_fmt
        video.time_base = video.codec_context.time_base = Fraction(1, 1000)
        video.codec_context.colorspace, video.codec_context.color_range = space, 1 + full_range
        video.set_display_rotation(90)
        audio = file.add_stream("libopus" if webm else "aac", rate=48000, layout="mono")
        file.metadata["title"] = "Night"
        for time in times:
            pixels = np.full((*size[::-1], 3), COLOUR, np.uint8)
            pixels[:8] = np.random.default_rng(time).integers(256, size=pixels[:8].shape)
            frame = av.VideoFrame.from_ndarray(pixels, "rgb24")
            frame = frame.reformat(
                format=pix_fmt, dst_colorspace=5 if space == 2 else space, dst_color_range=1 + full_range
            )
            frame.pts, frame.time_base = time, Fraction(1, 1000)
            file.mux(video.encode(frame))
        sound = np.sin(np.arange(48 * times[-1], dtype=np.float32) / 9)[None]
        frame = av.AudioFrame.from_ndarray(sound, "fltp", "mono")
        frame.sample_rate, frame.pts = 48000, 0
        file.mux([*video.encode(None), *audio.encode(frame), *audio.encode(None)])
    return path


def contents(path):
    with av.open(str(path)) as file:
        sound = [bytes(packet) for packet in file.demux(audio=0) if packet.size]
    with av.open(str(path)) as file:
        return list(file.decode(video=0)), sound, {key.lower(): value for key, value in file.metadata.items()}


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.mp4", {}),
        ("a: é.MOV", {"full_range": True}),
        ("a.mkv", {"space": 2}),
        ("a.webm", {}),
        ("a.mp4", {"size": (63, 47), "pix_fmt": "yuv444p"}),
        ("a.mp4", {"size": (96, 64), "pix_fmt": "yuv420p10le", "space": 9}),
    ],
)
def test_only_the_pixels_change(tmp_path, name, options):
    source, target, seen = write_clip(tmp_path / name, **options), tmp_path / "out" / name, []
    transform_video(source, target, lambda rgb, seconds: seen.append(rgb) or rgb)
    (before, sound, _), (after, kept_sound, tags) = contents(source), contents(target)
    assert seen[0].dtype == np.uint16 and np.abs(seen[0][30, 30] / 257 - COLOUR).max() < 3
    assert kept_sound == sound and tags["title"] == "Night"
    assert [frame.time for frame in after] == pytest.approx([frame.time for frame in before], abs=1e-3)
    for field in "width", "height", "rotation", "colorspace", "color_range":
        assert getattr(after[0], field) == getattr(before[0], field)
    assert after[0].rotation == 90 and after[0].format.name == before[0].format.name
    colours = [frames[3].to_ndarray(format="rgb24")[30, 30].astype(int) for frames in (before, after)]
    assert np.abs(colours[0] - colours[1]).max() <= 3


@pytest.mark.parametrize("suffix", [".mp4", ".mkv"])
def test_a_tag_that_is_not_utf8_does_not_lose_the_video(tmp_path, suffix):
    source, target = write_clip(tmp_path / f"a{suffix}"), tmp_path / f"b{suffix}"
    source.write_bytes(source.read_bytes().replace(b"Night", b"N\xe4cht"))
    transform_video(source, target, lambda rgb, seconds: rgb)
    assert len(contents(target)[0]) == len(UNEVEN_TIMES)


@pytest.mark.parametrize("suffix", [".avi", ".mts", ".m4v", ".3gp"])
def test_other_containers(tmp_path, suffix):
    source = write_clip(tmp_path / "a.mp4", times=range(0, 480, 40))
    for name in "b", "c":  # into the container, then out of it
        transform_video(source, source := tmp_path / (name + suffix), lambda rgb, _: rgb, keep_metadata=False)
        frames, sound, tags = contents(source)
        assert np.diff([frame.time for frame in frames]) == pytest.approx([0.04] * 11, abs=1e-3)
        assert sound and "title" not in tags


@pytest.mark.parametrize(("name", "options"), [("a.mp4", {}), ("a.mp4", {"movflags": "faststart"}), ("a.mkv", {})])
def test_a_truncated_video_is_named_and_leaves_nothing(tmp_path, name, options):
    source = write_clip(tmp_path / name, times=range(0, 2000, 40), **options)
    source.write_bytes(source.read_bytes()[: source.stat().st_size // 2])
    with pytest.raises(UserError, match=name):
        transform_video(source, tmp_path / f"out-{name}", lambda rgb, _: rgb)
    assert list(tmp_path.iterdir()) == [source]


def test_a_list_of_other_files_is_no_video(tmp_path):
    write_clip(tmp_path / "real.mp4")
    (tmp_path / "list.mp4").write_text("ffconcat version 1.0\nfile real.mp4\n")
    with pytest.raises(UserError, match=r"list\.mp4"):
        transform_video(tmp_path / "list.mp4", tmp_path / "out.mp4", lambda rgb, _: rgb)
