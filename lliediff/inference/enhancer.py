"""The object that `lliediff.load` returns and `lliediff enhance` drives."""

import math
import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from lliediff.diffusion import Sampler
from lliediff.errors import UserError
from lliediff.inference.bands import map_pixels, shrink
from lliediff.inference.pictures import map_picture
from lliediff.inference.reduced import carry_up, reduction
from lliediff.inference.run import is_diffusion
from lliediff.inference.steadiness import Shot
from lliediff.inference.tiles import OVERLAP, Renderer
from lliediff.inference.tone import apply_gain, gain_for_mean
from lliediff.ops.pixels import luma, to_pixels, to_tensor

Picture = TypeVar("Picture", Image.Image, np.ndarray, Tensor)


@dataclass(frozen=True)
class Settings:
    fast: bool = False  # run the network on a shrunken copy
    brightness: float | None = None  # the result's mean luma; None leaves it to the network
    steps: int | None = None  # of a diffusion network's sampler; None is what its weights record
    tile: int | None = None  # the side of the largest square that runs in one pass

    def __post_init__(self) -> None:
        if self.brightness is not None and not 0 < self.brightness < 1:
            raise UserError(f"brightness is a mean level between 0 and 1, such as 0.45, not {self.brightness}")
        if self.tile is not None and self.tile < 2 * OVERLAP:
            raise UserError(f"a tile must be at least {2 * OVERLAP} pixels wide, not {self.tile}")


def choose_device(name: str | torch.device | None) -> torch.device:
    """The named device, or the best there is."""
    if name is None or name == "auto":
        name = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    try:
        return torch.zeros(1, device=name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise UserError(f"can't use the device {name!r}: {str(error).splitlines()[0][:200]}") from error


class Enhancer:
    """Call it with a PIL image, an HWC array or a (B)CHW tensor, and get the same kind back."""

    def __init__(self, network: nn.Module, device: str | torch.device | None = None, **settings: Any) -> None:
        self.device = choose_device(device)
        self.network = network.to(self.device).eval()
        self.settings = Settings(**settings)
        self._renderer(self.settings)  # refuses settings that this network can't use
        self._turn = threading.Lock()  # a run hooks the network, so threads take turns

    def __call__(self, picture: Picture, **settings: Any) -> Picture:
        """Keywords change the fields of `Settings` for this call."""
        return map_picture(partial(self.enhance, settings=replace(self.settings, **settings)), picture)

    def enhance(
        self,
        pixels: np.ndarray,
        grey: bool = False,
        *,
        settings: Settings | None = None,
        shot: Shot | None = None,
        on_progress: Callable[[float], None] = lambda share: None,
    ) -> np.ndarray:
        """(H, W, 3) uint8, uint16 or floats in [0, 1] -> a new array like it, with equal channels if `grey`."""
        settings, shot = settings or self.settings, shot or Shot(smoothing=0)
        # What a tone curve will stretch must not be rounded to 8 bits first.
        dtype = np.uint16 if settings.brightness is not None and pixels.dtype == np.uint8 else pixels.dtype
        render = partial(
            self._renderer(settings).render, earlier=shot.statistics, inertia=shot.inertia, on_progress=on_progress
        )
        if settings.fast:
            factor = reduction(*pixels.shape[:2])
            dark = shrink(pixels, factor)
            with self._turn:
                small, shot.statistics = render(to_pixels(dark, np.float32), np.float32)
            bright = carry_up(pixels, dark, to_tensor(small), factor, dtype)
        else:
            with self._turn:
                bright, shot.statistics = render(pixels, dtype)
        if grey:
            bright = map_pixels(lambda rgb: luma(rgb).expand_as(rgb), bright, dtype)
        if settings.brightness is not None:
            wanted = gain_for_mean(bright, settings.brightness)
            shot.log_gain = wanted + shot.inertia * (shot.log_gain - wanted)
            bright = map_pixels(partial(apply_gain, log_gain=shot.log_gain), bright, pixels.dtype)
        return bright

    def stream(self, smoothing: float = 1.0) -> Callable[[np.ndarray, float], np.ndarray]:
        """A function that enhances one video, given each (H, W, 3) frame and its time in seconds, in order.

        Tone is smoothed over about `smoothing` seconds and starts afresh at a cut; 0 treats frames as photos.
        """
        if not 0 <= smoothing < math.inf:
            raise UserError(f"smoothing is a number of seconds, 0 or more, not {smoothing}")
        shot = Shot(smoothing)

        def enhance_frame(frame: np.ndarray, seconds: float) -> np.ndarray:
            return (
                shot.release(self.enhance(shot.admit(frame, seconds), shot=shot)) if smoothing else self.enhance(frame)
            )

        return enhance_frame

    def _renderer(self, settings: Settings) -> Renderer:
        if not is_diffusion(self.network):
            if settings.steps is not None:
                raise UserError(f"steps are for diffusion weights; {type(self.network).__name__} runs in one pass")
            return Renderer(self.network, self.device, settings.tile)
        network: Any = self.network
        blind = settings.brightness is None or not network.config.exposure_input
        exposure = None if blind else torch.tensor([settings.brightness], device=self.device)
        return Renderer(
            self.network, self.device, settings.tile, sampler=Sampler(steps=settings.steps), exposure=exposure
        )
