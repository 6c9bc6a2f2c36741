"""GLMA: a wavelet U-Net with Mamba blocks on the low band, which guides the high bands. Start at `network.py`."""

from lliediff.models.glma.config import GLMAConfig
from lliediff.models.glma.network import GLMA

__all__ = ["GLMA", "GLMAConfig"]
