"""A vector of `LANES` float32 values for Numba, with arithmetic, loads, stores and a few elementary functions.

Numba's own vectoriser gives up on loops that carry several sums or call exp. With this type a kernel states its
vector code once, and LLVM maps it to AVX2, AVX-512 or NEON registers. Scalars mix with vectors as in NumPy.
"""

import operator
import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numba
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from lliediff.ops.cpu import LANES

# Numba's own annotations lack some options, and count an intrinsic's typing context as an argument.
njit: Any = numba.njit
intrinsic: Any = extending.intrinsic
_inline = partial(njit, forceinline=True, error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True)
# Numba counts references to arrays with atomic instructions, which can cost more than the arithmetic between them.
# Only a routine that makes or returns an array needs that.
inline, inline_returning_arrays = _inline(_nrt=False), _inline(_nrt=True)

Array = Any  # a NumPy array inside a kernel
MATRIX = types.float32[:, :]  # any strides, but rows that are read as vectors must be contiguous
LOG2_E = 1.4426950408889634
_ROUNDER = 1.5 * 2**23  # a float32 sum with this holds the other term, rounded, in its low bits
_INT = ir.IntType(32)
FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INTS = ir.VectorType(_INT, LANES)


# Numba's cache notices edits only to a kernel's own file, not to the routines and constants that it takes from others.
_OPS = Path(__file__).parents[1]
_SOURCES = [*sorted(_OPS.glob("cpu/*.py")), _OPS / "wavelets.py", _OPS / "scan/operator.py"]
_EDITION = zlib.crc32(b"".join(source.read_bytes() for source in _SOURCES))


def kernel(function: Callable[..., None], *signature: Any, allocates: bool = True) -> Any:
    """Compiles a function when it is first called, and keeps the code on disk."""
    function.__qualname__ += f"_{_EDITION:08x}"  # names its files in the cache
    compiler = partial(njit, *signature, nogil=True, error_model="numpy", no_cfunc_wrapper=True, _nrt=allocates)
    try:
        return compiler(cache=True)(function)
    except RuntimeError:  # neither the package's folder nor the user's cache can be written, as in some containers
        return compiler()(function)


def shared(*arguments: Any) -> Any:
    """Compiles a routine once, for all the kernels that call it."""
    return lambda function: kernel(function, types.void(*arguments), allocates=False)


class Vector(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Vector")


_vector = Vector()


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Vector) -> None:
        super().__init__(manager, kind, FLOATS)


def as_vector(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if isinstance(kind, Vector):
        return value
    first = builder.insert_element(FLOATS(None), context.cast(builder, value, kind, types.float32), _INT(0))
    return builder.shuffle_vector(first, first, _INTS(None))


def _on_vectors(context: Any, builder: Any, signature: Any, values: Any) -> list[Any]:
    return [as_vector(context, builder, *pair) for pair in zip(values, signature.args, strict=True)]


def _lanewise(function: Any, emit: Callable[..., Any]) -> None:
    """Define `function` on two vectors, or a vector and a number."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return emit(builder, *_on_vectors(context, builder, signature, values))

    type_callable(function)(lambda _: lambda a, b: _vector if _vector in (a, b) else None)
    for kinds in (Vector, Vector), (Vector, types.Number), (types.Number, Vector):
        lower_builtin(function, *kinds)(lower)


def _arithmetic(instruction: str) -> Callable[..., Any]:
    return lambda builder, a, b: getattr(builder, instruction)(a, b, flags=["contract"])  # allows fused multiply-add


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _lanewise(getattr(operator, _name), _arithmetic(_instruction))
    _lanewise(getattr(operator, f"i{_name}"), _arithmetic(_instruction))


def _address(context: Any, builder: Any, signature: Any, values: Any, kind: Any = FLOATS) -> Any:
    array_kind, index_kind = signature.args[:2]
    array = context.make_array(array_kind)(context, builder, values[0])
    parts = zip(cgutils.unpack_tuple(builder, values[1]), index_kind, strict=True)
    index = [context.cast(builder, *part, types.intp) for part in parts]
    return builder.bitcast(cgutils.get_item_pointer(context, builder, array_kind, array, index), kind.as_pointer())


def _call(builder: Any, name: str, result: Any, *values: Any, **options: Any) -> Any:
    kind = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values, **options)


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """The `LANES` values that start at `array[index]`. Nothing checks the bounds."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values), align=4, typ=FLOATS)

    return _vector(array, index), lower


@intrinsic
def spread(_: Any, array: Any, index: Any) -> Any:
    """`array[index]` in every lane, without the cost of allowing for a negative index."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        value = builder.load(_address(context, builder, signature, values, ir.FloatType()), typ=ir.FloatType())
        return as_vector(context, builder, value, types.float32)

    return _vector(array, index), lower


@intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, signature, values), align=4)

    return types.void(array, index, vector), lower


@intrinsic
def accumulate(_: Any, array: Any, index: Any, vector: Any) -> Any:
    """Add a vector to the values that start at `array[index]`."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _address(context, builder, signature, values)
        total = builder.fadd(builder.load(address, align=4, typ=FLOATS), values[2], flags=["contract"])
        builder.store(total, address, align=4)

    return types.void(array, index, vector), lower


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _address(context, builder, signature, values)
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, _INT(0), _INT(2), _INT(1))  # read, into L2, data

    return types.void(array, index), lower


@intrinsic
def splat(_: Any, number: Any) -> Any:
    return _vector(number), lambda *arguments: _on_vectors(*arguments)[0]


@intrinsic
def lane_sum(_: Any, vector: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        name = f"llvm.vector.reduce.fadd.v{LANES}f32"
        return _call(builder, name, ir.FloatType(), ir.FloatType()(-0.0), values[0], fastmath=["reassoc"])

    return types.float32(vector), lower


@intrinsic
def where_less(_: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """`then` in the lanes where a < b, `otherwise` in the rest, and where either is NaN."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        left, right, *choices = _on_vectors(context, builder, signature, values)
        return builder.select(builder.fcmp_ordered("<", left, right), *choices)

    return _vector(a, b, then, otherwise), lower


@intrinsic
def _add_to_exponent(_: Any, vector: Any, low_bits: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        bits, exponent = (builder.bitcast(value, _INTS) for value in values)
        return builder.bitcast(builder.add(bits, builder.shl(exponent, _INTS([23] * LANES))), FLOATS)

    return _vector(vector, low_bits), lower


@inline
def exp2(x: Any) -> Any:
    """2ˣ for x < 127, to 3e-7. It stops at 2⁻⁶⁰, which keeps slow subnormal numbers out of later products."""
    x = where_less(x, -60.0, -60.0, x)
    shifted = x + _ROUNDER
    f = x - (shifted - _ROUNDER)
    power = ((((1.32647272e-3 * f + 9.67151264e-3) * f + 5.55073374e-2) * f + 0.240222421) * f + 0.693146978) * f + 1.0
    return _add_to_exponent(power, shifted)


@inline
def exp(x: Any) -> Any:
    return exp2(x * LOG2_E)


@inline
def sigmoid(x: Any) -> Any:
    return where_less(x, -40.0, 0.0, 1.0 / (1.0 + exp(0.0 - x)))


@inline
def softplus(x: Any) -> Any:
    positive = where_less(x, 0.0, 0.0, x)
    small = exp(x - positive - positive)
    s = small / (small + 2.0)  # log(1 + small) = 2 artanh(s)
    q = s * s
    return positive + s * (((((2 / 11 * q + 2 / 9) * q + 2 / 7) * q + 2 / 5) * q + 2 / 3) * q + 2.0)
