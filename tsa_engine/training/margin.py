"""A CatBoost regressor of an operating point's least margin, made to be explained.

It sees causes alone: loads, unit settings and outages. Flows, angles and reactive outputs follow from those,
and would take their credit: a unit's output equals the flow through its own transformer.
"""

from __future__ import annotations

import json
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from tsa_engine.compiled import thread_count
from tsa_engine.datasets.base import TRAINING_SEED, Feature
from tsa_engine.datasets.section import FEATURES, section_features
from tsa_engine.errors import InputError
from tsa_engine.formats.scenario_columns import quantities
from tsa_engine.grid.network import Grid
from tsa_engine.learning.familiarity import Familiarity
from tsa_engine.learning.guard import RangeGuard
from tsa_engine.learning.scoring import split_by_group
from tsa_engine.learning.tree_shap import ShapSample, tree_shap
from tsa_engine.simulation.study import Study
from tsa_engine.training import Effort, Request, Trained
from tsa_engine.training.pace import Demand

if TYPE_CHECKING:
    from catboost import CatBoostRegressor

TITLE = "Margin regressor"
_TOTAL_LOAD = "demand_mw"
_RANGE_ROOM = 0.15  # of a column's span: a unit may run a little above its maximum
_HELD_OUT = 0.15
_MOST_HELD_OUT = 1500


@dataclass(frozen=True)
class Plan:
    points: int
    trees: int
    depth: int


PLANS = {"quick": Plan(1536, 1500, 4), "full": Plan(24_576, 2500, 6)}


@dataclass(frozen=True, eq=False)
class MarginModel:
    """Its methods take sections, as `measure_sections` gives them."""

    regressor: CatBoostRegressor
    inputs: list[str]
    watched: list[str]  # what `familiarity` is shown
    familiarity: Familiarity
    error_ms: float  # nine in ten familiar held-out points were estimated within this
    sample: ShapSample

    def margin_ms(self, sections: pd.DataFrame) -> np.ndarray:
        return self.regressor.predict(sections[self.inputs].to_numpy(), thread_count=1)

    def doubts(self, sections: pd.DataFrame) -> np.ndarray:
        """Why each point is unlike the training data; "" for one that is like them."""
        x = sections[self.watched].to_numpy()
        reasons = {
            "The model has seen too few points with these outages.": self.familiarity.new_pattern(x),
            "These loads and settings are unlike those it learned from.": self.familiarity.out_of_range(x),
        }
        return np.select(list(reasons.values()), list(reasons), "")

    def save(self, folder: Path) -> None:
        self.regressor.save_model(str(folder / "margin.cbm"))
        self.sample.save(folder)
        stored = {name: getattr(self, name) for name in ("inputs", "watched", "error_ms")}
        stored["familiarity"] = self.familiarity.to_json()
        (folder / "margin.json").write_text(json.dumps(stored), "utf-8")


def load(folder: Path) -> MarginModel:
    from catboost import CatBoostRegressor

    stored = json.loads((folder / "margin.json").read_text("utf-8"))
    stored["familiarity"] = Familiarity.from_json(stored["familiarity"])
    regressor = CatBoostRegressor().load_model(str(folder / "margin.cbm"))
    return MarginModel(regressor, sample=ShapSample.load(folder), **stored)


@lru_cache(maxsize=8)
def causes(grid: Grid) -> list[Feature]:
    """A load's Mvar are left out too: they rise and fall with its MW, and would share its credit."""
    names = {q.name for q in quantities(grid).values() if q.field != "load_q_mvar"} | {_TOTAL_LOAD}
    return [feature for feature in section_features(grid) if feature.name in names]


def demand(study: Study, effort: Effort) -> Demand:
    plan = PLANS[effort.size]
    sections = effort.of_sections(plan.points)
    tree_s = 2e-5 * 2 ** (plan.depth - 4) * len(causes(study.grid)) * (0.5 + sections / 6000)
    return Demand(sections=sections, fit_s=1 + plan.trees * tree_s)


def train(request: Request) -> Trained:
    plan = PLANS[request.size]
    count = request.effort.of_sections(plan.points)
    sections = request.datasets.frame(FEATURES, count, TRAINING_SEED, request.progress, balanced=False)
    return train_on(request, sections, plan)


def train_on(request: Request, sections: pd.DataFrame, plan: Plan) -> Trained:
    grid = request.study.grid
    sections = sections[np.isfinite(sections.case_margin_s)]
    if sections.case_margin_s.nunique() < 2:
        raise InputError("The margin is the same at every operating point, so there is nothing to explain.")
    share = min(_HELD_OUT, _MOST_HELD_OUT / len(sections))
    parts = split_by_group(sections.operating_point.to_numpy(), (1 - share, share), request.seed)
    fitting, held_out = (sections.iloc[rows] for rows in parts)

    inputs = [feature.name for feature in causes(grid)]
    regressor = fit_regressor(request, fitting[inputs].to_numpy(), _margin_ms(fitting), plan)
    is_switch = {q.name: q.is_switch for q in quantities(grid).values() if q.name in sections}
    switch = np.array(list(is_switch.values()))
    watched = fitting[list(is_switch)].to_numpy()
    familiarity = Familiarity.fit(watched, switch, ~switch, barred=watched[:0])
    familiarity = replace(familiarity, ranges=RangeGuard.fit(watched, _RANGE_ROOM))
    sample = ShapSample.of(held_out[inputs], partial(tree_shap, regressor))
    model = MarginModel(regressor, inputs, list(is_switch), familiarity, np.inf, sample)

    rows = score_margins(model, fitting, held_out)
    model = replace(model, error_ms=rows[0]["nine_in_ten_ms"])
    data = f"{len(fitting):,} simulated operating points; scored on {len(held_out):,} more"
    return Trained(model, inputs, data, {"headline": rows})


def fit_regressor(request: Request, x: np.ndarray, margin_ms: np.ndarray, plan: Plan) -> CatBoostRegressor:
    from catboost import CatBoostRegressor

    from tsa_engine.learning.two_stage import Reporter

    reporter = Reporter(request.progress, plan.trees, "Growing trees")
    regressor = CatBoostRegressor(
        iterations=plan.trees,
        depth=plan.depth,
        learning_rate=0.05,
        border_count=64,
        random_seed=request.seed,
        thread_count=thread_count(),
        logging_level="Silent",
        allow_writing_files=False,
    ).fit(x, margin_ms, callbacks=[reporter])
    if reporter.stopped_by:
        raise reporter.stopped_by
    return regressor


def score_margins(model: MarginModel, fitting: pd.DataFrame, unseen: pd.DataFrame) -> list[dict[str, Any]]:
    """Errors on the unseen points that the model knows, then on all, beside a linear model of its inputs."""
    from sklearn.linear_model import RidgeCV
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    linear = make_pipeline(StandardScaler(), RidgeCV(np.logspace(-2, 3, 6)))
    linear.fit(fitting[model.inputs], _margin_ms(fitting))
    estimates = {"CatBoost": model.margin_ms(unseen), "Linear": linear.predict(unseen[model.inputs])}
    familiar = model.doubts(unseen) == ""
    rows = []
    for test, points in (("Familiar points", familiar), ("All points", np.ones_like(familiar))):
        for name, estimate_ms in estimates.items():
            if len(errors_ms := abs(estimate_ms - _margin_ms(unseen))[points]):
                rows.append(
                    {
                        "model": name,
                        "test": test,
                        "points": len(errors_ms),
                        "mean_error_ms": round(float(errors_ms.mean()), 1),
                        "nine_in_ten_ms": round(float(np.quantile(errors_ms, 0.9)), 1),
                        "largest_error_ms": round(float(errors_ms.max()), 1),
                    }
                )
    return rows


def _margin_ms(sections: pd.DataFrame) -> np.ndarray:
    return 1000 * sections.case_margin_s.to_numpy()
