"""Writes the reference trace of validation cases: `python -m benchmarks.peers.andes_traces FOLDER...`."""

from __future__ import annotations

import sys
import tomllib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.peers import andes_run
from tsa_engine import Contingency, Grid, OperatingPoints, load_grid
from tsa_engine.grid.network import DynamicRecord
from tsa_engine.simulation.models import MODELS
from tsa_engine.simulation.units import unit_positions

# ANDES lets a limited state overshoot within a step, so its step must be short.
STEP_S, UNTIL_S, SAMPLE_S = 0.0005, 3.1, 0.04
# It reads these records in an order of its own,
_ORDER = {
    "ESAC1A": "tr_s tb_s tc_s va_max_pu va_min_pu ka ta_s vr_max_pu vr_min_pu te_s e1_pu se1 e2_pu se2 "
    "kc kd ke kf_s tf_s",
    "ESST1A": "limiter_input stabiliser_input tr_s vi_max_pu vi_min_pu tb_s tc_s tb1_s tc1_s va_max_pu "
    "va_min_pu ka ta_s ilr_pu klr vr_max_pu vr_min_pu kf_s tf_s kc",
}
# and takes these values to be on the system's base.
_ON_SYSTEM_BASE = {
    "IEESGO": ("gain",),
    "IEEEG1": ("opening_pu_s", "closing_pu_s"),
    "REECA1": tuple(f"i{axis}{k}" for axis in "pq" for k in range(1, 5)),
}


def as_andes_reads(grid: Grid, record: DynamicRecord) -> DynamicRecord:
    named = dict(zip(MODELS[record.model].fields, record.values, strict=True))
    ratio = grid.units.base_mva[unit_positions(grid)[record.bus, record.unit_id]] / grid.base_mva
    named |= {name: named[name] * ratio for name in _ON_SYSTEM_BASE.get(record.model, ())}
    return replace(
        record, values=tuple(named[name] for name in _ORDER.get(record.model, "").split() or named)
    )


def write_reference(folder: Path) -> None:
    case = tomllib.loads((folder / "case.toml").read_text())
    grid = load_grid(case["grid"], folder / case["dynamics"])
    grid = replace(grid, dynamics=tuple(as_andes_reads(grid, record) for record in grid.dynamics))
    system = andes_run.build(grid, OperatingPoints.base(grid), Contingency(**case["fault"]), STEP_S, UNTIL_S)
    assert system.TDS.test_ok and system.TDS.run(no_summary=True)
    trace = andes_run.trajectory(system)
    time_s = np.arange(SAMPLE_S, UNTIL_S, SAMPLE_S).round(3)
    buses = grid.buses.number[grid.units.bus]
    columns = {
        name: np.interp(time_s, trace.time_s, trace[name]).round(3 if name.startswith("delta") else 4)
        for name in trace.columns[1:]
        if int(name.split("_")[1]) in buses
    }
    pd.DataFrame({"time_s": time_s, **columns}).to_csv(folder / "reference.csv", index=False)


if __name__ == "__main__":
    for argument in sys.argv[1:]:
        write_reference(Path(argument))
