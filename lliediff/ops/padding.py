"""The size contract of every network: pad, run, crop."""

from collections.abc import Callable

from torch import Tensor
from torch.nn import functional


def pad_run_crop(run: Callable[[Tensor], Tensor], images: Tensor, multiple: int) -> Tensor:
    """Call `run` on images padded to a multiple, and cut its result back. Edge pixels repeat, so 1×1 works too."""
    height, width = images.shape[-2:]
    if height % multiple == 0 and width % multiple == 0:
        return run(images)
    padded = functional.pad(images, (0, -width % multiple, 0, -height % multiple), mode="replicate")
    return run(padded)[..., :height, :width]
