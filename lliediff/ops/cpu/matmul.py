"""The matrix product that the kernels call on pieces small enough to stay in the cache."""

from typing import Any

from numba import types
from numba.core import cgutils, codegen

from lliediff.ops.cpu import LANES
from lliediff.ops.cpu.simd import FLOATS, MATRIX, Array, accumulate, as_vector, intrinsic, load, shared, splat

# A block's sums must fill the registers without spilling: AVX-512 has room for three vectors a row.
_WIDE = "+avx512f" in codegen.get_host_cpu_features()


def _block(rows: int, vectors: int) -> Any:
    """Code for `rows` × `vectors` of the product at (top, left). Rows past the end repeat the last one."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        a, b, bias, addend, out = (context.make_array(kind)(context, builder, value) for kind, value in
                                   zip(signature.args[:5], values, strict=False))  # fmt: skip
        top, left = values[5:]
        index = top.type

        def address(array: Any, row: Any, column: Any, vector: bool = True) -> Any:
            row_stride, column_stride = cgutils.unpack_tuple(builder, array.strides)
            offset = builder.add(builder.mul(row, row_stride), builder.mul(column, column_stride))
            return cgutils.pointer_add(builder, array.data, offset, FLOATS.as_pointer() if vector else None)

        def read(array: Any, row: Any, column: Any) -> Any:
            return builder.load(address(array, row, column), align=4, typ=FLOATS)

        def add(total: Any, term: Any) -> None:
            builder.store(builder.fadd(builder.load(total), term, flags=["contract"]), total)

        height, depth = cgutils.unpack_tuple(builder, a.shape)
        last = builder.sub(height, index(1))
        lines = [builder.add(top, index(row)) for row in range(rows)]
        lines = [builder.select(builder.icmp_signed("<", line, last), line, last) for line in lines]
        columns = [builder.add(left, index(vector * LANES)) for vector in range(vectors)]
        sums = {
            (line, column): cgutils.alloca_once_value(builder, FLOATS(None)) for line in lines for column in columns
        }
        for term, is_one_row in (bias, True), (addend, False):
            with builder.if_then(cgutils.is_not_null(builder, builder.extract_value(term.shape, 0))):
                for (line, column), total in sums.items():
                    add(total, read(term, index(0) if is_one_row else line, column))
        with cgutils.for_range(builder, depth) as loop:
            factors = {column: read(b, loop.index, column) for column in columns}
            for line in lines:
                scalar = builder.load(address(a, line, loop.index, vector=False))
                spread = as_vector(context, builder, scalar, types.float32)
                for column in columns:
                    add(sums[line, column], builder.fmul(spread, factors[column], flags=["contract"]))
        for (line, column), total in sums.items():
            builder.store(builder.load(total), address(out, line, column), align=4)

    @intrinsic
    def block(_: Any, a: Any, b: Any, bias: Any, addend: Any, out: Any, top: Any, left: Any) -> Any:
        return types.void(a, b, bias, addend, out, types.intp, types.intp), lower

    return block


_six_by_one, _four_by_one, _six_by_two, _four_by_two = _block(6, 1), _block(4, 1), _block(6, 2), _block(4, 2)
_six_by_three, _four_by_three = _block(6, 3), _block(4, 3)


@shared(MATRIX, MATRIX, MATRIX, MATRIX, MATRIX)
def matmul(a: Array, b: Array, bias: Array, addend: Array, out: Array) -> None:
    """out = a @ b + bias + addend. `bias` is one row; it and `addend` are left out if they have no rows.

    `a` may be transposed. `out` has at least `LANES` columns, and whole vectors of them if it is also the addend.
    """
    height, width = out.shape
    top = 0
    while top < height:
        six = height - top > 8 or 4 < height - top <= 6
        left = 0
        while _WIDE and left + 3 * LANES <= width != left + 4 * LANES:
            if six:
                _six_by_three(a, b, bias, addend, out, top, left)
            else:
                _four_by_three(a, b, bias, addend, out, top, left)
            left += 3 * LANES
        while _WIDE and left + 2 * LANES <= width:
            if six:
                _six_by_two(a, b, bias, addend, out, top, left)
            else:
                _four_by_two(a, b, bias, addend, out, top, left)
            left += 2 * LANES
        while left < width:
            if six:
                _six_by_one(a, b, bias, addend, out, top, min(left, width - LANES))
            else:
                _four_by_one(a, b, bias, addend, out, top, min(left, width - LANES))
            left += LANES
        top += 6 if six else 4


@shared(MATRIX, MATRIX)
def add_rows(rows: Array, total: Array) -> None:
    """Add all rows, of whole vectors, to the one row of `total`."""
    for c in range(0, rows.shape[1], LANES):
        column = splat(0.0)
        for i in range(len(rows)):
            column += load(rows, (i, c))
        accumulate(total, (0, c), column)
