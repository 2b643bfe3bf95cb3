"""The `section` features: an operating point's whole steady state, labelled by its contingency list."""

from __future__ import annotations

from functools import lru_cache

import numpy as np
import pandas as pd

from tsa_engine.compiled import parallel_map
from tsa_engine.datasets.base import Feature, FeatureSet
from tsa_engine.errors import InputError
from tsa_engine.formats.scenario_columns import LOAD_SCALE, Quantity, quantities
from tsa_engine.grid.network import Grid
from tsa_engine.grid.points import OperatingPoints
from tsa_engine.grid.powerflow import PowerFlow, solve_power_flow
from tsa_engine.simulation.screening import VERDICT_AND_REASON, Finding, Screening
from tsa_engine.simulation.slices import points_a_chunk
from tsa_engine.simulation.study import Study
from tsa_engine.simulation.system import Starts

CCT_CAP_MS = 400  # a contingency's label says no more than "at least this"
_BRACKET_MS = 4


def _settings(grid: Grid) -> list[Quantity]:
    return [q for q in dict.fromkeys(quantities(grid).values()) if q.name != LOAD_SCALE]


@lru_cache(maxsize=8)
def section_features(grid: Grid) -> list[Feature]:
    """The scenario table's own columns, then what the power flow adds to them."""
    features = []
    for q in _settings(grid):
        place = {
            "load": {"bus": int(grid.loads.bus[q.element])} if q.field.startswith("load") else {},
            "unit": {"unit": q.element, "controllable": q.name.startswith("gen") and not q.is_switch},
            "branch": {"branch": q.element},
        }[q.field.partition("_")[0]]
        features.append(Feature(q.name, q.description, **place))  # type: ignore[arg-type]
    for unit, (label, name) in enumerate(zip(grid.unit_labels, grid.unit_names, strict=True)):
        features.append(Feature(f"qe_{label}_mvar", f"{name} reactive output, Mvar", unit=unit))
    numbers, branches = grid.buses.number.tolist(), grid.branches
    features += [Feature(f"vm_{n}_pu", f"Bus {n} voltage, pu", bus=bus) for bus, n in enumerate(numbers)]
    features += [
        Feature(f"va_{n}_deg", f"Bus {n} voltage angle, °", bus=bus) for bus, n in enumerate(numbers)
    ]
    for ending, what in (("p_mw", "MW"), ("q_mvar", "Mvar")):
        for branch, label in enumerate(grid.branch_labels):
            a, b, circuit = (
                numbers[branches.from_bus[branch]],
                numbers[branches.to_bus[branch]],
                label.partition("/")[2],
            )
            name = "_".join(filter(None, ["flow", str(a), str(b), circuit, ending]))
            text = f"Flow from bus {a} to {b}{circuit and f', circuit {circuit}'}, {what}"
            features.append(Feature(name, text, branch=branch))
    return [*features, Feature("demand_mw", "Total load, MW"), Feature("losses_mw", "Network losses, MW")]


def measure_sections(grid: Grid, points: OperatingPoints, flow: PowerFlow) -> pd.DataFrame:
    """One row a point, in the order of `section_features`. Unit outputs are the solved ones."""
    solved = {**vars(points), "unit_p_mw": flow.unit_s_mva.real}
    # Angles are against the rating-weighted mean of the running machines, so they do not follow the slack.
    weight = points.unit_on * ~grid.units.is_wind * grid.units.base_mva
    centre = (flow.v_pu[:, grid.units.bus] * weight).sum(axis=1, keepdims=True)
    columns = [
        *(solved[q.field][:, q.element] for q in _settings(grid)),
        flow.unit_s_mva.imag,
        abs(flow.v_pu),
        np.where(flow.v_pu == 0, 0.0, np.angle(flow.v_pu * centre.conj(), deg=True)),
        flow.from_s_mva.real,
        flow.from_s_mva.imag,
        points.load_p_mw.sum(axis=1),
        (flow.from_s_mva + flow.to_s_mva).real.sum(axis=1),
    ]
    return pd.DataFrame(np.column_stack(columns), columns=[f.name for f in section_features(grid)])


def section_inputs(grid: Grid, sections: pd.DataFrame) -> np.ndarray:
    """The features alone, of a table that may hold outcomes too."""
    return sections[[feature.name for feature in section_features(grid)]].to_numpy()


def label_sections(study: Study, points: OperatingPoints, _rng: object = None) -> pd.DataFrame:
    """Features and outcomes of each point that can be simulated. `label` is `unstable` for an insecure one.

    `case_verdict`, `case_reason`, `case_cct_s` and `case_margin_s` are those of `assess`. For the k-th
    contingency, `case_cct_<k>_s` is its CCT by bisection (to 2 ms, at most 0.4 s), `case_finding_<k>` its
    `Finding`, and `case_growth_<k>` its late swing against the one before (infinite if lost, and 0 on a
    point with a negative margin, whose swings are not followed).
    """
    flow = solve_power_flow(study.grid, points)
    starts = study.system.start(points, flow)
    usable = (flow.solved & ~starts.beyond_limit.any(axis=1)).nonzero()[0]
    if not len(usable):
        raise InputError(f"No sampled point of {study.grid.name} starts with its controllers within limits.")
    chunks = np.array_split(usable, -(-len(usable) // points_a_chunk(study)))
    outcomes = pd.concat(
        parallel_map(lambda chunk: _outcomes(study, starts[chunk]), chunks), ignore_index=True
    )
    frame = pd.concat([measure_sections(study.grid, points[usable], flow[usable]), outcomes], axis=1)
    frame["operating_point"] = usable
    return frame[frame.case_verdict != "uncertain"].reset_index(drop=True)


def _outcomes(study: Study, starts: Starts) -> pd.DataFrame:
    screening = Screening(study, starts, every_cct=False)
    search, findings = screening.search, screening.by_point(screening.findings)
    margin_s = np.nan_to_num(screening.by_point(screening.margin_s), nan=np.inf)
    worst = np.arange(len(starts)), margin_s.argmin(axis=1)
    verdict, reason = np.array([VERDICT_AND_REASON[Finding(f)] for f in findings.max(axis=1)]).T
    columns = {
        "label": np.where(verdict == "insecure", "unstable", "stable"),
        "case_verdict": verdict,
        "case_reason": reason,
        "case_cct_s": screening.by_point(search.cct_s)[worst],
        "case_margin_s": margin_s[worst],
    }
    search.bisect(screening.applies.nonzero()[0], _BRACKET_MS, CCT_CAP_MS)
    cct_s = np.clip((search.held_ms + search.lost_ms - 1) / 2, 0, CCT_CAP_MS) / 1000
    for pattern, table in (
        ("case_cct_{}_s", screening.by_point(np.where(screening.applies & ~search.failed, cct_s, np.nan))),
        ("case_finding_{}", findings.astype(np.int8)),
        ("case_growth_{}", screening.by_point(screening.growth)),
    ):
        columns |= {pattern.format(k): column for k, column in enumerate(table.T)}
    return pd.DataFrame(columns)


FEATURES = FeatureSet("section", section_features, label_sections, worth_keeping=True)
