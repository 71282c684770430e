"""Vectors for numba kernels: 64 bytes of floats that stay in registers.

numba keeps no running sum of an array in registers, which costs small dense kernels most of their
speed. These vectors add, subtract, multiply and divide lane by lane, and LLVM maps them onto
whatever the processor has. Arrays must be in C order, and positions are flat and unchecked.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, overload, register_model

BYTES = 64

# numba supplies an intrinsic's first argument, so its callers see another signature.
_operation: Callable[[Any], Callable[..., Any]] = intrinsic


class Vector(types.Type):
    """As many floats as fill `BYTES`."""

    def __init__(self, dtype: Any) -> None:
        self.dtype, self.count = dtype, 8 * BYTES // dtype.bitwidth
        super().__init__(name=f"Vector({dtype})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.count))  # type: ignore[no-untyped-call]


def _pointer(context: Any, builder: Any, signature: Any, values: Any, count: int) -> Any:
    array, position = signature.args[:2]
    data = context.make_array(array)(context, builder, values[0]).data
    first = builder.gep(data, [context.cast(builder, values[1], position, types.intp)])
    whole = ir.VectorType(context.get_data_type(array.dtype), count)
    return builder.bitcast(first, whole.as_pointer())


def _repeated(builder: Any, scalar: Any, count: int) -> Any:
    lone = builder.insert_element(
        ir.VectorType(scalar.type, count)(None), scalar, ir.IntType(32)(0)
    )
    return builder.shuffle_vector(lone, lone, ir.VectorType(ir.IntType(32), count)(None))


@_operation
def load(_: Any, array: Any, position: Any) -> Any:
    """Return the vector that starts at a position."""
    vector = Vector(array.dtype)

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_pointer(context, builder, signature, values, vector.count), align=1)

    return vector(array, position), build


@_operation
def spread(_: Any, array: Any, position: Any) -> Any:
    """Return the value at a position in every lane."""
    vector = Vector(array.dtype)

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lone = builder.load(_pointer(context, builder, signature, values, 1), align=1)
        return _repeated(builder, builder.extract_element(lone, ir.IntType(32)(0)), vector.count)

    return vector(array, position), build


@_operation
def full(_: Any, array: Any, value: Any) -> Any:
    """Return a value in every lane of a vector of the array's type."""
    vector = Vector(array.dtype)

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        scalar = context.cast(builder, values[1], value, vector.dtype)
        return _repeated(builder, scalar, vector.count)

    return vector(array, value), build


@_operation
def store(_: Any, array: Any, position: Any, vector: Any) -> Any:
    """Write a vector to an array of its own type, or of integers."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer, value = _pointer(context, builder, signature, values, vector.count), values[2]
        if array.dtype != vector.dtype:
            value = builder.fptosi(value, ir.VectorType(ir.IntType(32), vector.count))
            value = builder.trunc(
                value, ir.VectorType(context.get_data_type(array.dtype), vector.count)
            )
        builder.store(value, pointer, align=1)

    return types.void(array, position, vector), build


@_operation
def if_greater(_: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    """Return `then` in the lanes where ``left > right``, and `otherwise` in the others."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *values[:2]), *values[2:])

    return then(left, right, then, otherwise), build


def _define(operators: tuple[Any, Any], instruction: str) -> None:
    @_operation
    def apply(_: Any, left: Any, right: Any) -> Any:
        def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return getattr(builder, instruction)(*values, flags=("contract",))

        return left(left, right), build

    def choose(left, right):  # type: ignore[no-untyped-def]
        if isinstance(left, Vector) and left == right:
            return lambda left, right: apply(left, right)
        return None

    for symbol in operators:
        overload(symbol)(choose)


_define((operator.add, operator.iadd), "fadd")
_define((operator.sub, operator.isub), "fsub")
_define((operator.mul, operator.imul), "fmul")
_define((operator.truediv, operator.itruediv), "fdiv")
