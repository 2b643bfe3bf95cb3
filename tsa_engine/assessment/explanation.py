"""Why a model says what it does: its output shared among named quantities, and the main causes in words."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from tsa_engine.datasets.base import Feature
from tsa_engine.datasets.energy import energy_of
from tsa_engine.datasets.section import measure_sections
from tsa_engine.datasets.snapshot import measure_fault, snapshot_features
from tsa_engine.errors import InputError
from tsa_engine.grid.contingencies import Contingency
from tsa_engine.grid.points import OperatingPoints
from tsa_engine.grid.powerflow import solve_power_flow
from tsa_engine.learning.tree_shap import tree_shap
from tsa_engine.simulation.study import Study
from tsa_engine.training.margin import MarginModel, causes
from tsa_engine.training.snapshot_model import DOUBTS, SnapshotModel, channel_values

if TYPE_CHECKING:
    from tsa_engine.learning.two_stage import TwoStageCatBoost
    from tsa_engine.training.own_table import TableModel

_SECOND_CAUSE = 0.35  # of the first, for it to be named too
_WORTH_SAYING = 0.15  # of the first cause, for a push the other way
_SWITCH = " in service"
_NAMED_ELEMENTS = ("Unit", "Wind farm", "Bus", "Line ", "Transformer")
_EXTREMES = ("Least", "Lowest", "Highest")
_MACHINES_NAMED = 3  # a larger group keeps its general name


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
    "Log-odds of instability (0 is even odds)",
    False,
    ("Towards unstable", "Towards stable"),
    "{:+z.2f}",
)


@dataclass(frozen=True)
class Subject:
    """What an input stands for in one case."""

    name: str  # "Unit 38 output"
    unit: str = ""  # "MW"
    machines: tuple[int, ...] = ()  # the units of the grid that it tells of
    is_switch: bool = False
    is_column: bool = False  # an analyst's own, whose spelling is kept

    @classmethod
    def of(cls, description: str, machines: Sequence[int] = ()) -> Subject:
        name, comma, unit = description.rpartition(", ")
        name, unit = (name, unit) if comma else (description, "")
        return cls(name, unit, tuple(machines), name.endswith(_SWITCH))

    @property
    def in_sentence(self) -> str:
        if self.is_column:
            return self.name
        article = "" if self.name.startswith(_NAMED_ELEMENTS) else "the "
        return f"{article}{self.name[0].lower()}{self.name[1:]}"

    def reading(self, value: float) -> str:
        if self.is_switch:
            return self.name if value > 0.5 else self.name.replace(_SWITCH, " out of service")
        return f"{self.name} = {self._amount(value)}"

    def clause(self, value: float, typical: float) -> str:
        if self.is_switch:
            return f"{self.in_sentence.removesuffix(_SWITCH)} is {'in' if value > 0.5 else 'out of'} service"
        ordinary = math.isnan(typical) or math.isclose(value, typical, rel_tol=0.005)
        usually = "" if ordinary else f" (typically {number_text(typical)})"
        return f"{self.in_sentence} is {self._amount(value)}{usually}"

    def _amount(self, value: float) -> str:
        unit = "" if self.unit == "count" else self.unit
        return f"{number_text(value)}{'' if unit == '°' else ' '}{unit}".strip()


@dataclass(frozen=True, eq=False, kw_only=True)
class Explanation(ABC):
    """`base`, the model's output for an average case, and the `contributions` add up to `output`."""

    features: Sequence[Feature]
    subjects: Sequence[Subject]
    values: np.ndarray
    contributions: np.ndarray
    base: float
    output: float
    scale: Scale
    doubt: str  # why the model is not to be relied on here, or ""
    typical: pd.Series | None = None  # each feature's median

    @cached_property
    def table(self) -> pd.DataFrame:
        """One row an input of the model, by its name, the largest contribution first."""
        names, cases = [f.name for f in self.features], list(zip(self.subjects, self.values, strict=True))
        columns = {
            "description": [feature.description for feature in self.features],
            "value": self.values,
            "typical": np.nan if self.typical is None else self.typical[names].to_numpy(),
            "reading": [subject.reading(value) for subject, value in cases],
            "contribution": self.contributions,
            "controllable": [feature.controllable for feature in self.features],
            "subject": self.subjects,
        }
        return _largest_first(pd.DataFrame(columns, pd.Index(names, name="feature")))

    @cached_property
    def causes(self) -> pd.DataFrame:
        """`table` with one row a physical quantity: the leading machine's speed may be unit 38's too."""
        totals = self.table.groupby("reading").contribution.transform("sum")
        return _largest_first(self.table.assign(contribution=totals).drop_duplicates("reading"))

    def by_element(self, kind: Literal["bus", "unit", "branch"]) -> dict[int, float]:
        """Contributions summed by position in the grid. A group's is shared equally among its machines."""
        totals: dict[int, float] = defaultdict(float)
        for feature, subject, amount in zip(self.features, self.subjects, self.contributions, strict=True):
            place = getattr(feature, kind)
            elements = [place] if place is not None else subject.machines if kind == "unit" else ()
            for element in elements:
                totals[element] += float(amount) / len(elements)
        return dict(totals)

    @property
    def base_title(self) -> str:
        return "Average case"

    @property
    @abstractmethod
    def sentences(self) -> list[str]:
        """The main causes in plain words, the most important sentence first."""

    def _account(self, claim: str, direction: float) -> list[str]:
        pushes = self.causes.contribution * (1 if direction >= 0 else -1)

        def clause(name: str) -> str:
            row = self.causes.loc[name]
            return row.subject.clause(row.value, row.typical)

        main = pushes[pushes > max(_SECOND_CAUSE * pushes.max(), 0)].index[:2]
        because = f", mainly because {' and '.join(map(clause, main))}" if len(main) else ""
        sentences = [f"{claim}{because}."]
        if -pushes.min() > _WORTH_SAYING * pushes.abs().max():
            sentences.append(f"Against that, {clause(pushes.idxmin())}.")
        return sentences


@dataclass(frozen=True, eq=False, kw_only=True)
class MarginExplanation(Explanation):
    error_ms: float  # nine in ten estimates for points like the training data lie within this

    @property
    def sentences(self) -> list[str]:
        gap_ms = self.output - self.base
        side = f"{abs(gap_ms):.0f} ms {'above' if gap_ms > 0 else 'below'}" if abs(gap_ms) > 0.5 else "at the"
        sentences = self._account(f"The model puts the margin {side} average", gap_ms)
        costly = self.causes[self.causes.controllable & (self.causes.contribution <= -1)]
        if len(costly):
            name, cost_ms = costly.subject.iloc[0].in_sentence, -costly.contribution.iloc[0]
            sentences.append(f"Of what you can set, {name} costs most: {cost_ms:.0f} ms.")
        return sentences


@dataclass(frozen=True, eq=False, kw_only=True)
class VerdictExplanation(Explanation):
    verdict: str
    p_unstable: float
    stage: int  # 1 or 2: the one that decided, and that is explained

    @property
    def base_title(self) -> str:
        """Stage two has seen only the cases that stage one doubts."""
        return "Average borderline case" if self.stage == 2 else super().base_title

    @property
    def sentences(self) -> list[str]:
        lean = "unstable" if self.output >= 0 else "stable"
        verb = "says" if lean == self.verdict else "leans to"
        return self._account(f"The model {verb} {lean}", self.output)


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
        features=causes(grid),
        subjects=[Subject.of(feature.description) for feature in causes(grid)],
        values=values[0],
        contributions=shares[:-1],
        base=float(shares[-1]),
        output=float(model.margin_ms(section)[0]),
        scale=MARGIN_MS,
        doubt=str(model.doubts(section)[0]),
        typical=model.sample.typical,
        error_ms=model.error_ms,
    )


def explain_fault(
    model: SnapshotModel, study: Study, fault: Contingency, point: OperatingPoints | None = None
) -> VerdictExplanation:
    """The model's verdict on one fault, from the snapshot that follows its clearing."""
    grid, snapshot = study.grid, measure_fault(study, fault, point)
    channels = channel_values(grid, snapshot)
    if np.isnan(channels).any():
        raise InputError("The simulation failed before the fault cleared, so the model has nothing to read.")
    judged, players = model.judge(grid, channels), energy_of(grid).players(channels)
    features = [snapshot_features(grid)[column] for column in model.columns]

    def subject(feature: Feature) -> Subject:
        machines, quantity = players.get(feature.name, ([] if feature.unit is None else [feature.unit], ""))
        named = quantity and 0 < len(machines) <= _MACHINES_NAMED
        labels = ", ".join(grid.unit_labels[machine] for machine in machines)
        whose = f"Unit{'s' * (len(machines) > 1)} {labels}"
        return Subject.of(f"{whose} {quantity}" if named else feature.description, machines)

    # An extreme of the whole grid, such as its least energy margin, is one machine's own figure.
    x = model.inputs(grid, snapshot).to_numpy()
    read = list(zip(map(subject, features), x[0].tolist(), strict=True))
    owners = {(found.unit, value): found for found, value in read if found.machines and value % 1}
    subjects = [
        owners.get((found.unit, value), found) if found.name.startswith(_EXTREMES) else found
        for found, value in read
    ]
    return _through_deciding_stage(
        model.estimator,
        x,
        features=features,
        subjects=subjects,
        verdict=str(judged.verdict[0]),
        doubt=DOUBTS.get(judged.doubt[0], ""),
    )


def explain_row(model: TableModel, row: pd.Series) -> VerdictExplanation:
    """The verdict of a model of an analyst's own table on one row, which holds its inputs by name."""
    inputs = row[model.inputs].astype(float).to_frame().T
    judged = model.judge(inputs, np.array([""], object)).iloc[0]
    return _through_deciding_stage(
        model.estimator,
        inputs.to_numpy(),
        features=[Feature(name, name) for name in model.inputs],
        subjects=[Subject(name, is_column=True) for name in model.inputs],
        verdict=judged.verdict,
        doubt=judged.message,
        typical=model.sample.typical,
    )


def _through_deciding_stage(estimator: TwoStageCatBoost, x: np.ndarray, **known: Any) -> VerdictExplanation:
    shares, decisions = estimator.contributions(x)[0], estimator.decide(x)
    return VerdictExplanation(
        values=x[0],
        contributions=shares[:-1],
        base=float(shares[-1]),
        output=float(decisions.log_odds[0]),
        scale=LOG_ODDS,
        p_unstable=float(decisions.p_unstable[0]),
        stage=int(decisions.stage[0]) + 1,
        **known,
    )


def number_text(value: float) -> str:
    """Three significant digits, four near 1 where voltages lie, and every digit of a large number."""
    if math.isnan(value):
        return "blank"
    size = abs(value)
    pattern = ",.0f" if 100 <= size < 1e9 else ".3f" if 0.5 <= size < 1.5 and size != 1 else ".3g"
    return format(value, f"z{pattern}").replace("-", "−")


def _largest_first(table: pd.DataFrame) -> pd.DataFrame:
    return table.sort_values("contribution", key=abs, ascending=False, kind="stable")
