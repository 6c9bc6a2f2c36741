"""Runs kernels on PyTorch's own OpenMP threads.

Those threads spin for a while after each PyTorch operator, so a second pool would fight them for the cores. Sharing
them also means that `torch.set_num_threads` governs the kernels, and spares Numba its slow parallel compiler.
"""

import ctypes
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from lliediff.ops.cpu.simd import Array, inline

# Symbols are looked up in the libraries that torch links to. GNU's and LLVM's OpenMP both have these two.
_openmp = ctypes.CDLL(torch._C.__file__)
_Worker = ctypes.CFUNCTYPE(None, ctypes.c_void_p)
_NO_ROWS = np.empty((0, 0), np.float32)


def launch(kernel: Callable[..., None], *arguments: Any) -> None:
    """Call `kernel(part, parts, *arguments)` once for each thread, with tensors as arrays. Needs gradients off."""
    arrays = [value.numpy() if isinstance(value, Tensor) else value for value in arguments]
    parts = torch.get_num_threads()
    waiting = iter(range(parts))
    errors: list[Exception] = []

    def work(_: object = None) -> None:
        try:
            for part in waiting:
                kernel(part, parts, *arrays)
        except Exception as error:  # it can't cross the C frame of a worker
            errors.append(error)

    if parts == 1 or not hasattr(_openmp, "GOMP_parallel_start"):
        work()
    else:
        worker = _Worker(work)
        try:
            _openmp.GOMP_parallel_start(worker, None, parts)
            work()
        finally:
            _openmp.GOMP_parallel_end()
    if errors:
        raise errors[0]


@inline
def share(count: int, part: int, parts: int) -> tuple[int, int]:
    """The bounds of one of `parts` even shares of `count` things."""
    return count * part // parts, count * (part + 1) // parts


def partial_sums(*shape: int) -> Tensor:
    """Zeros for each part to add to. Summing them in order afterwards gives the same result in every run."""
    return torch.zeros(torch.get_num_threads(), *shape, dtype=torch.float32, device="cpu")


def as_rows(tensor: Tensor | None) -> Array:
    """A contiguous matrix with the tensor's last dimension as its columns. None becomes a matrix without rows."""
    if tensor is None:
        return _NO_ROWS
    return np.ascontiguousarray(tensor.numpy()).reshape(-1, tensor.shape[-1])
