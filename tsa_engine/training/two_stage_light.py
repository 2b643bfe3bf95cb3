"""The light model: both stages trained again on the 30 inputs with the largest mean |SHAP|."""

from __future__ import annotations

import numpy as np

from tsa_engine.simulation.study import Study
from tsa_engine.training import Effort, Request, Trained
from tsa_engine.training.pace import Demand
from tsa_engine.training.snapshot_cases import Examples
from tsa_engine.training.snapshot_model import SnapshotModel
from tsa_engine.training.two_stage import Plan, load, train_on

__all__ = ["TITLE", "demand", "load", "train"]

TITLE = "Light two-stage CatBoost"
INPUTS = 30
PLANS = {
    "quick": Plan(10_000, 40_000, 25_000, 4_000, 0, 100, 400),
    "full": Plan(40_000, 900_000, 60_000, 50_000, 0, 300, 3000),
}
_DOUBTFUL = 0.1  # the share of cases that inputs are ranked on
_RANKED_ON = 1000  # of them


def demand(study: Study, effort: Effort) -> Demand:
    return PLANS[effort.size].at(effort).demand(study.grid, INPUTS)


def train(request: Request) -> Trained:
    full: SnapshotModel = request.model("two-stage")

    def most_important(examples: Examples) -> np.ndarray:
        # Over all cases the ranking favours many like measures of severity, which settle only the easy ones.
        X = examples.features[:, full.columns]
        doubt = abs(full.estimator.decide(X).p_stage_one - 0.5)
        sample = X[np.argsort(doubt, kind="stable")[: int(_DOUBTFUL * len(X))]]
        sample = sample[:: max(len(sample) // _RANKED_ON, 1)]
        importance = abs(full.estimator.contributions(sample)[:, :-1]).mean(axis=0)
        return full.columns[np.argsort(-importance, kind="stable")[:INPUTS]]

    return train_on(request, PLANS[request.size], "Light model", most_important)
