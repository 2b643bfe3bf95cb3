"""Why a model says what it does: its output shared among named quantities, and the main causes in words."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd

from tsa_engine.datasets.base import Feature
from tsa_engine.datasets.section import measure_sections
from tsa_engine.datasets.snapshot import measure_fault, snapshot_features
from tsa_engine.errors import InputError
from tsa_engine.grid.contingencies import Contingency
from tsa_engine.grid.points import OperatingPoints
from tsa_engine.grid.powerflow import solve_power_flow
from tsa_engine.learning.tree_shap import tree_shap
from tsa_engine.simulation.study import Study
from tsa_engine.training.margin import MarginModel, causes
from tsa_engine.training.snapshot_model import DOUBTS, SnapshotModel

if TYPE_CHECKING:
    from tsa_engine.training.own_table import TableModel

_SECOND_CAUSE = 0.35  # of the first, for it to be named too
_WORTH_SAYING = 0.15  # of the first cause, for a push the other way
_SWITCH = " in service"


@dataclass(frozen=True)
class Scale:
    """What contributions are measured in."""

    unit: str
    of: str
    title: str
    higher_is_safer: bool
    directions: tuple[str, str]  # in words: for the worse, and for the better
    pattern: str

    def text(self, amount: float) -> str:
        return self.pattern.format(amount).replace("-", "−")


MARGIN_MS = Scale(
    "ms", "the margin, ms", "Least margin, ms", True, ("Narrows the margin", "Widens it"), "{:+z.0f} ms"
)
LOG_ODDS = Scale(
    "log-odds",
    "the log-odds of instability",
    "Log-odds of instability (0 is a 50% chance, ±4.6 is 1% or 99%)",
    False,
    ("Towards unstable", "Towards stable"),
    "{:+z.2f}",
)


@dataclass(frozen=True, eq=False)
class Explanation:
    """`base`, the model's output for an average case, and the `contributions` add up to `output`."""

    features: Sequence[Feature]
    values: np.ndarray
    contributions: np.ndarray
    base: float
    output: float
    scale: Scale
    doubt: str  # why the model is not to be relied on here, or ""
    typical: pd.Series | None  # each feature's median

    @cached_property
    def table(self) -> pd.DataFrame:
        """One row a feature, by its name, the largest contribution first."""
        columns = {
            "description": [feature.description for feature in self.features],
            "value": self.values,
            "reading": [_reading(f, value) for f, value in zip(self.features, self.values, strict=True)],
            "contribution": self.contributions,
            "controllable": [feature.controllable for feature in self.features],
        }
        frame = pd.DataFrame(columns, pd.Index([feature.name for feature in self.features], name="feature"))
        return frame.iloc[np.argsort(-abs(self.contributions), kind="stable")]

    def by_element(self, kind: Literal["bus", "unit", "branch"]) -> dict[int, float]:
        """Contributions summed by position in the grid. Whole-grid quantities belong to no element."""
        totals: dict[int, float] = {}
        for feature, amount in zip(self.features, self.contributions.tolist(), strict=True):
            if (element := getattr(feature, kind)) is not None:
                totals[element] = totals.get(element, 0.0) + amount
        return totals

    @property
    def sentences(self) -> list[str]:
        """The main causes in plain words, the most important sentence first."""
        raise NotImplementedError

    def _account(self, claim: str, direction: float) -> list[str]:
        pushes = self.contributions * (1 if direction >= 0 else -1)
        order = np.argsort(-pushes, kind="stable")
        largest = abs(pushes).max()
        main = [k for k in order[:2] if pushes[k] > max(_SECOND_CAUSE * pushes[order[0]], 0)]
        because = f", mainly because {' and '.join(map(self._clause, main))}" if main else ""
        sentences = [f"{claim}{because}."]
        if -pushes[against := order[-1]] > _WORTH_SAYING * largest:
            sentences.append(f"Against that, {self._clause(against)}.")
        return sentences

    def _clause(self, position: int) -> str:
        feature, value = self.features[position], self.values[position]
        name, unit = _name_and_unit(feature)
        if feature.description != feature.name:  # an analyst's column keeps its spelling
            name = name[0].lower() + name[1:]
        if _is_switch(feature):
            return f"{name.removesuffix(_SWITCH)} is {'in' if value > 0.5 else 'out of'} service"
        typical = math.nan if self.typical is None else self.typical[feature.name]
        usually = "" if math.isnan(typical) else f" (typically {number_text(typical)})"
        return f"{name} is {_quantity(value, unit)}{usually}"


@dataclass(frozen=True, eq=False)
class MarginExplanation(Explanation):
    error_ms: float  # nine in ten estimates for points like the training data lie within this

    @property
    def sentences(self) -> list[str]:
        gap_ms = self.output - self.base
        side = f"{abs(gap_ms):.0f} ms {'above' if gap_ms > 0 else 'below'}" if abs(gap_ms) > 0.5 else "at the"
        sentences = self._account(f"The model puts the margin {side} average", gap_ms)
        costs_ms = np.where([feature.controllable for feature in self.features], -self.contributions, 0)
        if costs_ms.max() >= 1:
            name, _ = _name_and_unit(self.features[costs_ms.argmax()])
            sentences.append(
                f"Of what you can set, {name[0].lower()}{name[1:]} costs most: {costs_ms.max():.0f} ms."
            )
        return sentences


@dataclass(frozen=True, eq=False)
class VerdictExplanation(Explanation):
    verdict: str
    p_unstable: float
    stage: int  # 1 or 2: the one that decided, and that is explained

    @property
    def sentences(self) -> list[str]:
        lean = "unstable" if self.output >= 0 else "stable"
        return self._account(
            f"The model {'says' if lean == self.verdict else 'leans to'} {lean}", self.output
        )


def explain_margin(
    model: MarginModel, study: Study, point: OperatingPoints | None = None
) -> MarginExplanation:
    """The model's estimate of one point's least margin, in ms. The point is the base case by default."""
    grid = study.grid
    point = OperatingPoints.base(grid) if point is None else point
    if len(point) != 1:
        raise InputError(f"Give one operating point, not {len(point)}.")
    flow = solve_power_flow(grid, point)
    if not flow.solved[0]:
        raise InputError(flow.message[0])
    section = measure_sections(grid, point, flow)
    values = section[model.inputs].to_numpy()
    shares = tree_shap(model.regressor, values)[0]
    return MarginExplanation(
        *(causes(grid), values[0], shares[:-1], shares[-1], model.margin_ms(section)[0], MARGIN_MS),
        *(str(model.doubts(section)[0]), model.sample.typical, model.error_ms),
    )


def explain_fault(
    model: SnapshotModel, study: Study, fault: Contingency, point: OperatingPoints | None = None
) -> VerdictExplanation:
    """The model's verdict on one fault, from the snapshot that follows its clearing."""
    grid, snapshot = study.grid, measure_fault(study, fault, point)
    judged, values = model.judge(grid, snapshot), model.inputs(grid, snapshot).to_numpy()
    features = [snapshot_features(grid)[column] for column in model.columns]
    shares, output = model.estimator.contributions(values)[0], model.estimator.decide(values).log_odds[0]
    return VerdictExplanation(
        *(
            features,
            values[0],
            shares[:-1],
            shares[-1],
            output,
            LOG_ODDS,
            DOUBTS.get(judged.doubt[0], ""),
            None,
        ),
        *(str(judged.verdict[0]), float(judged.p_unstable[0]), int(judged.stage[0])),
    )


def explain_row(model: TableModel, row: pd.Series) -> VerdictExplanation:
    """The verdict of a model of an analyst's own table on one row, which holds its inputs by name."""
    inputs = row[model.inputs].astype(float).to_frame().T
    judged, values = model.judge(inputs, np.array([""], object)).iloc[0], inputs.to_numpy()
    features = [Feature(name, name) for name in model.inputs]
    shares, output = model.estimator.contributions(values)[0], model.estimator.decide(values).log_odds[0]
    return VerdictExplanation(
        *(
            features,
            values[0],
            shares[:-1],
            shares[-1],
            output,
            LOG_ODDS,
            judged.message,
            model.sample.typical,
        ),
        *(judged.verdict, float(judged.p_unstable), int(judged.stage)),
    )


def number_text(value: float) -> str:
    """Three significant digits, four near 1 where voltages lie, and every digit of a large number."""
    if math.isnan(value):
        return "blank"
    size = abs(value)
    pattern = ",.0f" if 100 <= size < 1e9 else ".3f" if 0.5 <= size < 1.5 and size != 1 else ".3g"
    return format(value, f"z{pattern}").replace("-", "−")


def _name_and_unit(feature: Feature) -> tuple[str, str]:
    name, comma, unit = feature.description.rpartition(", ")
    return (name, unit) if comma and feature.description != feature.name else (feature.description, "")


def _is_switch(feature: Feature) -> bool:
    return feature.description != feature.name and _name_and_unit(feature)[0].endswith(_SWITCH)


def _quantity(value: float, unit: str) -> str:
    return f"{number_text(value)}{'' if unit == '°' else ' '}{unit}".strip()


def _reading(feature: Feature, value: float) -> str:
    name, unit = _name_and_unit(feature)
    if _is_switch(feature):
        return name if value > 0.5 else name.replace(_SWITCH, " out of service")
    return f"{name} = {_quantity(value, unit)}"
