"""Turns tapes into SIMD machine code with LLVM, in milliseconds, and lets a numba kernel call it."""

from __future__ import annotations

import struct
import weakref
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import llvmlite.binding as llvm
import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from tsa_engine.simulation.lanes import LANES
from tsa_engine.simulation.tracing import Operation, Place, Tape

ARRAYS = ("x", "rate", "kept", "voltage", "current")  # what `run_code` passes, in order
_PHASOR_ARRAYS = ("kept", "voltage", "current")
_V, _MASK = f"<{LANES} x double>", f"<{LANES} x i1>"
_FIRST_LANE = f"<{LANES} x i32> zeroinitializer"


def _literal(value: float) -> str:
    return "<" + ", ".join([f"double 0x{struct.pack('>d', value).hex()}"] * LANES) + ">"


# {0} is the result. A NaN in the first operand of a maximum or minimum survives, so that failures show.
_INSTRUCTIONS = {
    **{name: f"{{0}} = {name} contract {_V} {{1}}, {{2}}" for name in ("fadd", "fsub", "fmul")},
    **{name: f"{{0}} = call {_V} @llvm.{name}.v{LANES}f64({_V} {{1}})" for name in ("sqrt", "floor")},
    **{
        name: f"{{0}}.if = fcmp {test} {_V} {{2}}, {{1}}\n"
        f"{{0}} = select {_MASK} {{0}}.if, {_V} {{2}}, {_V} {{1}}"
        for name, test in (("maximum", "ogt"), ("minimum", "olt"))
    },
    "fneg": f"{{0}} = fneg {_V} {{1}}",
    "reciprocal": f"{{0}} = fdiv {_V} {_literal(1.0)}, {{1}}",
    "less": f"{{0}} = fcmp olt {_V} {{1}}, {{2}}",
    "or": f"{{0}} = or {_MASK} {{1}}, {{2}}",
    "where": f"{{0}} = select {_MASK} {{1}}, {_V} {{2}}, {_V} {{3}}",
}
_SIGNATURE = ", ".join(f"ptr noalias %{array}" for array in ARRAYS)
_ARGUMENTS = ", ".join(f"ptr %{array}" for array in ARRAYS)


class MachineCode:
    """One function that runs every unit's tape. `address` is valid for as long as this object lives."""

    def __init__(self, tapes: Sequence[Tape], base_rows: Sequence[Sequence[int]]) -> None:
        kinds: dict[Any, list[int]] = defaultdict(list)
        for unit, tape in enumerate(tapes):
            kinds[tape.operations, tuple(tape.stores), len(base_rows[unit])].append(unit)
        self._tables: list[np.ndarray] = []
        lines = [f"declare {_V} @llvm.{name}.v{LANES}f64({_V})" for name in ("sqrt", "floor")]
        calls = []
        for kind, ((operations, stores, _), units) in enumerate(kinds.items()):
            constants = np.array([tapes[unit].constants for unit in units])
            rows = np.array([base_rows[unit] for unit in units], np.int64)
            self._tables += [constants, rows]
            lines += _loop(f"kind{kind}", operations, stores, constants, rows)
            calls.append(f"call void @kind{kind}({_ARGUMENTS})")
        lines += [f"define void @run({_SIGNATURE}) nounwind {{", *calls, "ret void", "}"]

        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
        target = llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(
            cpu=llvm.get_host_cpu_name(), features=llvm.get_host_cpu_features().flatten(), jit=True
        )
        module = llvm.parse_assembly("\n".join(lines), llvm.create_context())
        module.triple = target.triple
        engine = llvm.create_mcjit_compiler(module, target)
        engine.finalize_object()
        self.address: int = engine.get_function_address("run")
        # The engine must go before its context, which a collector that frees a cycle would not see to.
        weakref.finalize(self, engine.close).atexit = False


def _loop(
    name: str,
    operations: Sequence[Operation],
    stores: Sequence[tuple[Place, int]],
    constants: np.ndarray,
    rows: np.ndarray,
) -> Iterator[str]:
    """A function that runs one tape for each row of `constants` and `rows`, which it reads in place."""
    yield f"define internal void @{name}({_SIGNATURE}) nounwind {{\nentry:\nbr label %loop\nloop:"
    yield "%unit = phi i64 [0, %entry], [%next, %loop]"
    for table, values in (("constants", constants), ("rows", rows)):
        start = f"ptr inttoptr (i64 {values.ctypes.data} to ptr)"
        yield f"%{table} = getelementptr [{values.shape[1]} x i64], {start}, i64 %unit"
    for base in range(rows.shape[1]):
        yield f"%base{base}.at = getelementptr i64, ptr %rows, i64 {base}"
        yield f"%base{base} = load i64, ptr %base{base}.at"

    for position in _needed(operations, [position for _, position in stores]):
        result, (operation, *operands) = f"%v{position}", operations[position]
        if operation == "load":
            yield f"{_address(result, operands[0])}\n{result} = load {_V}, ptr {result}.at, align 8"
        elif operation == "constant":
            yield f"{result}.at = getelementptr double, ptr %constants, i64 {operands[0]}"
            yield f"{result}.one = load double, ptr {result}.at"
            yield f"{result}.first = insertelement {_V} poison, double {result}.one, i32 0"
            yield f"{result} = shufflevector {_V} {result}.first, {_V} poison, {_FIRST_LANE}"
        else:
            yield _INSTRUCTIONS[operation].format(result, *(f"%v{operand}" for operand in operands))
    for count, (place, position) in enumerate(stores):
        yield f"{_address(f'%s{count}', place)}\nstore {_V} %v{position}, ptr %s{count}.at, align 8"
    yield f"%next = add i64 %unit, 1\n%done = icmp eq i64 %next, {len(rows)}"
    yield "br i1 %done, label %end, label %loop\nend:\nret void\n}"


def _needed(operations: Sequence[Operation], results: Sequence[int]) -> list[int]:
    """The operations that the results depend on, in the tape's order."""
    needed = set(results)
    for position in reversed(range(len(operations))):
        if position in needed and operations[position][0] in _INSTRUCTIONS:
            needed.update(operations[position][1:])
    return sorted(needed)


def _address(name: str, place: Place) -> str:
    array, base, offset = place
    row = f"[{1 + (array in _PHASOR_ARRAYS)} x {_V}]"
    return f"{name}.at = getelementptr {row}, ptr %{array}, i64 %base{base}, i64 {offset}"


@intrinsic
def run_code(_typing: Any, address: Any, x: Any, rate: Any, kept: Any, voltage: Any, current: Any) -> Any:
    """From a kernel: call a `MachineCode` on these `lanes.rows`."""

    def generate(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        kind = ir.FunctionType(ir.VoidType(), [array.type for array in args[1:]])
        builder.call(builder.inttoptr(args[0], kind.as_pointer()), args[1:])
        return context.get_dummy_value()

    return types.none(types.int64, x, rate, kept, voltage, current), generate
