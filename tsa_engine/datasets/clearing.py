"""Operating points with no outage, each labelled with one critical clearing time: what a map learns from."""

from __future__ import annotations

from itertools import count

import numpy as np

from tsa_engine.datasets import section
from tsa_engine.datasets.base import POINTS_A_BLOCK, Datasets, Progress, block_points, quiet
from tsa_engine.errors import InputError
from tsa_engine.grid.network import Grid
from tsa_engine.grid.points import OperatingPoints
from tsa_engine.grid.powerflow import beyond_capacity, solve_power_flow
from tsa_engine.simulation.cct import CctSearch
from tsa_engine.simulation.cluster import share
from tsa_engine.simulation.screening import Screening
from tsa_engine.simulation.slices import points_a_chunk
from tsa_engine.simulation.study import Study
from tsa_engine.simulation.system import Starts

_POINTS_A_CHUNK = 128


def clearing_s(study: Study) -> float:
    """The clearing time that a map's CCTs are held against: the list's longest."""
    if not study.contingencies:
        raise InputError("The contingency list is empty, so there is nothing to map.")
    return float(study.faults.clearing_s.max())


def cct_from_margin(study: Study, margin_s: np.ndarray | float) -> np.ndarray:
    """The worst CCT. One that the protection clears sooner than others is credited with the difference."""
    return np.round(np.add(margin_s, clearing_s(study)), 6)


def has_no_outage(grid: Grid, points: OperatingPoints) -> np.ndarray:
    """Just what is in service in the base case is in service."""
    alike = [points.unit_on == grid.units.in_service, points.branch_on == grid.branches.in_service]
    return np.all(np.hstack(alike), axis=1)


def simulated_cct_s(study: Study, points: OperatingPoints) -> np.ndarray:
    """Each point's worst CCT over the study's list; NaN where it cannot be simulated."""
    flow = solve_power_flow(study.grid, points)
    solved = flow.solved.nonzero()[0]
    starts = study.system.start(points[solved], flow[solved])
    impossible = starts.beyond_limit | beyond_capacity(study.grid, points, flow)[solved]
    usable = (~impossible.any(axis=1)).nonzero()[0]
    size = min(points_a_chunk(study), _POINTS_A_CHUNK)
    chunks = [usable[start : start + size] for start in range(0, len(usable), size)]
    cct_s = np.full(len(points), np.nan)
    if chunks:
        cct_s[solved[usable]] = np.concatenate(share(_worst_s, study, [starts[c] for c in chunks]))
    return cct_s


def _worst_s(study: Study, starts: Starts) -> np.ndarray:
    if len(study.faults) == 1:
        faults = study.faults.on_points(len(starts))
        search = CctSearch(study.system, starts, faults, study.settings.horizon_s)
        search.find(np.arange(len(starts)))
        return search.cct_s
    screening = Screening(study, starts, every_cct=False)
    margin_s = np.fmin.reduce(screening.by_point(screening.margin_s), axis=1)
    failed = screening.by_point(screening.search.failed).any(axis=1)
    return np.where(failed, np.nan, cct_from_margin(study, margin_s))


def clearing_samples(
    datasets: Datasets, least: int, most: int, seed: int, progress: Progress = quiet
) -> tuple[OperatingPoints, np.ndarray]:
    """Seeded points and their CCTs. Stored sections give up to `most`; only `least` are worth simulating."""
    study, kept, labels, have = datasets.study, [], [], 0
    for block in count():
        stored = datasets.is_stored(section.FEATURES, seed, block)
        wanted = (most if stored else least) - have
        if wanted <= 0:
            break
        progress(min(have, least), least, "Finding critical clearing times")
        points = block_points(study.grid, seed, block)
        rows = has_no_outage(study.grid, points).nonzero()[0][:wanted]
        if stored:
            sections = datasets.block(section.FEATURES, seed, block).set_index("operating_point")
            margin_s = sections["case_margin_s"].reindex(rows + block * POINTS_A_BLOCK).to_numpy()
            cct_s = cct_from_margin(study, margin_s)
        else:
            cct_s = simulated_cct_s(study, points[rows])
        known = np.isfinite(cct_s)
        kept.append(points[rows[known]])
        labels.append(cct_s[known])
        have += int(known.sum())
        if have < block:
            raise InputError(f"Almost no sampled point of {study.grid.name} can be simulated.")
    return OperatingPoints.concatenate(kept), np.concatenate(labels)
