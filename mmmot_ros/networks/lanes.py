"""Sixteen floats as one value in compiled code, which Numba keeps in vector registers.

They are loaded and stored by address, without any check.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.extending import models, overload, register_model

WIDTH, BYTES = 16, 64
_VECTOR = ir.VectorType(ir.FloatType(), WIDTH)
_intrinsic: Any = extending.intrinsic  # callers leave out each function's first argument
_Typed = tuple[Any, Callable[..., Any]]


class _Lanes(types.Type):
    def __init__(self) -> None:
        super().__init__("lanes")


@register_model(_Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Lanes) -> None:
        super().__init__(manager, kind, _VECTOR)


_LANES = _Lanes()


def _repeated(builder: Any, value: Any) -> Any:
    first = builder.insert_element(_VECTOR(None), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), WIDTH)(None))


def _at(builder: Any, address: Any, kind: Any = _VECTOR) -> Any:
    return builder.inttoptr(address, kind.as_pointer())


@_intrinsic
def filled(_: Any, value: Any) -> _Typed:
    """Return a number in every lane."""
    return _LANES(types.float32), lambda _, builder, __, given: _repeated(builder, *given)


@_intrinsic
def spread(_: Any, address: Any) -> _Typed:
    """Return the float at an address in every lane."""

    def code(_: Any, builder: Any, __: Any, given: Any) -> Any:
        return _repeated(builder, builder.load(_at(builder, given[0], _VECTOR.element)))

    return _LANES(types.int64), code


@_intrinsic
def load(_: Any, address: Any) -> _Typed:
    """Return the floats from an address on."""

    def code(_: Any, builder: Any, __: Any, given: Any) -> Any:
        return builder.load(_at(builder, given[0]), align=4)

    return _LANES(types.int64), code


@_intrinsic
def integer(_: Any, address: Any) -> _Typed:
    """Return the 64-bit integer at an address."""

    def code(_: Any, builder: Any, __: Any, given: Any) -> Any:
        return builder.load(_at(builder, given[0], ir.IntType(64)))

    return types.int64(types.int64), code


@_intrinsic
def store(_: Any, address: Any, lanes: Any) -> _Typed:
    """Write floats from an address on."""

    def code(_: Any, builder: Any, __: Any, given: Any) -> None:
        builder.store(given[1], _at(builder, given[0]), align=4)

    return types.void(types.int64, _LANES), code


@_intrinsic
def at_least(_: Any, lanes: Any, floor: Any) -> _Typed:
    """Raise lanes to a floor. NaN stays NaN."""

    def code(_: Any, builder: Any, __: Any, given: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", *given), given[1], given[0])

    return _LANES(_LANES, _LANES), code


@_intrinsic
def differ(_: Any, left: Any, right: Any) -> _Typed:
    """Say whether any two lanes are unequal."""

    def code(_: Any, builder: Any, __: Any, given: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_unordered("!=", *given), ir.IntType(WIDTH))
        return builder.icmp_unsigned("!=", bits, bits.type(0))

    return types.boolean(_LANES, _LANES), code


@_intrinsic
def next_ticket(_: Any, address: Any) -> _Typed:
    """Add 1 to an integer that threads share, and return what it was."""

    def code(_: Any, builder: Any, __: Any, given: Any) -> Any:
        integer = ir.IntType(64)
        return builder.atomic_rmw("add", _at(builder, given[0], integer), integer(1), "monotonic")

    return types.int64(types.int64), code


def _define(sign: Callable[..., Any], instruction: str) -> None:
    @_intrinsic
    def apply(_: Any, left: Any, right: Any) -> _Typed:
        def code(_: Any, builder: Any, __: Any, given: Any) -> Any:
            return getattr(builder, instruction)(*given, flags=("contract",))

        return _LANES(_LANES, _LANES), code

    overload(sign)(lambda a, b: (lambda a, b: apply(a, b)) if a == b == _LANES else None)


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
