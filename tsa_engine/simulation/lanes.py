"""A numba number type that holds one value for each of `LANES` runs, in SIMD registers.

The integrator and the network solution are written as for a single run. Given these values they compile to
vector instructions, with no reliance on a loop vectoriser.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate
from numba.extending import infer_getattr, intrinsic, lower_builtin, lower_getattr, models, register_model
from numba.extending import type_callable as declare

LANES = 8
Real = Any  # in annotations: a real value of one run, of an array of runs, or of all lanes
Phasor = Any  # likewise, complex

_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_PAIR = ir.LiteralStructType([_VECTOR, _VECTOR])
_FUSE = ("contract",)


class _LaneType(types.Type):
    def __init__(self, name: str, llvm: ir.Type, element: _LaneType | None = None) -> None:
        super().__init__(name)
        self.llvm, self.element = llvm, element


@register_model(_LaneType)
class _LaneModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lane_type: _LaneType) -> None:
        super().__init__(manager, lane_type, lane_type.llvm)


_REAL = _LaneType("real_lanes", _VECTOR)
_COMPLEX = _LaneType("complex_lanes", _PAIR)
_MASK = _LaneType("mask_lanes", ir.VectorType(ir.IntType(1), LANES))
_ROWS = {t: _LaneType(f"rows_of_{t}", t.llvm.as_pointer(), t) for t in (_REAL, _COMPLEX)}


def empty_rows(count: int, is_complex: bool = False) -> np.ndarray:
    """Zeroed storage for `rows`, as (row, lane) or (row, part, lane), aligned to cache lines."""
    shape = (count, 2, LANES) if is_complex else (count, LANES)
    size = count * LANES * (1 + is_complex)
    padded = np.zeros(size + 8)
    start = -padded.ctypes.data % 64 // 8
    return padded[start : start + size].reshape(shape)


@intrinsic
def rows(_typing: Any, array: Any) -> Any:
    """View storage from `empty_rows` so that each index gives the values of all lanes."""
    result = _ROWS[_COMPLEX if array.ndim == 3 else _REAL]

    def generate(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return builder.bitcast(context.make_array(array)(context, builder, args[0]).data, result.llvm)

    return result(array), generate


def _parts(context: Any, builder: Any, kind: Any, value: Any) -> list[Any]:
    """Any number as its real vector, followed by its imaginary one if it has one."""
    if kind == _COMPLEX:
        return [builder.extract_value(value, part) for part in (0, 1)]
    if isinstance(kind, _LaneType):
        return [value]
    if isinstance(kind, types.Complex):
        scalars = [builder.extract_value(value, part) for part in (0, 1)]
    else:
        scalars = [context.cast(builder, value, kind, types.float64)]
    firsts = (builder.insert_element(_VECTOR(ir.Undefined), s, ir.IntType(32)(0)) for s in scalars)
    return [builder.shuffle_vector(v, v, ir.VectorType(ir.IntType(32), LANES)(None)) for v in firsts]


def _join(builder: Any, parts: list[Any]) -> Any:
    return parts[0] if len(parts) == 1 else cgutils.make_anonymous_struct(builder, parts, _PAIR)


def _widest(*kinds: Any) -> _LaneType:
    return _COMPLEX if any(k == _COMPLEX or isinstance(k, types.Complex) for k in kinds) else _REAL


def _define(functions: list[Any], arity: int, emit: Callable[..., list[Any]], result: Any = None) -> None:
    """Teach numba `functions` on lanes. `emit` takes the builder and each argument's parts."""

    def typer(*kinds: Any) -> Any:
        numbers = all(k in (_REAL, _COMPLEX, _MASK) or isinstance(k, types.Number) for k in kinds)
        on_lanes = result == _REAL or any(isinstance(k, _LaneType) for k in kinds)
        return (result or _widest(*kinds)) if numbers and on_lanes else None

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        parts = (_parts(context, builder, *pair) for pair in zip(signature.args, args, strict=True))
        return _join(builder, emit(builder, *parts))

    fixed = {1: lambda a: typer(a), 2: lambda a, b: typer(a, b), 3: lambda a, b, c: typer(a, b, c)}[arity]
    for function in functions:
        declare(function)(lambda _context: fixed)
        for choice in np.ndindex(*[2] * arity):
            if any(choice) or result == _REAL:
                lower_builtin(function, *[(types.Number, _LaneType)[c] for c in choice])(generate)


def _add(b: Any, x: list[Any], y: list[Any]) -> list[Any]:
    return [b.fadd(p, q, flags=_FUSE) for p, q in zip(x, y, strict=False)] + x[len(y) :] + y[len(x) :]


def _negate(b: Any, x: list[Any]) -> list[Any]:
    return [b.fneg(part) for part in x]


def _multiply(b: Any, x: list[Any], y: list[Any]) -> list[Any]:
    products = [b.fmul(p, q, flags=_FUSE) for p in x for q in y]
    if len(products) < 4:
        return products
    return _add(b, products[:2], [b.fneg(products[3]), products[2]])


def _divide(b: Any, x: list[Any], y: list[Any]) -> list[Any]:
    # By the reciprocal: where the divisor is a parameter, that is one scalar division for all lanes.
    if len(y) == 2:
        conjugate = [y[0], b.fneg(y[1])]
        x, y = _multiply(b, x, conjugate), _multiply(b, y, conjugate)[:1]
    return _multiply(b, x, [b.fdiv(_VECTOR([1.0] * LANES), y[0])])


def _llvm(name: str) -> Callable[..., list[Any]]:
    def emit(b: Any, x: list[Any]) -> list[Any]:
        kind = ir.FunctionType(_VECTOR, [_VECTOR])
        return [b.call(cgutils.get_or_insert_function(b.module, kind, f"llvm.{name}.v{LANES}f64"), x)]

    return emit


def _compare(symbol: str) -> Callable[..., list[Any]]:
    return lambda b, x, y: [b.fcmp_ordered(symbol, x[0], y[0])]


def spread(value: float) -> Real:
    """The same value in every lane."""
    return value


def phasor(real: Real, imag: Real) -> Phasor:
    return real + 1j * imag


def floor(value: Real) -> Real:
    return np.floor(value)


def where(condition: Any, if_true: Real, if_false: Real) -> Real:
    return np.where(condition, if_true, if_false)


def maximum(a: Real, b: Real) -> Real:
    return np.maximum(a, b)


def minimum(a: Real, b: Real) -> Real:
    return np.minimum(a, b)


def any_lane(condition: Any) -> bool:
    return bool(np.any(condition))


_define([operator.add, operator.iadd], 2, _add)
_define([operator.sub, operator.isub], 2, lambda b, x, y: _add(b, x, _negate(b, y)))
_define([operator.mul, operator.imul], 2, _multiply)
_define([operator.truediv], 2, _divide)
_define([operator.neg], 1, _negate)
_define([operator.lt], 2, _compare("<"), _MASK)
_define([operator.gt], 2, _compare(">"), _MASK)
_define([operator.and_], 2, lambda b, x, y: [b.and_(*x, *y)], _MASK)
_define([operator.or_], 2, lambda b, x, y: [b.or_(*x, *y)], _MASK)
_define([operator.invert], 1, lambda b, x: [b.xor(*x, _MASK.llvm([1] * LANES))], _MASK)
_define([abs], 1, _llvm("fabs"))
_define([floor], 1, _llvm("floor"))
_define([spread], 1, lambda _b, x: x, _REAL)
_define([phasor], 2, lambda _b, x, y: x + y, _COMPLEX)
_define([where], 3, lambda b, m, x, y: [b.select(*m, p, q) for p, q in zip(x, y, strict=True)])
_define([maximum], 2, lambda b, x, y: [b.select(b.fcmp_ordered(">", *y, *x), *y, *x)])
_define([minimum], 2, lambda b, x, y: [b.select(b.fcmp_ordered("<", *y, *x), *y, *x)])
_define(
    [any_lane],
    1,
    lambda b, m: [b.icmp_unsigned("!=", b.bitcast(*m, ir.IntType(LANES)), ir.IntType(LANES)(0))],
    types.boolean,
)


def _define_part(name: str, index: int) -> None:
    resolve = {f"resolve_{name}": lambda _self, _kind: _REAL}
    infer_getattr(type(f"LaneAttribute_{name}", (AttributeTemplate,), {"key": _COMPLEX, **resolve}))
    lower_getattr(_COMPLEX, name)(lambda _context, builder, _kind, value: builder.extract_value(value, index))


_define_part("real", 0)
_define_part("imag", 1)


@declare(operator.getitem)
def _type_row_read(_context: Any) -> Any:
    return lambda view, index: view.element if view in _ROWS.values() else None


@declare(operator.setitem)
def _type_row_write(_context: Any) -> Any:
    return lambda view, index, value: types.none if view in _ROWS.values() and value == view.element else None


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.gep(args[0], [context.cast(builder, args[1], signature.args[1], types.intp)])


@lower_builtin(operator.getitem, _LaneType, types.Integer)
def _read_row(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.load(_address(context, builder, signature, args), align=8)


@lower_builtin(operator.setitem, _LaneType, types.Integer, _LaneType)
def _write_row(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    builder.store(args[2], _address(context, builder, signature, args), align=8)
    return context.get_dummy_value()
