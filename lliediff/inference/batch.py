"""Working through a list of jobs. The next photo is decoded and the last one encoded while the network runs."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from lliediff.errors import UserError
from lliediff.media.comparison import side_by_side
from lliediff.media.jobs import Job
from lliediff.media.photo import Photo
from lliediff.media.photos import read_photo, write_photo
from lliediff.media.video import transform_video

if TYPE_CHECKING:
    from lliediff.inference.enhancer import Enhancer

# Past this, a photo has the memory to itself. The network then takes so long that overlapping would gain little.
_LARGE_BYTES = 160 * 2**20

Outcome = tuple[Job, BaseException | None]


@dataclass(frozen=True)
class Batch:
    enhancer: Enhancer
    overwrite: bool = False
    strip_metadata: bool = False
    smoothing: float = 1.0
    on_progress: Callable[[Job, float], None] = lambda job, share: None

    def run(self, jobs: Sequence[Job]) -> Generator[Outcome, None, None]:
        """Yield each job once its files are written, with the `UserError` that stopped it or None."""
        with ThreadPoolExecutor(1) as reader, ThreadPoolExecutor(1) as writer:
            reading: dict[int, Future[Photo]] = {}
            writing: dict[Job, Future[None]] = {}

            def read_ahead(index: int) -> None:
                if index < len(jobs) and index not in reading and not jobs[index].is_video:
                    reading[index] = reader.submit(read_photo, jobs[index].source)

            def finish_writing() -> Iterator[Outcome]:
                while writing:
                    job, written = writing.popitem()
                    yield job, written.exception()

            def enhance_photo(index: int) -> Iterator[Outcome]:
                job = jobs[index]
                read_ahead(index)
                dark = reading.pop(index).result()
                large = dark.rgb.nbytes > _LARGE_BYTES
                if not large:
                    read_ahead(index + 1)
                rgb = self.enhancer.enhance(dark.rgb, dark.grey, on_progress=lambda share: self.on_progress(job, share))
                yield from finish_writing()
                writing[job] = writer.submit(self._write, job, dark, rgb)
                if large:
                    wait(writing.values())

            for index, job in enumerate(jobs):
                self.on_progress(job, 0.0)
                try:
                    if job.is_video:
                        yield from finish_writing()
                        self._enhance_video(job)
                        yield job, None
                    else:
                        yield from enhance_photo(index)
                except (UserError, OSError) as error:
                    yield job, error
            yield from finish_writing()

    def _enhance_video(self, job: Job) -> None:
        transform_video(
            job.source,
            job.target,
            self.enhancer.stream(self.smoothing),
            keep_metadata=not self.strip_metadata,
            on_progress=lambda share: self.on_progress(job, share),
        )

    def _write(self, job: Job, dark: Photo, rgb: np.ndarray) -> None:
        bright = replace(dark, rgb=rgb, exif=None if self.strip_metadata else dark.exif)
        # A PNG that is named `.jpg` stays a PNG, or it would lose its alpha and depth unasked.
        if self.overwrite or not job.target.exists():
            write_photo(job.target, bright, dark.format if job.target.name == job.source.name else None)
        if job.comparison and (self.overwrite or not job.comparison.exists()):
            write_photo(job.comparison, side_by_side(dark, bright))
