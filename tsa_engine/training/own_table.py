"""Models of an analyst's own labelled table. They have no grid: their inputs are the table's columns.

A method offers `--data` by having an entry in `LEARNERS`.
"""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from tsa_engine.datasets.base import Progress, quiet
from tsa_engine.datasets.labelled import ROW_ID, Labelled, find_column, label_values, listing, read_numbers
from tsa_engine.errors import InputError
from tsa_engine.formats.tables import Table
from tsa_engine.learning.scoring import score, split_by_group
from tsa_engine.learning.tree_shap import ShapSample
from tsa_engine.training import Trained

if TYPE_CHECKING:
    from tsa_engine.learning.two_stage import TwoStageCatBoost

HELD_OUT = 0.2
_COARSE_TREES = 400


@dataclass(frozen=True)
class Learner:
    """`fit(features, unstable, groups, seed, progress)` gives an estimator, which `load` reads back."""

    title: str
    fit: Callable[[pd.DataFrame, np.ndarray, np.ndarray, int, Progress], Any]
    load: Callable[[Path], Any]


def _fit_two_stage(
    features: pd.DataFrame, unstable: np.ndarray, groups: np.ndarray, seed: int, progress: Progress
) -> TwoStageCatBoost:
    from tsa_engine.learning.two_stage import TwoStageCatBoost

    return TwoStageCatBoost(_COARSE_TREES, random_state=seed).fit(
        features, unstable, groups, progress=progress
    )


def _fit_light(
    features: pd.DataFrame, unstable: np.ndarray, groups: np.ndarray, seed: int, progress: Progress
) -> TwoStageCatBoost:
    from tsa_engine.training.two_stage_light import INPUTS

    full = _fit_two_stage(features, unstable, groups, seed, progress)
    if len(features.columns) <= INPUTS:
        return full
    top = ShapSample.of(features, full.contributions).importance.index[:INPUTS]
    return _fit_two_stage(features[top], unstable, groups, seed, progress)


def _load_two_stage(folder: Path) -> TwoStageCatBoost:
    from tsa_engine.learning.two_stage import TwoStageCatBoost

    return TwoStageCatBoost.load(folder)


LEARNERS = {
    "two-stage": Learner("Two-stage CatBoost", _fit_two_stage, _load_two_stage),
    "two-stage-light": Learner("Light two-stage CatBoost", _fit_light, _load_two_stage),
}


def learner(method: str) -> Learner:
    if method not in LEARNERS:
        raise InputError(f"{method} cannot learn from a table of your own. {' and '.join(LEARNERS)} can.")
    return LEARNERS[method]


@dataclass(frozen=True, eq=False)
class TableModel:
    estimator: TwoStageCatBoost
    sample: ShapSample
    method: str
    label: str
    meanings: dict[str, str]  # stable or unstable, by the label's value
    names: list[str]  # the columns that told rows apart, which predictions repeat
    may_be_blank: list[str]  # inputs that had blanks in training
    held_out: list[int]  # positions in the training table

    @property
    def inputs(self) -> list[str]:
        return self.estimator.feature_names_in_.tolist()

    def read(self, table: Table) -> tuple[pd.DataFrame, np.ndarray]:
        """The table's inputs, found by name, and what is wrong with each row."""
        headers = {name: find_column(table, name) for name in self.inputs}
        if absent := [name for name, header in headers.items() if header is None]:
            raise InputError(
                f"{table.name} lacks {len(absent):,} of the model's {len(headers):,} columns: "
                f"{listing(absent)}."
            )
        numbers, problems = read_numbers(table, [header for header in headers.values() if header])
        return numbers.set_axis(self.inputs, axis=1), problems.messages()

    def judge(self, inputs: pd.DataFrame, problems: np.ndarray) -> pd.DataFrame:
        """A verdict for each row of `read`, with the reason for any that is `uncertain`."""
        x, names = inputs.to_numpy(np.float32), np.array(self.inputs, object)
        decisions, guard = self.estimator.decide(x), self.estimator.guard_
        sure = self.estimator.thresholds_.verdicts(decisions.p_unstable)
        outside, blank = guard.cells_outside(x), np.isnan(x) & ~np.isin(names, self.may_be_blank)
        doubts = [
            ("invalid", problems != "", problems),
            (
                "range",
                blank.any(axis=1),
                (names + " is blank, as it never was in training.")[blank.argmax(axis=1)],
            ),
            (
                "range",
                outside.any(axis=1),
                (names + " lies far outside the training data.")[outside.argmax(axis=1)],
            ),
            ("range", guard.outside(x), "Too many cells are blank."),
            ("probability", sure == "uncertain", "The probability lies between the calibrated thresholds."),
        ]
        reasons, marks, messages = map(list, zip(*doubts, strict=True))
        reason = np.select(marks, reasons, "")
        return pd.DataFrame(
            {
                "verdict": np.where(reason == "", sure, "uncertain"),
                "p_unstable": decisions.p_unstable,
                "decided_by": "model",
                "stage": decisions.stage + 1,
                "reason": reason,
                "message": np.select(marks, messages, ""),
            }
        )

    def outcomes(self, table: Table) -> pd.Series:
        """What the table's own label says of each row; "" where it says nothing."""
        header = find_column(table, self.label)
        values = label_values(table, header) if header else [""] * len(table)
        return pd.Series(values).map(self.meanings).fillna("")

    def save(self, folder: Path) -> None:
        self.estimator.save(folder)
        self.sample.save(folder)
        stored = {name: value for name, value in vars(self).items() if name not in ("estimator", "sample")}
        (folder / "table.json").write_text(json.dumps(stored), "utf-8")


def load(folder: Path) -> TableModel:
    stored = json.loads((folder / "table.json").read_text("utf-8"))
    return TableModel(learner(stored["method"]).load(folder), ShapSample.load(folder), **stored)


def train(method: str, cases: Labelled, seed: int = 0, progress: Progress = quiet) -> Trained:
    """Fit on most groups, and score on the rest beside a linear model."""
    fitting, test = _split(cases, seed)
    features, unstable = cases.features, cases.unstable
    estimator = learner(method).fit(
        features.iloc[fitting], unstable[fitting], cases.groups[fitting], seed, progress
    )
    progress(0, 1, "Scoring")
    features = features[estimator.feature_names_in_]
    unseen = features.iloc[test]
    names = [
        header for header, why in cases.suspect.items() if why == ROW_ID and header not in cases.features
    ]
    model = TableModel(
        estimator,
        ShapSample.of(unseen, estimator.contributions),
        method,
        cases.label,
        cases.meanings,
        [*names, *filter(None, [cases.group])],
        features.columns[features.iloc[fitting].isna().any()].tolist(),
        unseen.index.tolist(),
    )
    judged = model.judge(unseen, np.full(len(unseen), "", object))
    estimates = {
        learner(method).title: (judged.p_unstable.to_numpy(), judged.verdict.to_numpy()),
        "Stage one alone": (estimator.decide(unseen).p_stage_one, None),
        "Logistic regression": (_linear(features.iloc[fitting], unstable[fitting], unseen), None),
    }
    rows = [
        {"model": name, "test": "Held-out rows", **score(p_unstable, unstable[test], verdicts)}
        for name, (p_unstable, verdicts) in estimates.items()
    ]
    data = f"{len(fitting):,} rows of {len(model.inputs):,} inputs; scored on {len(test):,} more"
    return Trained(model, model.inputs, data, {"headline": rows, "notes": cases.notes})


def predict(model: TableModel, table: Table) -> pd.DataFrame:
    """A verdict for each row, in the table's order. An unreadable row is `uncertain`, and costs no other."""
    judged = model.judge(*model.read(table))
    headers = filter(None, (find_column(table, name) for name in model.names))
    names = {header: table.text(header) for header in headers if header not in judged}
    return pd.concat([pd.DataFrame(names, judged.index), judged], axis=1)


def _split(cases: Labelled, seed: int) -> list[np.ndarray]:
    """Groups with an unstable case are dealt apart from the others, so that a rare class is on both sides."""
    mixed = np.isin(cases.groups, cases.groups[cases.unstable])
    dealt = [
        [rows[part] for part in split_by_group(cases.groups[rows], (1 - HELD_OUT, HELD_OUT), seed)]
        for rows in (mixed.nonzero()[0], (~mixed).nonzero()[0])
    ]
    return [np.sort(np.concatenate(side)) for side in zip(*dealt, strict=True)]


def _linear(features: pd.DataFrame, unstable: np.ndarray, unseen: pd.DataFrame) -> np.ndarray:
    from sklearn.impute import SimpleImputer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    steps = SimpleImputer(keep_empty_features=True), StandardScaler(), LogisticRegression(max_iter=1000)
    return make_pipeline(*steps).fit(features, unstable).predict_proba(unseen)[:, 1]
