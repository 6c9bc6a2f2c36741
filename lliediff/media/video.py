"""Streaming a video's frames through a function. Sound, subtitles, timing, rotation and colour tags pass untouched."""

from collections.abc import Callable
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np

from lliediff.errors import UserError, import_extra
from lliediff.files import atomic_path

VIDEO_SUFFIXES = frozenset({".3gp", ".avi", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4", ".mts", ".webm"})
# Naming the readers keeps a playlist that is called `.mp4` from opening other files or addresses.
_READ_OPTIONS = {"format_whitelist": "mov,matroska,avi,mpegts", "protocol_whitelist": "file"}
_COLOUR_TAGS = ("colorspace", "color_range", "color_primaries", "color_trc")
_UNSPECIFIED, _RGB, _BT709, _BT601 = 2, 0, 1, 5

# (H, W, 3) uint16 and the frame's time in seconds -> the same shape and type
FrameFunction = Callable[[np.ndarray, float], np.ndarray]


def transform_video(
    source: Path,
    target: Path,
    transform: FrameFunction,
    *,
    keep_metadata: bool = True,
    on_progress: Callable[[float], None] = lambda share: None,
) -> None:
    av = import_extra("av", "video")
    try:
        with (
            av.open(str(source.absolute()), options=_READ_OPTIONS) as reader,
            atomic_path(target.absolute()) as partial,
            av.open(str(partial), "w") as writer,
        ):
            _Transcoder(av, source, reader, writer, keep_metadata).run(transform, on_progress)
    except (av.FFmpegError, ValueError) as error:
        raise UserError(f"can't enhance {source}: {getattr(error, 'strerror', None) or error}") from error


class _Transcoder:
    def __init__(self, av: Any, source: Path, reader: Any, writer: Any, keep_metadata: bool) -> None:
        self.av, self.reader, self.writer = av, reader, writer
        self.stream = reader.streams.best("video")
        if self.stream is None:
            raise ValueError("it holds no video")
        self.stream.codec_context.thread_type = "AUTO"
        self.period = 1 / Fraction(self.stream.guessed_rate or self.stream.average_rate or 25)
        self.tick = self.period if writer.format.name == "avi" else self.stream.time_base  # AVI counts in frames
        # The header needs what only a decoded frame tells, and a second reader saves holding back the sound till then.
        with av.open(str(source.absolute()), options=_READ_OPTIONS) as probe:
            first = next(probe.decode(probe.streams[self.stream.index]), None)
            if first is None:
                raise ValueError("it holds no frames")
            self.encoder = self._add_encoder(first)
        self.copies = {
            stream.index: writer.add_stream_from_template(stream, opaque=True)
            for stream in (*reader.streams.audio, *reader.streams.subtitles)
            if stream.codec_context is not None  # phones add tracks that only their maker can play
        }
        for index, copy in self.copies.items():
            copy.disposition = reader.streams[index].disposition
            copy.metadata.update(
                {k: v for k, v in reader.streams[index].metadata.items() if k in ("language", "title")}
            )
        if keep_metadata:
            writer.metadata.update(reader.metadata)
        self.durations: dict[int, int] = {}

    def _add_encoder(self, first: Any) -> Any:
        if self.writer.format.name == "webm":
            codec, options = "libvpx-vp9", {"crf": "20", "b": "0", "deadline": "realtime", "cpu-used": "6"}
        else:
            codec, options = "libx264", {"crf": "17", "preset": "veryfast"}
        deep = first.format.components[0].bits > 8
        if deep and codec == "libx264" and self.writer.format.name != "avi":  # few players take 10-bit H.264
            codec, options = "libx265", {"crf": "18", "preset": "veryfast", "x265-params": "log-level=none"}
        if self.writer.format.name == "avi":
            options["bf"] = "0"  # AVI can't say that frames are stored out of order
        encoder = self.writer.add_stream(codec, rate=1 / self.period, options=options)
        if codec == "libx265" and self.writer.format.name in ("mov", "mp4"):
            encoder.codec_context.codec_tag = "hvc1"  # the only tag that Apple's players accept
        context = encoder.codec_context
        context.width, context.height = first.width, first.height
        # Halved chroma needs even sides, and the size must not change.
        context.pix_fmt = ("yuv444p" if first.width % 2 or first.height % 2 else "yuv420p") + ("10le" if deep else "")
        encoder.time_base = context.time_base = self.tick
        context.thread_type = "AUTO"
        for tag in _COLOUR_TAGS:
            setattr(context, tag, getattr(first, tag))
        if first.format.is_rgb or first.colorspace == _RGB:
            context.colorspace = _BT709
        if self.stream.sample_aspect_ratio:
            context.sample_aspect_ratio = self.stream.sample_aspect_ratio
        if (matrix := first.side_data.get("DISPLAYMATRIX")) is not None:
            encoder.set_display_matrix(np.frombuffer(matrix, np.int32).tolist())
        return encoder

    def run(self, transform: FrameFunction, on_progress: Callable[[float], None]) -> None:
        length = (self.reader.duration or 0) / self.av.time_base
        start = (self.reader.start_time or 0) / self.av.time_base
        usual_duration = max(1, round(self.period / self.tick))
        ticks = self.stream.time_base / self.tick
        reached, previous = start, None
        for packet in self.reader.demux():
            if packet.pts is not None:
                reached = max(reached, float((packet.pts + (packet.duration or 0)) * packet.time_base))
            if packet.stream.index in self.copies and packet.size:
                packet.stream = self.copies[packet.stream.index]
                self.writer.mux(packet)
            elif packet.stream.index == self.stream.index:
                if packet.is_corrupt:
                    raise ValueError("it is damaged or cut short")
                for frame in packet.decode():
                    pts = None if frame.pts is None else round(frame.pts * ticks)
                    if pts is None or (previous is not None and pts <= previous):
                        pts = 0 if previous is None else previous + usual_duration
                    previous, seconds = pts, float(pts * self.tick)
                    self.durations[pts] = round((frame.duration or 0) * ticks) or usual_duration
                    result = self._transformed(frame, seconds, transform)
                    result.pts, result.time_base = pts, self.tick
                    self._write(result)
                    on_progress(min(1.0, (seconds - start) / length) if length else 0.0)
        if reached < length - max(0.25, 3 * self.period):
            raise ValueError(f"it is cut short: {reached:.1f} of its {length:.1f} seconds are there")
        self._write(None)

    def _transformed(self, frame: Any, seconds: float, transform: FrameFunction) -> Any:
        context = self.encoder.codec_context
        matrix = context.colorspace
        if matrix == _UNSPECIFIED:  # as players guess
            matrix = _BT709 if context.height >= 720 else _BT601
        kinds = self.av.video.reformatter.Interpolation
        exact = {"interpolation": kinds.BICUBIC | kinds.ACCURATE_RND | kinds.FULL_CHR_H_INT | kinds.FULL_CHR_H_INP}
        # 16 bits, since rounding a dark frame to 8-bit RGB would add noise that the network then amplifies.
        rgb = frame.reformat(context.width, context.height, "rgb48le", src_colorspace=matrix, **exact).to_ndarray()
        return self.av.VideoFrame.from_ndarray(transform(rgb, seconds), "rgb48le").reformat(
            format=context.pix_fmt, dst_colorspace=matrix, dst_color_range=context.color_range or 1, **exact
        )

    def _write(self, frame: Any) -> None:
        for packet in self.encoder.encode(frame):
            packet.duration = self.durations.pop(packet.pts, 0)  # or the last frame would last no time
            self.writer.mux(packet)
