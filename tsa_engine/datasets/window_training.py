"""Cases to learn windows from: crowded about each fault's CCT, and labelled with their margin."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import count

import numpy as np

from tsa_engine.datasets.base import POINTS_A_BLOCK, block_points
from tsa_engine.datasets.cases import Cases, random_cases, uprated
from tsa_engine.datasets.window import CLEARING_S
from tsa_engine.errors import InputError
from tsa_engine.grid.points import OperatingPoints, balance
from tsa_engine.simulation.cct import CctSearch
from tsa_engine.simulation.sampling import sample_points
from tsa_engine.simulation.study import Study

HEAVY_LOAD = (0.75, 1.28)  # every third block, with machines uprated to carry it
UPRATING = 1.2
_LONGEST_MS = 350  # a CCT beyond this is only known to be long
_NEAR_CCT_S = (0.006, 0.025)  # a further case for each, scattered this widely about the CCT
_BRACKET_MS = 3
_SHARE_OF_EASY = 0.4  # of faults with a long CCT
_LATE_S = 2.0
_LEAST_KEPT = 0.15  # of a line's faults


@dataclass(frozen=True, eq=False)
class Lesson:
    cases: Cases
    margin_s: np.ndarray  # CCT less the fault's duration; infinite where the CCT is only known to be long


def lessons(study: Study, seed: int) -> Iterator[Lesson]:
    """An endless, seeded supply. Lines get more faults the more often theirs are lost on a late swing, since
    those are the cases that a window shows least about.
    """
    heavy = uprated(study, UPRATING)
    tried, late = np.full((2, len(study.grid.branch_labels)), [[20.0], [1.0]])
    for block in count():
        rng = np.random.default_rng([seed, block])
        if block % 3 == 1:
            cases = random_cases(heavy, _heavy_points(heavy, rng), rng, CLEARING_S)
        else:
            cases = random_cases(study, block_points(study.grid, seed, block), rng, CLEARING_S)
        if not len(cases.faults):
            raise InputError(f"No line of {study.grid.name} can open without splitting the grid.")
        share = (late / tried)[cases.faults.branch]
        cases = replace(
            cases, faults=cases.faults[rng.random(len(share)) < _LEAST_KEPT + share / share.max()]
        )
        search = _bisected(cases)
        np.add.at(tried, cases.faults.branch, 1)
        np.add.at(late, cases.faults.branch, np.isfinite(search.lost_at_s) & (search.lost_at_s > _LATE_S))
        yield _lesson(cases, search, rng)


def _heavy_points(study: Study, rng: np.random.Generator) -> OperatingPoints:
    """Sampled points, each drawn some way back towards the base case scaled to its load."""
    grid = study.grid
    points = sample_points(grid, POINTS_A_BLOCK, int(rng.integers(1 << 62)), 0.1, HEAVY_LOAD)
    base, pull = OperatingPoints.base(grid), rng.random((len(points), 1))
    level = points.load_p_mw.sum(axis=1, keepdims=True) / base.load_p_mw.sum()
    for values, scaled in (
        (points.load_p_mw, base.load_p_mw * level),
        (points.load_q_mvar, base.load_q_mvar * level),
        (points.unit_p_mw, base.unit_p_mw * np.where(grid.units.is_wind, np.minimum(level, 1), level)),
        (points.unit_vm_pu, base.unit_vm_pu),
    ):
        values += pull * (scaled - values)
    balance(grid, points, np.ones_like(points.unit_on))
    return points


def _bisected(cases: Cases) -> CctSearch:
    search = CctSearch(cases.study.system, cases.starts, cases.faults, cases.study.settings.horizon_s)
    wide = np.arange(len(cases.faults))
    search.probe(wide, np.full(len(wide), _LONGEST_MS))
    wide = wide[search.lost_ms <= _LONGEST_MS]
    while len(wide := wide[((search.lost_ms - search.held_ms > _BRACKET_MS) & ~search.failed)[wide]]):
        search.probe(wide, (search.held_ms + search.lost_ms)[wide] // 2)
    return search


def _lesson(cases: Cases, search: CctSearch, rng: np.random.Generator) -> Lesson:
    faults = cases.faults
    cct_s = np.where(search.lost_ms > _LONGEST_MS, np.inf, (search.held_ms + search.lost_ms) / 2000)

    near_s = [cct_s + rng.normal(0, spread_s, len(faults)) for spread_s in _NEAR_CCT_S]
    clearing_s, fault = (
        np.concatenate([faults.clearing_s, *near_s]),
        np.tile(np.arange(len(faults)), 1 + len(near_s)),
    )
    wanted = (np.isfinite(cct_s) | (rng.random(len(faults)) < _SHARE_OF_EASY)) & ~search.failed
    keep = wanted[fault] & (clearing_s >= CLEARING_S[0]) & (clearing_s <= CLEARING_S[1])
    clearing_s, fault = clearing_s[keep], fault[keep]
    return Lesson(replace(cases, faults=faults[fault].lasting(clearing_s)), cct_s[fault] - clearing_s)
