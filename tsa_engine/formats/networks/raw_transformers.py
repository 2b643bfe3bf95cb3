"""The transformers of a RAW file as branches on the system base.

PSS/E puts an ideal ratio at each winding's bus, the impedance between the ratios, and the magnetising
admittance at the first bus.
"""

from __future__ import annotations

import cmath
import math
from typing import NamedTuple

import numpy as np

from tsa_engine.errors import InputError
from tsa_engine.formats.networks.case import Branch, Bus, Case
from tsa_engine.formats.networks.raw_records import RawText, Record

Correction = tuple[list[float], list[complex]]  # ratios or angles, and the factor at each
_POINTS_A_LINE = 6
_WINDING_OUT = {2: 1, 3: 2, 4: 0}  # by STAT


class Transformer(NamedTuple):
    head: Record
    impedance: Record
    windings: list[Record]


def read_transformer(text: RawText, head: Record) -> Transformer:
    impedance = text.take("transformer impedance")
    return Transformer(head, impedance, [text.take("winding") for _ in range(3 if head.whole("K") else 2)])


def read_correction(text: RawText, record: Record) -> Correction:
    """From version 34 the factors are complex, and a table runs over several lines."""
    width = 3 if text.version >= 34 else 2
    points: list[tuple[float, complex]] = []
    first = 1
    while True:
        starts = range(first, len(record.fields) - 1, width)
        for at in starts:
            factor = complex(record.number(at + 1), record.number(at + 2) if width == 3 else 0.0)
            if factor:
                points.append((record.number(at), factor))
        if width == 2 or len(starts) < _POINTS_A_LINE or not factor:
            break
        record, first = text.take("impedance correction"), 0
    points.sort(key=lambda point: point[0])
    return [at for at, _ in points], [factor for _, factor in points]


def add_transformer(
    case: Case, transformer: Transformer, buses: dict[int, Bus], corrections: dict[int, Correction]
) -> None:
    head, windings = transformer.head, transformer.windings
    numbers = [head.bus(field) for field in "IJK"[: len(windings)]]
    if missing := [number for number in numbers if number not in buses]:
        raise InputError(f"{head.where}: the transformer is on bus {missing[0]}, which the file lacks.")
    ends = [buses[number] for number in numbers]
    ratios = [_ratio(head, winding, bus) for winding, bus in zip(windings, ends, strict=True)]
    factors = [_factor(w, abs(ratio), corrections) for w, ratio in zip(windings, ratios, strict=True)]
    status = head.whole("STAT", 1, range(5 if len(windings) == 3 else 2))

    def add(winding: int, to_bus: int, z_pu: complex, tap: complex) -> None:
        case.branches.append(
            Branch(
                head.where,
                numbers[winding],
                to_bus,
                head.text("CKT", "1"),
                z_pu,
                tap=tap,
                rating_mva=windings[winding].number("RATE"),
                is_line=False,
                in_service=status != 0 and _WINDING_OUT.get(status) != winding,
                from_shunt_pu=0j if winding else _magnetising_pu(transformer, ends[0], case.base_mva),
            )
        )

    if len(windings) == 2:
        z_pu = _impedance_pu(transformer, 1, case.base_mva) * factors[0]
        add(0, numbers[1], z_pu * abs(ratios[1]) ** 2, ratios[0] / abs(ratios[1]))
        return
    between = [_impedance_pu(transformer, pair, case.base_mva) for pair in (1, 2, 3)]
    if head.whole("ZCOD") == 1:  # the tables correct the measured impedances, not the star's
        between, factors = [z * factor for z, factor in zip(between, factors, strict=True)], [1, 1, 1]
    star = case.add_bus(head.where, f"Star {'-'.join(map(str, numbers))}", ends[0], None)
    for winding in range(3):
        z_pu = sum(between) / 2 - between[(winding + 1) % 3]
        add(winding, star.number, z_pu * factors[winding], ratios[winding])


def _nominal_pu(winding: Record, bus: Bus) -> float:
    """The winding's nominal voltage over its bus's base voltage."""
    nominal_kv = winding.number("NOMV")
    return nominal_kv / bus.base_kv if nominal_kv > 0 and bus.base_kv > 0 else 1.0


def _ratio(head: Record, winding: Record, bus: Bus) -> complex:
    code = head.whole("CW", 1, range(1, 4))
    if code == 2:
        if bus.base_kv <= 0:
            raise InputError(
                f"{winding.where}: the ratio is in kV, but bus {bus.number} has no base voltage."
            )
        ratio = winding.number("WINDV", bus.base_kv) / bus.base_kv
    else:
        ratio = winding.number("WINDV", 1.0) * (_nominal_pu(winding, bus) if code == 3 else 1.0)
    if not 0.01 < ratio < 100:
        raise winding.bad("WINDV", "near the bus's base voltage, in the unit that CW names")
    return cmath.rect(ratio, math.radians(winding.number("ANG")))


def _factor(winding: Record, ratio: float, corrections: dict[int, Correction]) -> complex:
    table = winding.whole("TAB")
    if not table:
        return 1
    points, factors = corrections.get(table, ([], []))
    if not points:
        raise InputError(f"{winding.where}: the file has no impedance correction table {table}.")
    by_angle = points[0] < 0.5 or points[-1] > 1.5
    return complex(np.interp(winding.number("ANG") if by_angle else ratio, points, factors))


def _winding_mva(impedance: Record, pair: int, base_mva: float) -> float:
    mva = impedance.number(f"SBASE{pair}") or base_mva
    if mva < 1e-6:
        raise impedance.bad(f"SBASE{pair}", "positive")
    return mva


def _impedance_pu(transformer: Transformer, pair: int, base_mva: float) -> complex:
    """Between winding `pair` and the next."""
    code, record = transformer.head.whole("CZ", 1, range(1, 4)), transformer.impedance
    r, x = record.number(f"R{pair}"), record.number(f"X{pair}", None)
    if code == 1:
        return complex(r, x)
    mva = _winding_mva(record, pair, base_mva)
    if code == 3:  # the load loss in watts, and the size of the impedance
        r /= 1e6 * mva
        if abs(x) < r:
            raise record.bad(f"X{pair}", "at least the resistance that the load loss gives")
        x = math.copysign(math.sqrt(x * x - r * r), x)
    return complex(r, x) * base_mva / mva


def _magnetising_pu(transformer: Transformer, bus: Bus, base_mva: float) -> complex:
    head = transformer.head
    if head.whole("CM", 1, range(1, 3)) == 1:
        return head.pair("MAG1", "MAG2")
    # The no-load loss in watts, and the exciting current on the first winding's own base.
    g = head.number("MAG1") / 1e6 / base_mva
    size = head.number("MAG2") * _winding_mva(transformer.impedance, 1, base_mva) / base_mva
    nominal_pu = max(_nominal_pu(transformer.windings[0], bus), 0.01)
    return complex(g, -math.sqrt(max(size * size - g * g, 0.0))) / nominal_pu / nominal_pu
