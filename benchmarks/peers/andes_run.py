"""Our grids and faults in ANDES, which gets them as PSS/E files and solves them itself."""

from __future__ import annotations

import statistics
import tempfile
import time
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import andes
import numpy as np
import pandas as pd

from tsa_engine import Contingency, Grid, OperatingPoints
from tsa_engine.grid.network import Branches, Buses, DynamicRecord
from tsa_engine.simulation.models import MODELS
from tsa_engine.simulation.trajectory import FAULT_AT_S

FASTEST = ("Runtime.numba=1", "Runtime.sparselib=klu", "TDS.linesearch=0", "TDS.check_conn=0")
_CONSTANT_IMPEDANCE = ["PQ.p2p=0", "PQ.p2i=0", "PQ.p2z=1", "PQ.q2q=0", "PQ.q2i=0", "PQ.q2z=1"]
# ANDES converts only some of a converter's currents and powers from its own base, so it gets them all on the
# system's.
_ON_UNIT_BASE = {
    *(
        "recovery_pu_s",
        "limit_at_knee_pu",
        "least_iq_pu",
        "high_voltage_gain",
        "iq_rise_pu_s",
        "iq_fall_pu_s",
    ),
    *("kqv", "injection_max_pu", "injection_min_pu", "q_max_pu", "q_min_pu", "kvp", "kvi"),
    *("p_rise_pu_s", "p_fall_pu_s", "p_max_pu", "p_min_pu", "i_max_pu"),
}


def build(
    grid: Grid,
    point: OperatingPoints,
    contingency: Contingency,
    step_s: float,
    until_s: float,
    options: tuple[str, ...] = (),
) -> Any:
    """An ANDES system, initialised and ready to run."""
    assert contingency.clearing_s is not None
    fault_bus, opened = contingency.fault_bus, [{contingency.trip_from, contingency.trip_to}]
    if contingency.position is not None:
        grid, point = _split_line(grid, point, contingency)
        fault_bus = int(grid.buses.number[-1])
        opened = [{contingency.trip_from, fault_bus}, {contingency.trip_to, fault_bus}]
    with tempfile.TemporaryDirectory() as folder:
        raw, dyr = Path(folder, "case.raw"), Path(folder, "case.dyr")
        raw.write_text(_raw(grid, point))
        dyr.write_text(_dyr(grid, point))
        system = load(raw, dyr, options)
    prepare(system, fault_bus, opened, contingency.clearing_s, step_s, until_s)
    return system


def load(raw: Path, dyr: Path, options: tuple[str, ...] = ()) -> Any:
    andes.config_logger(50, file=False)
    settings = {"setup": False, "no_output": True, "default_config": True}
    return andes.load(str(raw), addfile=str(dyr), config_option=[*_CONSTANT_IMPEDANCE, *options], **settings)


def prepare(
    system: Any, fault_bus: int, opened: list[set], clearing_s: float, step_s: float, until_s: float
) -> None:
    """Add the fault, which opens one line between each pair of buses in `opened`, and initialise."""
    cleared_s, lines = round(FAULT_AT_S + clearing_s, 6), system.Line
    system.add("Fault", {"bus": fault_bus, "tf": FAULT_AT_S, "tc": cleared_s, "xf": 1e-4, "rf": 0})
    for name, *ends in zip(lines.idx.v, lines.bus1.v, lines.bus2.v, strict=True):
        if set(ends) in opened:
            system.add("Toggle", {"model": "Line", "dev": name, "t": cleared_s})
            opened = [pair for pair in opened if pair != set(ends)]
    system.setup()
    system.PFlow.config.tol = 1e-10
    assert system.PFlow.run()
    config = system.TDS.config
    config.tf, config.tstep, config.no_tqdm = until_s, step_s, 1
    config.criteria, config.ddelta_limit = 0, 1e9  # or it stops at 180 degrees
    system.TDS.init()


def stepping_cpu_s(system: Any) -> float:
    """The median of five runs, after one that warms up."""
    times_s = []
    for _ in range(6):
        began = time.process_time()
        assert system.TDS.run(no_summary=True)
        times_s.append(time.process_time() - began)
        system.TDS.reinit()
    return statistics.median(times_s[1:])


def dyr_line(record: DynamicRecord) -> str:
    return (
        f"{record.bus} '{record.model}' {record.unit_id} {' '.join(f'{v:.10g}' for v in record.values)} /\n"
    )


def trajectory(system: Any) -> pd.DataFrame:
    """The results of a run, named as by `tsa simulate`."""
    series, columns = system.dae.ts, {}
    for machines in (system.GENCLS, system.GENROU):
        for bus, address in zip(machines.bus.v, machines.delta.a, strict=True):
            columns[f"delta_{bus}_deg"] = np.degrees(series.x[:, address])
    for bus, address in zip(system.Bus.idx.v, system.Bus.v.a, strict=True):
        columns[f"vm_{bus}_pu"] = series.y[:, address]
    return pd.DataFrame({"time_s": series.t, **columns})


def _split_line(grid: Grid, point: OperatingPoints, fault: Contingency) -> tuple[Grid, OperatingPoints]:
    """Two pi sections, joined at a new last bus, take the line's place."""
    assert fault.position is not None and fault.trip_from and fault.trip_to
    branch, middle = fault.branch(grid), len(grid.buses.number)
    buses = Buses(*(getattr(grid.buses, f.name)[[*range(middle), 0]] for f in fields(Buses)))
    buses.number[-1] = buses.number.max() + 1
    rows = [*range(len(grid.branches.z_pu)), branch]
    branches = Branches(*(getattr(grid.branches, f.name)[rows] for f in fields(Branches)))
    for row, bus, share in (
        (branch, fault.trip_from, fault.position),
        (-1, fault.trip_to, 1 - fault.position),
    ):
        branches.from_bus[row], branches.to_bus[row] = grid.bus_index(bus), middle
        branches.z_pu[row] *= share
        branches.b_pu[row] *= share
    return replace(grid, buses=buses, branches=branches), replace(point, branch_on=point.branch_on[:, rows])


def _raw(grid: Grid, point: OperatingPoints) -> str:
    numbers, units, branches = grid.buses.number, grid.units, grid.branches
    running = point.unit_on[0].nonzero()[0]
    kinds = np.ones(len(numbers), int)
    kinds[units.bus[running]], kinds[units.bus[grid.slack]] = 2, 3
    buses = [f"{n},'B{n}',345,{kind},1,1,1,1.0,0.0" for n, kind in zip(numbers, kinds, strict=True)]
    loads = [
        f"{numbers[bus]},'1',1,1,1,{p_mw},{q_mvar},0,0,0,0,1,1,0"
        for bus, p_mw, q_mvar in zip(grid.loads.bus, point.load_p_mw[0], point.load_q_mvar[0], strict=True)
    ]
    base_mva = np.where(units.is_wind, grid.base_mva, units.base_mva)
    generators = [
        f"{numbers[units.bus[u]]},'1',{point.unit_p_mw[0, u]},0,9999,-9999,{point.unit_vm_pu[0, u]},0,"
        f"{base_mva[u]},0,{units.z_source_pu[u].imag},0,0,1,1,100,9999,0,1,1,0,1,0,1,0,1,0,1"
        for u in running
    ]
    lines, transformers = [], []
    for b in point.branch_on[0].nonzero()[0]:
        ends, z_pu = f"{numbers[branches.from_bus[b]]},{numbers[branches.to_bus[b]]}", branches.z_pu[b]
        if branches.is_line[b]:
            lines.append(f"{ends},'1',{z_pu.real},{z_pu.imag},{branches.b_pu[b]},0,0,0,0,0,0,0,1,1,0,1,1")
        else:
            transformers += [
                f"{ends},0,'1',1,1,1,0,0,2,'T',1,1,1",
                f"{z_pu.real},{z_pu.imag},{grid.base_mva}",
                f"{abs(branches.tap[b])},0,0,0,0,0,0,0,1.1,0.9,1.1,0.9,33,0,0,0,0",
                "1,0",
            ]
    sections = [buses, loads, [], generators, lines, transformers, *[[]] * 13]
    body = [line for section in sections for line in (*section, "0 / end")]
    return "\n".join(
        [f"0, {grid.base_mva}, 33, 0, 0, {grid.f_hz} / case", grid.name, grid.title, *body, "Q\n"]
    )


def _dyr(grid: Grid, point: OperatingPoints) -> str:
    lines = []
    for record in grid.dynamics:
        unit = grid.units.bus.tolist().index(grid.bus_index(record.bus))
        ratio = grid.units.base_mva[unit] / grid.base_mva
        named = zip(MODELS[record.model].fields, record.values, strict=True)
        values = [value * ratio if name in _ON_UNIT_BASE else value for name, value in named]
        if point.unit_on[0, unit]:
            lines.append(dyr_line(replace(record, values=tuple(values))))
    return "".join(lines)
