"""Runs kernels on PyTorch's own OpenMP threads.

Those threads spin for a while after each PyTorch operator, so a second pool would fight them for the cores. Sharing
them also means that `torch.set_num_threads` governs the kernels, and spares Numba its slow parallel compiler.
"""

import ctypes
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

# Symbols are looked up in the libraries that torch links to. GNU's and LLVM's OpenMP both have these two.
_openmp = ctypes.CDLL(torch._C.__file__)
_Worker = ctypes.CFUNCTYPE(None, ctypes.c_void_p)


def launch(kernel: Callable[..., None], tasks: int, *arguments: Any) -> None:
    """Call `kernel(task, *arguments)` for each task, with tensors as arrays. Tasks must write to separate places."""
    arrays = [value.detach().numpy() if isinstance(value, Tensor) else value for value in arguments]
    waiting = iter(range(tasks))
    errors: list[Exception] = []

    def work(_: object = None) -> None:
        try:
            for task in waiting:
                kernel(task, *arrays)
        except Exception as error:  # it can't cross the C frame of a worker
            errors.append(error)

    if tasks == 1 or torch.get_num_threads() == 1 or not hasattr(_openmp, "GOMP_parallel_start"):
        work()
    else:
        worker = _Worker(work)
        try:
            _openmp.GOMP_parallel_start(worker, None, torch.get_num_threads())
            work()
        finally:
            _openmp.GOMP_parallel_end()
    if errors:
        raise errors[0]
