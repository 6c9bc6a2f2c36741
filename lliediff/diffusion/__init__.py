"""The forward process and the sampling loop. Neither knows anything of a network."""

from lliediff.diffusion.process import ForwardProcess
from lliediff.diffusion.sampling import Sampler, sample

__all__ = ["ForwardProcess", "Sampler", "sample"]
