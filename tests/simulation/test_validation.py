"""The simulator against ANDES. A case is a folder in `validation`; adding one needs no code."""

import tomllib
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tsa_engine import Contingency, Study, load_grid, rank_contingencies, read_scenarios, simulate

FOLDER = Path(__file__).parent / "validation"
CASES = sorted(FOLDER.glob("*/case.toml"))
BRACKETS = pd.read_csv(FOLDER / "cct.csv", dtype={"trip_from": "Int64", "trip_to": "Int64"})
assert CASES and len(BRACKETS) == 40


@pytest.mark.parametrize("path", CASES, ids=lambda path: path.parent.name)
def test_trajectory_matches_reference(path):
    case = tomllib.loads(path.read_text())
    grid = load_grid(case["grid"], path.parent / case["dynamics"] if "dynamics" in case else None)
    scenario = path.with_name("scenario.csv")
    point = read_scenarios(grid, scenario).point() if scenario.exists() else None
    reference = pd.read_csv(path.with_name("reference.csv"), index_col="time_s")

    result = simulate(Study(grid), Contingency(**case["fault"]), point, reference.index[-1]).to_frame()

    if "angles_against" in case:
        for table in (result, reference):
            angles = table.filter(like="delta").columns
            table[angles] = table[angles].sub(table[case["angles_against"]], axis=0)
    tolerances = {"delta": case["tolerance_deg"], "speed": 1e-4, "vm": case["tolerance_pu"]}
    for name, expected in reference.items():
        actual = np.interp(reference.index, result.time_s, result[name])
        assert actual == pytest.approx(expected.to_numpy(), abs=tolerances[name.split("_")[0]]), name


@cache
def grid_with(name, dynamics):
    return load_grid(name, FOLDER / f"{name}_classical.dyr" if dynamics == "classical" else None)


@pytest.mark.parametrize(
    "row",
    list(BRACKETS.itertuples()),
    ids=lambda r: f"{r.grid}-{r.dynamics}-{r.fault_bus}-{r.trip_from}-{r.trip_to}",
)
def test_cct_is_within_2_ms_of_the_first_loss(row):
    """Six of these turn stable again above their CCT, where plain bisection can land."""
    line = () if pd.isna(row.trip_from) else (row.trip_from, row.trip_to)
    study = Study(grid_with(row.grid, row.dynamics), [Contingency(row.fault_bus, *line)])

    (cct_s,) = rank_contingencies(study).cct_s

    assert row.cct_low_s - 0.002 <= cct_s <= row.cct_high_s + 0.002
