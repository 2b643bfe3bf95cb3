"""From a case as it was written to one that a `Grid` can hold. Each step changes the case in place."""

from __future__ import annotations

import cmath
import math
import re
from collections import Counter, defaultdict
from itertools import count

from scipy.cluster.hierarchy import DisjointSet

from tsa_engine.errors import Approximation, InputError, listed
from tsa_engine.formats.networks.case import Branch, Case, Unit

TIE_PU = 1e-5  # the reactance of a branch that has next to none
NO_LIMIT = 9999.0  # MW or Mvar: what files write for a limit that they do not know


def number_units(case: Case) -> None:
    """Where a format has no ids, a bus's units are 1, 2 and so on in the file's order."""
    seen: Counter[int] = Counter()
    for unit in case.units:
        seen[unit.bus] += 1
        unit.id = unit.id or str(seen[unit.bus])


def keep_main_island(case: Case, name: str) -> None:
    """Switch off whatever lies outside the largest live island, and drop what no branch could join to it."""
    off = {bus.number for bus in case.buses if not bus.in_service}
    closed, possible = (DisjointSet(bus.number for bus in case.buses) for _ in range(2))
    for branch in case.branches:
        branch.in_service &= branch.from_bus not in off and branch.to_bus not in off
        possible.merge(branch.from_bus, branch.to_bus)
        if branch.in_service:
            closed.merge(branch.from_bus, branch.to_bus)
    fed = dict.fromkeys(closed[unit.bus] for unit in case.units if unit.in_service and unit.bus not in off)
    if not fed:
        raise InputError(f"{name} has no generating unit in service.")
    root = max(fed, key=closed.subset_size)
    live, kept = closed.subset(root), possible.subset(root)
    if len(live) < 2:
        raise InputError(f"{name} has no branch in service at any running unit.")

    others = [bus.number for bus in case.buses if closed[bus.number] in fed and bus.number not in live]
    if others:
        lost_mw = sum(u.p_mw for u in case.units if u.in_service and u.bus not in off and u.bus not in live)
        case.approximations.append(
            Approximation(
                f"These buses, with {lost_mw:,.0f} MW of generation, run apart from the main grid: "
                f"{listed(others)}.",
                "They are switched off, and only the main grid is studied.",
            )
        )
    if dead := [bus.number for bus in case.buses if closed[bus.number] not in fed and not bus.is_added]:
        case.notes.append(f"These buses are isolated or dead, so their loads are left out: {listed(dead)}.")
    case.buses = [bus for bus in case.buses if bus.number in kept]
    case.branches = [branch for branch in case.branches if branch.from_bus in kept]
    case.shunts = [shunt for shunt in case.shunts if shunt.bus in kept]
    case.units = [unit for unit in case.units if unit.bus in kept]
    case.loads = [load for load in case.loads if load.bus in kept]
    for bus in case.buses:
        bus.in_service = bus.number in live
    for branch in case.branches:  # a dead island stays in pieces, so that it can never pass for the largest
        branch.in_service &= branch.from_bus in live
    for unit in case.units:
        unit.in_service &= unit.bus in live
        unit.regulated_bus = unit.regulated_bus if unit.regulated_bus in live else None
    for load in case.loads:
        if load.bus not in live:
            load.power_mva = load.current_mva = load.impedance_mva = 0j
    for device in case.devices:
        device.drawn_mva = [(bus, s_mva) for bus, s_mva in device.drawn_mva if bus in live]
    case.devices = [device for device in case.devices if device.drawn_mva]


def choose_slack(case: Case, name: str) -> Unit:
    """The largest unit on a swing bus. It regulates its own bus, as do the others there."""
    swing = {bus.number: bus for bus in case.buses if bus.is_swing and bus.in_service}
    running = [unit for unit in case.units if unit.in_service]
    on_swing = [unit for unit in running if unit.bus in swing]
    candidates = on_swing or [unit for unit in running if unit.vm_pu is not None]
    if not candidates:
        raise InputError(f"{name} has no swing bus with a running unit, and no unit that holds a voltage.")
    slack = max(candidates, key=lambda unit: (abs(unit.p_mw), unit.base_mva))
    if not on_swing:
        case.notes.append(
            f"No swing bus has a running unit, so the largest, at bus {slack.bus}, is the slack."
        )
    elif others := sorted({unit.bus for unit in on_swing} - {slack.bus}):
        case.notes.append(
            f"Bus {slack.bus} is the slack. The other swing buses keep their stored output: {listed(others)}."
        )
    for unit in running:
        if unit.bus in swing or unit.bus == slack.bus:
            unit.regulated_bus = None
        if unit.bus in swing and unit.bus != slack.bus:  # a swing bus has no reactive limits
            unit.q_min_mvar, unit.q_max_mvar = -math.inf, math.inf
    return slack


def settle_set_points(case: Case) -> None:
    """Units that regulate one bus get one set point: of theirs, the nearest to its stored voltage."""
    stored_pu = {bus.number: abs(bus.v_pu or 1.0) for bus in case.buses}
    wanted: dict[int, set[float]] = defaultdict(set)
    for unit in case.units:
        if unit.vm_pu is None:
            unit.q_min_mvar = unit.q_max_mvar = unit.q_mvar
            unit.regulated_bus = None
        elif unit.in_service and unit.q_min_mvar < unit.q_max_mvar:
            wanted[unit.regulated_bus or unit.bus].add(unit.vm_pu)
    for unit in case.units:
        bus = unit.regulated_bus or unit.bus
        choices = wanted.get(bus) or {unit.vm_pu or stored_pu[bus]}
        unit.vm_pu = min(max(min(sorted(choices), key=lambda vm: abs(vm - stored_pu[bus])), 0.5), 1.5)
        unit.q_min_mvar = min(unit.q_min_mvar, unit.q_max_mvar)
    if differing := [bus for bus, choices in wanted.items() if max(choices) - min(choices) > 1e-4]:
        case.notes.append(
            f"Units disagree on the voltage of these buses: {listed(differing)}. "
            "The set point nearest to the stored voltage is used."
        )


def add_step_ups(case: Case) -> None:
    """Put each unit that has step-up data behind a transformer.

    The file gives the output and limits on the grid's side, so the transformer's losses are added to them.
    """
    buses, named = {bus.number: bus for bus in case.buses}, {}
    for unit in case.units:
        if not unit.step_up_z_pu:
            continue
        bus, ratio = buses[unit.bus], unit.step_up_ratio
        z_pu = unit.step_up_z_pu * case.base_mva / unit.base_mva
        inner_pu = (bus.v_pu or 1.0) / ratio
        inner_pu = inner_pu if abs(inner_pu) > 0.1 else 1.0
        loss_per_mva2 = z_pu / case.base_mva / abs(inner_pu) ** 2
        s_mva = complex(unit.p_mw, unit.q_mvar)
        v_pu = inner_pu + z_pu * (s_mva / case.base_mva / inner_pu).conjugate()
        terminal = case.add_bus(unit.where, f"Terminal {unit.bus}/{unit.id}", bus, v_pu)
        terminal.base_kv, terminal.in_service, named[terminal.number] = 0.0, bus.in_service, unit.bus
        case.branches.append(
            Branch(unit.where, unit.bus, terminal.number, "1", z_pu, tap=complex(ratio), is_line=False)
        )
        unit.q_min_mvar, unit.q_mvar, unit.q_max_mvar = (
            q + loss_per_mva2.imag * (unit.p_mw**2 + q * q) if abs(q) < 2 * unit.base_mva else q
            for q in (unit.q_min_mvar, unit.q_mvar, unit.q_max_mvar)
        )
        unit.p_mw += loss_per_mva2.real * abs(s_mva) ** 2
        unit.regulated_bus, unit.bus = unit.regulated_bus or unit.bus, terminal.number
    if named:
        case.notes.append(
            "Step-up transformers in generator records became branches, each with a new bus for the machine: "
            f"{listed(f'{new} behind {old}' for new, old in named.items())}."
        )


def give_ties_reactance(case: Case) -> None:
    ties = [branch for branch in case.branches if abs(branch.z_pu) < TIE_PU * case.base_mva / 100]
    for branch in ties:
        branch.z_pu = 1j * TIE_PU * case.base_mva / 100
    if ties:
        names = listed(f"{branch.from_bus}-{branch.to_bus}" for branch in ties)
        case.notes.append(f"Branches with no impedance were given {TIE_PU:g} pu on 100 MVA: {names}.")


def remove_vector_groups(case: Case) -> None:
    """Take out shifts of a multiple of 30 degrees that cancel round every loop.

    They change no flow, but would count as angles between the machines on their two sides.
    """
    steps: dict[int, list[tuple[int, int]]] = defaultdict(list)
    clocks = []
    for branch in case.branches:
        hours = math.degrees(cmath.phase(branch.tap)) / 30
        clocks.append(round(hours) if abs(hours - round(hours)) < 1e-6 else 0)
        steps[branch.from_bus].append((branch.to_bus, clocks[-1]))
        steps[branch.to_bus].append((branch.from_bus, -clocks[-1]))
    if not any(clocks):
        return
    lag = {case.buses[0].number: 0}
    queue = list(lag)
    for number in queue:
        for other, clock in steps[number]:
            if other not in lag:
                queue.append(other)
            if (lag.setdefault(other, lag[number] + clock) - lag[number] - clock) % 12:
                return
    for branch, clock in zip(case.branches, clocks, strict=True):
        branch.tap = complex(abs(branch.tap)) if clock else branch.tap
    for bus in case.buses:
        bus.v_pu = bus.v_pu and bus.v_pu * cmath.rect(1, math.radians(30 * lag[bus.number]))
    case.notes.append("The phase shifts of transformers' vector groups were taken out; they change no flow.")


def distinct_ids(groups: list[object], ids: list[str]) -> list[str]:
    """Ids of capitals and digits alone, so that they fit in column names, and distinct within each group."""
    plain = [re.sub(r"[^A-Z0-9]", "", text.upper()) for text in ids]
    taken: dict[object, set[str]] = defaultdict(set)
    chosen = [""] * len(ids)
    for row in sorted(range(len(ids)), key=lambda row: plain[row] != ids[row].upper()):
        if plain[row] and plain[row] not in taken[groups[row]]:
            chosen[row] = plain[row]
            taken[groups[row]].add(plain[row])
    last: Counter[object] = Counter()
    for row, group in enumerate(groups):
        if not chosen[row]:
            last[group] = next(n for n in count(last[group] + 1) if str(n) not in taken[group])
            chosen[row] = str(last[group])
    return chosen
