"""What a preparation would train, at which sizes, and how long that would take."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import count

from tsa_engine.datasets import section
from tsa_engine.datasets.base import POINTS_A_BLOCK, TRAINING_SEED, Datasets
from tsa_engine.datasets.demo_days import SECTIONS_A_DAY
from tsa_engine.errors import InputError
from tsa_engine.training import NEEDS, Effort, Size, method
from tsa_engine.training.pace import RUNS_TO_ASSESS, RUNS_TO_LABEL, Demand, pace_of
from tsa_engine.workspace.demo import DAYS

DEMO = "demo-history"
PLANNED_SHARE = 0.8  # of a budget; the rest is room for error
# From the least to the most. Under a fifth of the quick size, too few cases are left to calibrate and score.
EFFORTS = (
    *(Effort("quick", share) for share in (0.2, 0.35, 0.6, 1.0)),
    *(Effort("full", share) for share in (0.25, 0.5, 1.0)),
)


@dataclass(frozen=True)
class Step:
    name: str  # of a method, or DEMO
    effort: Effort | None  # None: it is skipped
    seconds: float = 0  # sections count for the first step that needs them
    reason: str = ""  # why it is skipped


def title_of(name: str) -> str:
    return "Demo history" if name == DEMO else method(name).TITLE


def demo_days(effort: Effort) -> int:
    return max(round(DAYS[effort.size] * effort.share**1.5), 1)  # a few days already show what it is for


def duration_text(seconds: float) -> str:
    if seconds < 90:
        return f"{max(5 * round(seconds / 5), 5)} s"
    if seconds < 5400:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / 3600:.0f} h" if seconds < 72 * 3600 else f"{seconds / 86400:,.0f} days"


def plan_steps(
    datasets: Datasets, present: Mapping[str, Effort | None], size: Size, budget_s: float | None = None
) -> list[Step]:
    """A step for each name in `present` that can still be bettered, in that order.

    Within a budget, as many as fit are taken at their least size, cheapest first; then each grows in turn.
    """
    estimate, most = _Estimate(datasets), Effort(size)
    options: dict[str, list[Effort]] = {}
    reasons: dict[str, str] = {}
    for name, has in present.items():
        if has is None or has.rank < most.rank:
            efforts = [e for e in EFFORTS if e.rank <= most.rank and (has is None or e.rank > has.rank)]
            try:
                estimate.demand(name, efforts[0])
                options[name] = efforts if budget_s is not None else efforts[-1:]
            except InputError as error:
                reasons[name] = str(error)
    room_s = float("inf") if budget_s is None else PLANNED_SHARE * budget_s
    chosen: dict[str, Effort] = {}

    def with_least(name: str) -> dict[str, Effort]:
        needed = [other for other in NEEDS.get(name, ()) if other in options and not present[other]]
        return {each: options[each][0] for each in (*needed, name)} | chosen

    waiting = list(options)
    while waiting := [name for name in waiting if name not in chosen]:
        name = min(waiting, key=lambda name: estimate.total_s(with_least(name)))
        if estimate.total_s(with_least(name)) > room_s:
            break
        chosen = with_least(name)
    for name in waiting:
        if present[name] is None:
            more_s = estimate.total_s(with_least(name)) - estimate.total_s(chosen)
            reasons[name] = (
                f"It does not fit the budget: its least usable size takes about {duration_text(more_s)}."
            )
            if name == DEMO or estimate.demand(name, options[name][0]).sections:
                reasons[name] += " A shorter contingency list makes it quicker."
    for effort in EFFORTS:
        for name in chosen:
            if effort in options[name] and estimate.total_s(chosen | {name: effort}) <= room_s:
                chosen[name] = effort

    steps, before = [], dict[str, Effort]()
    for name in present:
        if name in chosen:
            after = before | {name: chosen[name]}
            steps.append(Step(name, chosen[name], estimate.total_s(after) - estimate.total_s(before)))
            before = after
        elif name in reasons:
            steps.append(Step(name, None, reason=reasons[name]))
    return steps


class _Estimate:
    def __init__(self, datasets: Datasets) -> None:
        self._study, self._pace = datasets.study, pace_of(datasets.study)
        blocks = (
            block for block in count() if not datasets.is_stored(section.FEATURES, TRAINING_SEED, block)
        )
        self._stored = next(blocks) * POINTS_A_BLOCK
        self._demands: dict[tuple[str, Effort], Demand] = {}

    def demand(self, name: str, effort: Effort) -> Demand:
        if (name, effort) not in self._demands:
            sections = demo_days(effort) * SECTIONS_A_DAY
            self._demands[name, effort] = (
                Demand(sections * len(self._study.faults) * RUNS_TO_ASSESS, sections)
                if name == DEMO
                else method(name).demand(self._study, effort)
            )
        return self._demands[name, effort]

    def total_s(self, efforts: Mapping[str, Effort]) -> float:
        demands = [self.demand(name, effort) for name, effort in efforts.items()]
        new = max(max((demand.sections for demand in demands), default=0) - self._stored, 0)
        labelling = Demand(new * len(self._study.faults) * RUNS_TO_LABEL, 2 * new)
        return sum(map(self._pace.seconds, [*demands, labelling]))
