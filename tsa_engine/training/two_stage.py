"""Training the two-stage CatBoost model on a grid's snapshots."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from tsa_engine.datasets.cases import FAULTS_A_POINT
from tsa_engine.datasets.channels import channels_of
from tsa_engine.datasets.snapshot import snapshot_features
from tsa_engine.errors import InputError
from tsa_engine.formats.tables import Table, column_key
from tsa_engine.grid.network import Grid
from tsa_engine.learning.guard import RangeGuard
from tsa_engine.learning.imputation import GaussianImputer
from tsa_engine.learning.scoring import Thresholds
from tsa_engine.simulation.study import Study
from tsa_engine.training import Effort, Request, Trained, check_outcomes
from tsa_engine.training.pace import Demand, balanced_draws
from tsa_engine.training.snapshot_cases import CaseSource, Examples
from tsa_engine.training.snapshot_model import SnapshotModel, disagreement
from tsa_engine.training.snapshot_scores import Examination

if TYPE_CHECKING:
    from tsa_engine.learning.two_stage import TwoStageCatBoost

TITLE = "Two-stage CatBoost"
INPUTS = 151
MOST_CHANNELS = 5000
_ENOUGH_UNSTABLE = 2300  # cases with blanks, for thresholds that may be laxer than those of whole cases
_AGREEING = 0.997  # the share of stable training cases whose rotor channels count as agreeing with the rest


@dataclass(frozen=True)
class Plan:
    """Numbers of cases, then of trees."""

    cases: int
    screened: int  # measured for stage two, which takes those that stage one doubts
    calibration: int
    test: int
    baseline: int  # 0 for no baselines
    coarse_trees: int
    fine_trees: int

    def at(self, effort: Effort) -> Plan:
        cases = ("cases", "screened", "calibration", "test", "baseline")
        return replace(self, **{name: effort.of(getattr(self, name)) for name in cases})

    def demand(self, grid: Grid, inputs: int) -> Demand:
        check_channels(grid)
        measured = self.cases + self.screened + self.calibration + balanced_draws(self.test)
        labelled = measured - 0.9 * self.screened
        width = len(snapshot_features(grid)) / 600
        derive_s = measured * 3e-5 * width * (1 + width)
        trees_s = (self.coarse_trees * (2 * inputs + 300 * width) + self.fine_trees * inputs) * 5e-5
        fit_s = derive_s + trees_s * (0.5 + self.cases / 28_000) + self.baseline * 6e-4
        return Demand(1.3 * labelled + 0.2 * measured, measured / FAULTS_A_POINT, fit_s=fit_s)


PLANS = {
    "quick": Plan(14_000, 70_000, 30_000, 4_000, 8_000, 100, 600),
    "full": Plan(80_000, 1_600_000, 120_000, 50_000, 40_000, 400, 5000),
}


def demand(study: Study, effort: Effort) -> Demand:
    return PLANS[effort.size].at(effort).demand(study.grid, INPUTS)


def train(request: Request) -> Trained:
    from tsa_engine.learning.two_stage import boost

    def most_useful(examples: Examples) -> np.ndarray:
        trees = PLANS[request.size].coarse_trees // 2
        trial = boost(
            examples.features, examples.unstable, trees, 6, request.seed, request.progress, "Choosing inputs"
        )
        return np.argsort(-trial.feature_importances_, kind="stable")[:INPUTS]

    return train_on(request, PLANS[request.size], "Two stages", most_useful)


def train_on(
    request: Request, plan: Plan, name: str, choose_inputs: Callable[[Examples], np.ndarray]
) -> Trained:
    """Simulate, fit both stages on the features that `choose_inputs` gives, calibrate and score."""
    from tsa_engine.learning.two_stage import TwoStageCatBoost

    grid, plan = request.study.grid, plan.at(request.effort)
    check_channels(grid)
    source = CaseSource(request.study, request.seed, request.progress)
    examples = source.draw(plan.cases, "Simulating cases")
    check_outcomes(examples.unstable)
    columns = np.sort(choose_inputs(examples))

    def near_boundary(doubted: Callable[[np.ndarray], np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        more = source.draw(
            plan.screened, "Simulating cases near the boundary", lambda X: doubted(X[:, columns])
        )
        return more.features[:, columns], more.unstable

    estimator = TwoStageCatBoost(plan.coarse_trees, plan.fine_trees, folds=2, random_state=request.seed)
    estimator.fit(
        examples.features[:, columns],
        examples.unstable,
        examples.operating_point,
        more=near_boundary,
        progress=request.progress,
    )
    held_out = source.draw(plan.calibration, "Calibrating", heavy=False)
    model = calibrated(grid, estimator, columns, source.imputer, examples, held_out)

    examination = Examination(request, plan.test)
    scores = examination.of_model(model, name)
    if plan.baseline:
        scores["headline"] += examination.of_baselines(model, examples, plan.baseline)
    data = (
        f"{len(examples):,} simulated faults; stage two on {estimator.band_rows_:,} near the boundary; "
        f"calibrated on {len(held_out):,} more"
    )
    return Trained(model, model.names(grid), data, scores)


def check_channels(grid: Grid) -> None:
    """Filling blanks takes a matrix of every channel against every other."""
    if (count := len(channels_of(grid).names)) > MOST_CHANNELS:
        raise InputError(
            f"A snapshot of this grid has {count:,} channels; the method takes {MOST_CHANNELS:,}."
        )


def calibrated(
    grid: Grid,
    estimator: TwoStageCatBoost,
    columns: np.ndarray,
    imputer: GaussianImputer,
    examples: Examples,
    held_out: Examples,
) -> SnapshotModel:
    """The guards come from the training examples, and the thresholds from the held-out ones."""
    channels = channels_of(grid)
    guard = RangeGuard.fit(examples.features[~examples.had_blanks, : len(channels.names)])
    guard.low[channels.switches] = guard.low[channels.switches].round() - 0.25
    guard.high[channels.switches] = guard.high[channels.switches].round() + 0.25
    odd = disagreement(grid, imputer, examples.features[~examples.unstable].T)
    p_unstable = estimator.decide(held_out.features[:, columns]).p_unstable
    whole, blanked = (
        Thresholds.calibrate(p_unstable[rows], held_out.unstable[rows])
        for rows in (~held_out.had_blanks, held_out.had_blanks)
    )
    if (held_out.had_blanks & held_out.unstable).sum() < _ENOUGH_UNSTABLE:
        blanked = Thresholds(
            min(whole.stable_below, blanked.stable_below), max(whole.unstable_from, blanked.unstable_from)
        )
    return SnapshotModel(
        estimator, columns, imputer, guard, float(np.quantile(odd, _AGREEING)), whole, blanked
    )


def load(folder: Path) -> SnapshotModel:
    return SnapshotModel.load(folder)


def predict(model: SnapshotModel, study: Study, table: Table) -> pd.DataFrame:
    """A verdict for each row. Only measured channels are read; a blank cell is a lost channel."""
    names = channels_of(study.grid).names
    headers = {column_key(header): header for header in table.headers}
    absent = [name for name in names if column_key(name) not in headers]
    if absent:
        raise InputError(
            f"{table.name} lacks {len(absent)} of the {len(names)} snapshot channels of {study.grid.name}: "
            f"{', '.join(absent[:6])}{', ...' * (len(absent) > 6)}. Check --grid. For a channel that was not "
            "measured, add its column and leave it blank."
        )
    given, problems = [headers[column_key(name)] for name in names], table.problems()
    switches = given[channels_of(study.grid).switches]
    numbers = table.numbers(given, problems, optional=given, switches=switches)
    judged = model.judge(study.grid, np.clip(numbers.to_numpy().T, -1e9, 1e9).astype(np.float32))
    unread = problems.counts > 0
    return pd.DataFrame(
        {
            "verdict": np.where(unread, "uncertain", judged.verdict),
            "p_unstable": judged.p_unstable,
            "decided_by": "model",
            "stage": judged.stage,
            "reason": np.where(unread, "invalid", judged.doubt),
            "message": problems.messages(),
        }
    )
