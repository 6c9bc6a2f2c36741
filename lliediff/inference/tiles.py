"""Running a network on a picture of any size in bounded memory, with one tone for all of it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
import torch
from numpy.typing import DTypeLike
from torch import Tensor, nn

from lliediff.inference.bands import mean_over_bands, shrink
from lliediff.inference.run import is_diffusion, run_network, size_multiple, takes_frame_reading
from lliediff.inference.statistics import count_statistics, imposing, measuring
from lliediff.ops.levelling import meter
from lliediff.ops.pixels import to_pixels, to_tensor

OVERLAP = 64
WHOLE_PIXELS = 1472**2
PATCH = 128
SAMPLE_SHARE = 1 / 16
NOISE_PERIOD = 1024  # the noise repeats, so that its size doesn't depend on the picture's

Region = tuple[slice, slice]
Conditions = Callable[[Sequence[Region]], dict[str, Any]]  # the keywords for running the network on these regions


def default_tile(network: nn.Module) -> int:
    """The side of the largest tile. A diffusion U-Net needs far more memory for each pixel."""
    return 512 if is_diffusion(network) else 1024


def spans(length: int, tile: int, overlap: int, multiple: int) -> list[slice]:
    """The fewest overlapping spans of about equal size that cover a length, each starting on a multiple."""
    if length <= tile:
        return [slice(0, length)]
    units, shared = math.ceil(length / multiple), math.ceil(overlap / multiple)
    count = max(1, math.ceil((units - shared) / max(tile // multiple - shared, shared)))
    starts = [index * (units - shared) // count for index in range(count + 1)]
    return [slice(starts[i] * multiple, min((starts[i + 1] + shared) * multiple, length)) for i in range(count)]


class Renderer:
    """A network on a device, with the options for `run_network`."""

    def __init__(self, network: nn.Module, device: torch.device, tile: int | None = None, **options: Any) -> None:
        self.network, self.device, self.options = network, device, options
        self.tile = tile or default_tile(network)
        # Full HD still runs whole: it needs no canvas beside it, and cutting it up would cost a third more time.
        self.whole_pixels = self.tile**2 if tile or is_diffusion(network) else WHOLE_PIXELS
        self.multiple = size_multiple(network)

    def render(
        self,
        pixels: np.ndarray,
        dtype: DTypeLike,
        earlier: Sequence[Tensor] = (),
        inertia: float = 0.0,
        on_progress: Callable[[float], None] = lambda share: None,
    ) -> tuple[np.ndarray, list[Tensor]]:
        """Enhance (H, W, 3) pixels. Also returns the statistics used; see `measuring` for `earlier` and `inertia`."""
        height, width = pixels.shape[:2]
        if self._padded(height) * self._padded(width) <= self.whole_pixels:
            with measuring(self.network, earlier, inertia) as statistics:
                return to_pixels(self._run(to_tensor(pixels)[None])[0], dtype), statistics

        with measuring(self.network, earlier, inertia) as statistics:
            conditions = self._conditions(pixels)
            used_by_context = len(statistics)
            if count_statistics(self.network) > used_by_context:
                self._survey(pixels, conditions)

        canvas = np.empty(pixels.shape, dtype)
        down, across = (spans(length, self.tile, OVERLAP, self.multiple) for length in (height, width))
        overlap = self._padded(OVERLAP)
        for row, rows in enumerate(down):
            above = canvas[rows][:overlap].copy()
            for column, columns in enumerate(across):
                beside = canvas[rows, columns][:, :overlap].copy()
                with imposing(self.network, statistics[used_by_context:]):
                    bright = self._run(to_tensor(pixels[rows, columns])[None], **conditions([(rows, columns)]))
                canvas[rows, columns] = to_pixels(bright[0], dtype)
                if column:
                    _fade(beside, canvas[rows, columns][:, :overlap], axis=1)
                on_progress((row + (column + 1) / len(across)) / len(down))
            if row:
                _fade(above, canvas[rows][:overlap], axis=0)
        return canvas, statistics

    def _run(self, dark: Tensor, **conditions: Any) -> Tensor:
        return run_network(self.network, dark.to(self.device), **self.options, **conditions)

    def _padded(self, length: int) -> int:
        return length + -length % self.multiple

    def _survey(self, pixels: np.ndarray, conditions: Conditions) -> None:
        """Run patches from all over the picture. They keep its scale: a shrunken copy has other noise and detail."""
        down, across = self._sample(*pixels.shape[:2])
        patches = list(product(down, across))
        if is_diffusion(self.network):  # each patch has its own window of the context
            self._run(torch.stack([to_tensor(pixels[patch]) for patch in patches]), **conditions(patches))
        else:  # pieced together, since padding round every patch would skew the statistics
            mosaic = pixels[np.ix_(np.r_[tuple(down)], np.r_[tuple(across)])]
            self._run(to_tensor(mosaic)[None], **conditions(patches[:1]))

    def _sample(self, height: int, width: int) -> tuple[list[slice], list[slice]]:
        """The rows and the columns of a grid of patches."""
        tall, wide = min(self._padded(PATCH), height), min(self._padded(PATCH), width)
        count = (
            min(max(SAMPLE_SHARE * height * width, 2**19), default_tile(self.network) ** 2) / self._padded(PATCH) ** 2
        )
        down = round(min(max(math.sqrt(count * height / width), 1), count, height / tall))
        across = round(min(max(count / down, 1), width / wide))

        def spread(length: int, size: int, number: int) -> list[slice]:
            starts = (min(max(int((i + 0.5) * length / number - size / 2), 0), length - size) for i in range(number))
            return [slice(start - start % self.multiple, start - start % self.multiple + size) for start in starts]

        return spread(height, tall, down), spread(width, wide, across)

    def _conditions(self, pixels: np.ndarray) -> Conditions:
        """What the network can be told of the whole picture beforehand."""
        network: Any = self.network
        if is_diffusion(network):
            return self._diffusion_conditions(pixels)
        if not takes_frame_reading(network):
            return lambda regions: {}
        reading = network.metering(mean_over_bands(meter, pixels).to(self.device))
        return lambda regions: {"frame_reading": reading.expand(len(regions))}

    @torch.no_grad()
    def _diffusion_conditions(self, pixels: np.ndarray) -> Conditions:
        """What tiles of a diffusion network share: the context of the whole picture, and one field of noise."""
        network: Any = self.network
        height, width = pixels.shape[:2]
        factor = math.ceil(math.sqrt(height * width) / default_tile(network))
        thumbnail = shrink(pixels, factor)
        context = network.encode(thumbnail[None].to(self.device), self.options["exposure"])
        covered = thumbnail.shape[1] * factor, thumbnail.shape[2] * factor
        field = torch.randn(3, NOISE_PERIOD, NOISE_PERIOD, generator=torch.Generator().manual_seed(0))

        def of_regions(regions: Sequence[Region]) -> dict[str, Any]:
            latents, noises = [], []
            for rows, columns in regions:
                tall, wide = self._padded(rows.stop - rows.start), self._padded(columns.stop - columns.start)
                window = context.window(rows.start, columns.start, tall, wide, *covered)
                latents.append(window.latent)
                noises.append(field[:, _wrapped(rows.start, tall)[:, None], _wrapped(columns.start, wide)])
            latent = None if window.latent is None else torch.cat(latents)
            window = replace(window, latent=latent, mean=window.mean.expand(len(regions)))
            return {"context": window, "noise": torch.stack(noises).to(self.device)}

        return of_regions


def _wrapped(start: int, length: int) -> Tensor:
    return torch.arange(start, start + length) % NOISE_PERIOD


def _fade(neighbour: np.ndarray, strip: np.ndarray, axis: int) -> None:
    """Make a strip of the canvas start as the neighbouring tile's pixels, and end as its own."""
    # The ramp leaves out the rim of each tile, where the network saw padding.
    weight = torch.linspace(-0.3, 1.3, strip.shape[axis]).clamp_(0, 1).unsqueeze(1 - axis)
    strip[:] = to_pixels(to_tensor(neighbour).lerp_(to_tensor(strip), weight), strip.dtype)
