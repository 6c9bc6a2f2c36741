"""Numba kernels for float32 tensors on the CPU. Only their modules import Numba, and only when one is needed."""

import torch
from torch import Tensor

LANES = 16  # channels that a kernel handles at once
ACTIVATIONS = ("identity", "relu", "sigmoid", "silu", "gelu")  # kernels take an index into this


def is_eager() -> bool:
    """False while PyTorch traces, compiles, exports or counts operations, none of which can see into a kernel."""
    return not (torch.compiler.is_compiling() or torch.jit.is_tracing() or torch._C._len_torch_dispatch_stack())


def kernels_take(features: Tensor, *others: Tensor | None) -> bool:
    """Whether the kernels can stand in for PyTorch, on channels-last features and the tensors that go with them."""
    return (
        is_eager()
        and not torch.is_autocast_enabled("cpu")
        and features.shape[-1] % LANES == 0
        and features.numel() > 0
        and all(part is None or (part.is_cpu and part.dtype == torch.float32) for part in (features, *others))
    )
