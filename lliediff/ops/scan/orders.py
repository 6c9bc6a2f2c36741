"""The orders in which the scan visits a picture's pixels."""

import functools

import torch
from torch import Tensor

from lliediff.ops.cpu import is_eager

PATTERNS = ("diagonals", "rows_columns")
DIRECTIONS = 4


def visiting_order(height: int, width: int, pattern: str, device: torch.device) -> Tensor:
    """(4, height · width) indices of pixels: two paths, then both backwards.

    A path turns round at the end of each line, so that every step leads to a neighbouring pixel at any picture size.
    """
    return (_cached_order if is_eager() else _order)(height, width, pattern, device)


def _order(height: int, width: int, pattern: str, device: torch.device) -> Tensor:
    row = torch.arange(height, device=device)[:, None]
    column = torch.arange(width, device=device)[None, :]
    if pattern == "diagonals":
        lines = [(row + column, row), (row + (width - 1 - column), row)]
    else:
        lines = [(row, column), (column, row)]
    span = 2 * (height + width)
    paths = torch.stack([(line * span + along * (1 - 2 * (line % 2))).flatten().argsort() for line, along in lines])
    return torch.cat([paths, paths.flip(1)])


@functools.lru_cache(maxsize=6)
def _cached_order(height: int, width: int, pattern: str, device: torch.device) -> Tensor:
    with torch.inference_mode(False):  # training may meet a size that validation cached
        return _order(height, width, pattern, device)
