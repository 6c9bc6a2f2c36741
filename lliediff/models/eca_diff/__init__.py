"""ECA-Diff: a pixel-space diffusion U-Net, guided by context that an external encoder computes once a photo.

Read network.py first, then unet.py and context.py.
"""

from lliediff.models.eca_diff.config import EcaDiffConfig
from lliediff.models.eca_diff.network import Context, EcaDiff

__all__ = ["Context", "EcaDiff", "EcaDiffConfig"]
