"""Records the arithmetic that device equations do, so that it can be compiled.

The equations are ordinary Python on NumPy values. Run once on `Traced` values, they leave a tape of
operations. Whatever involves only parameters, branches included, is worked out during that run, and reaches
the tape as a constant. Units that leave the same tape share one loop of machine code.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

Operation = tuple[Any, ...]  # a name, then operands; an operand is an earlier operation's position
Place = tuple[str, int, int]  # an array, which of the unit's base rows in it, and an offset from that row


class Tape:
    def __init__(self) -> None:
        self._operations: dict[Operation, int] = {}  # a repeated operation is done once
        self.constants: list[float] = []
        self.stores: list[tuple[Place, int]] = []

    @property
    def operations(self) -> tuple[Operation, ...]:
        return tuple(self._operations)

    def load(self, place: Place) -> Traced:
        return self._append(("load", place))

    def load_phasor(self, array: str, base: int, offset: int = 0) -> TracedPhasor:
        return TracedPhasor(*(self.load((array, base, 2 * offset + part)) for part in (0, 1)))

    def store(self, place: Place, value: Any) -> None:
        self.stores.append((place, self._position(value)))

    def store_phasor(self, array: str, base: int, offset: int, value: Any) -> None:
        self.store((array, base, 2 * offset), value.real)
        self.store((array, base, 2 * offset + 1), value.imag)

    def record(self, name: str, *operands: Any) -> Traced:
        return self._append((name, *map(self._position, operands)))

    def _position(self, value: Any) -> int:
        if isinstance(value, Traced):
            return value.position
        self.constants.append(float(value))
        return self._append(("constant", len(self.constants) - 1)).position

    def _append(self, operation: Operation) -> Traced:
        return Traced(self, self._operations.setdefault(operation, len(self._operations)))


def _record(name: str, *operands: Any) -> Traced:
    return next(value.tape for value in operands if isinstance(value, Traced)).record(name, *operands)


def _is_complex(value: Any) -> bool:
    return isinstance(value, (TracedPhasor, complex))


def _add(a: Any, b: Any) -> Any:
    if not _is_complex(b):
        return TracedPhasor(a.real + b, a.imag) if _is_complex(a) else _record("fadd", a, b)
    return TracedPhasor(a.real + b.real, a.imag + b.imag) if _is_complex(a) else _add(b, a)


def _subtract(a: Any, b: Any) -> Any:
    return _add(a, -b) if _is_complex(a) or _is_complex(b) else _record("fsub", a, b)


def _multiply(a: Any, b: Any) -> Any:
    if not _is_complex(b):
        return TracedPhasor(a.real * b, a.imag * b) if _is_complex(a) else _record("fmul", a, b)
    if not _is_complex(a):
        return _multiply(b, a)
    if isinstance(b, complex) and b.real == 0:  # a machine with no resistance
        return TracedPhasor(a.imag * -b.imag, a.real * b.imag)
    return TracedPhasor(a.real * b.real - a.imag * b.imag, a.real * b.imag + a.imag * b.real)


def _divide(a: Any, b: Any) -> Any:
    """By the reciprocal, which is a constant, or else is shared by all that the same value divides."""
    return a * (_record("reciprocal", b) if isinstance(b, Traced) else 1 / b)


def _operator(function: Callable[[Any, Any], Any]) -> tuple[Any, Any]:
    return lambda a, b: function(a, b), lambda a, b: function(b, a)


class _Arithmetic:
    __slots__ = ()
    __add__, __radd__ = _operator(_add)
    __sub__, __rsub__ = _operator(_subtract)
    __mul__, __rmul__ = _operator(_multiply)
    __truediv__, __rtruediv__ = _operator(_divide)

    def __bool__(self) -> bool:
        raise TypeError("An equation may branch on parameters only. Use np.where for a signal.")

    def __array_ufunc__(self, function: Any, _method: str, *operands: Any) -> Any:
        return _UFUNCS[function](*operands)

    def __array_function__(self, function: Any, _types: Any, operands: Any, _keywords: Any) -> Any:
        return _record("where", *operands) if function is np.where else NotImplemented


class Traced(_Arithmetic):
    """A real value, or the result of a comparison."""

    __slots__ = ("position", "tape")

    def __init__(self, tape: Tape, position: int) -> None:
        self.tape, self.position = tape, position

    def __neg__(self) -> Traced:
        return _record("fneg", self)

    def __lt__(self, other: Any) -> Traced:
        return _record("less", self, other)

    def __gt__(self, other: Any) -> Traced:
        return _record("less", other, self)

    def __or__(self, other: Traced) -> Traced:
        return _record("or", self, other)


class TracedPhasor(_Arithmetic):
    __slots__ = ("imag", "real")

    def __init__(self, real: Any, imag: Any) -> None:
        self.real, self.imag = real, imag

    def __neg__(self) -> TracedPhasor:
        return TracedPhasor(-self.real, -self.imag)

    def __abs__(self) -> Traced:
        return _record("sqrt", self.real * self.real + self.imag * self.imag)

    def conjugate(self) -> TracedPhasor:
        return TracedPhasor(self.real, -self.imag)


def phasor(real: Any, imag: Any) -> Any:
    return TracedPhasor(real, imag) if isinstance(real, Traced) else real + 1j * imag


_UFUNCS: dict[Any, Callable[..., Any]] = {
    np.add: _add,
    np.subtract: _subtract,
    np.multiply: _multiply,
    np.divide: _divide,
    np.conjugate: TracedPhasor.conjugate,
    np.sqrt: lambda a: _record("sqrt", a),
    np.floor: lambda a: _record("floor", a),
    np.maximum: lambda a, b: _record("maximum", a, b),
    np.minimum: lambda a, b: _record("minimum", a, b),
}
