"""The `snapshot` features: the grid one 10 ms step after a fault has cleared, measured and derived."""

from __future__ import annotations

from functools import lru_cache

import numpy as np
import pandas as pd

from tsa_engine.datasets.base import Feature, FeatureSet
from tsa_engine.datasets.cases import Cases, grid_of_cases, label_cases, random_cases
from tsa_engine.datasets.channels import channels_of
from tsa_engine.datasets.energy import energy_of
from tsa_engine.grid.contingencies import Contingency
from tsa_engine.grid.network import Grid
from tsa_engine.grid.points import OperatingPoints
from tsa_engine.simulation.faults import Faults
from tsa_engine.simulation.study import Study

CLEARING_S = (0.05, 0.5)
PAPER_HORIZON_S = 10.0


@lru_cache(maxsize=8)
def snapshot_features(grid: Grid) -> list[Feature]:
    """The measured channels, then what is derived from them."""
    return [*channels_of(grid).features, *energy_of(grid).features]


def measure(cases: Cases) -> pd.DataFrame:
    """One row a case, in the order of `snapshot_features`."""
    grid = cases.study.grid
    values = channels_of(grid).read(cases)
    table = np.concatenate([values, energy_of(grid).derive(values)])
    return pd.DataFrame(table.T, columns=[feature.name for feature in snapshot_features(grid)])


def measure_fault(
    study: Study, contingency: Contingency, point: OperatingPoints | None = None
) -> pd.DataFrame:
    """The one row for a contingency on a point, by default the base case."""
    faults = Faults.of(study.grid, [contingency], study.settings.clearing_s)
    return measure(Cases(study, study.start(point), faults))


def label_snapshots(study: Study, points: OperatingPoints, rng: np.random.Generator) -> pd.DataFrame:
    cases = random_cases(study, points, rng, CLEARING_S)
    return label_cases(cases, measure(cases))


def paper_cases(study: Study) -> pd.DataFrame:
    """The scenario grid of Lan and others, labelled over their 10 s."""
    levels = np.linspace(0.85, 1.15, 7).tolist()
    cases = grid_of_cases(study, levels, (0.02, 0.25, 0.5, 0.75, 0.98), (0.1, 0.2, 0.3, 0.4, 0.5))
    return label_cases(cases, measure(cases), PAPER_HORIZON_S)


FEATURES = FeatureSet("snapshot", snapshot_features, label_snapshots)
