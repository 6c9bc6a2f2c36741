"""The multi-scale feed-forward network in one pass, for inference: none of its wide features reaches memory."""

from collections.abc import Sequence

import numpy as np
from torch import Tensor

from lliediff.ops.cpu.activations import GELU, RELU, activate, multiply
from lliediff.ops.cpu.depthwise import TILE_WIDTH, as_taps, filter_row, new_ring, tile_bounds, tile_count, widen_row
from lliediff.ops.cpu.matmul import matmul
from lliediff.ops.cpu.simd import Array, kernel
from lliediff.ops.cpu.threads import as_rows, launch, share


def feed_forward(
    x: Tensor, residual: Tensor, branches: Sequence[Sequence[Tensor]], *layers: tuple[Tensor, Tensor]
) -> Tensor:
    out = x.new_empty(x.shape)
    arrays = tuple(
        (as_rows(weight.T), as_rows(bias), as_taps(filters).numpy(), as_rows(shift))
        for weight, bias, filters, shift in branches
    )
    compress, project = ((as_rows(weight.T), as_rows(bias)) for weight, bias in layers)
    launch(_forward, x.contiguous(), residual.contiguous(), arrays, *compress, *project, out)
    return out


@kernel
def _forward(
    part: int,
    parts: int,
    x: Array,
    residual: Array,
    branches: tuple[tuple[Array, ...], ...],
    compress: Array,
    compress_bias: Array,
    project: Array,
    project_bias: Array,
    out: Array,
) -> None:
    width = len(project)
    rings = new_ring(branches[0][2]), new_ring(branches[1][2]), new_ring(branches[2][2])
    scratch = np.empty((TILE_WIDTH, 4 * width), np.float32)  # the three branches and the gate, side by side
    for tile in range(*share(tile_count(x), part, parts)):
        b, top, bottom, left, right = tile_bounds(x, tile)
        row = scratch[: right - left]
        main, scales, gate = row[:, :width], row[:, width : 3 * width], row[:, 3 * width :]
        for y in range(top - 4, bottom):
            for i in range(3):
                weight, bias, taps, shift = branches[i]
                reach = len(taps) // 2
                if y >= top - 2 * reach:
                    widen_row(rings[i], x[b], weight, bias, y + reach, left, right)
                if y >= top:
                    filtered = row[:, i * width : (i + 1) * width]
                    filter_row(rings[i], taps, shift, y, filtered)
                    activate(RELU if i else GELU, filtered, filtered, filtered[:0])
            if y >= top:
                matmul(scales, compress, compress_bias, gate[:0], gate)
                multiply(main, gate, gate)
                matmul(gate, project, project_bias, residual[b, y, left:right], out[b, y, left:right])
