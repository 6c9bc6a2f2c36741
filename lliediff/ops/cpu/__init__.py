"""Numba kernels for float32 tensors on the CPU. Only their modules import Numba, and only when one is needed."""

import torch

LANES = 16  # channels that a kernel handles at once


def is_eager() -> bool:
    """False while PyTorch traces, compiles, exports or counts operations, none of which can see into a kernel."""
    return not (torch.compiler.is_compiling() or torch.jit.is_tracing() or torch._C._len_torch_dispatch_stack())
