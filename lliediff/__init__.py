"""Low-light image enhancement with GLMA and ECA-Diff."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pathlib import Path

    import torch

    from lliediff.inference.enhancer import Enhancer

__version__ = "0.1.0"


def load(
    weights: str | Path | None = None,
    device: str | torch.device | None = None,
    *,
    network: torch.nn.Module | None = None,
    **settings: Any,
) -> Enhancer:
    """Return a callable that takes a PIL image, an HWC array or a (B)CHW tensor, and gives back the same kind.

    `weights` is a file, a run folder or the name of bundled weights; the default is the bundled GLMA. `device` defaults
    to the best there is. `network` receives the weights of a network that lliediff doesn't define. The settings `fast`,
    `brightness`, `steps` and `tile` may be given here or in each call.
    """
    from lliediff.inference.enhancer import Enhancer
    from lliediff.inference.weights import load_weights, resolve_weights

    return Enhancer(load_weights(resolve_weights(weights), network).network, device, **settings)
