"""Stability-level maps: low, medium and high regions of CCT over a few steady-state quantities."""

from __future__ import annotations

import json
from copy import deepcopy
from dataclasses import asdict, dataclass, fields, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from safetensors.numpy import load_file, save_file

from tsa_engine.datasets.base import TRAINING_SEED, Datasets, Progress, quiet
from tsa_engine.datasets.clearing import clearing_s, clearing_samples, has_no_outage, simulated_cct_s
from tsa_engine.datasets.section import measure_sections, section_features
from tsa_engine.errors import InputError
from tsa_engine.formats.scenario_columns import quantities
from tsa_engine.grid.contingencies import LONGEST_FAULT_S, Contingency
from tsa_engine.grid.network import Grid
from tsa_engine.grid.points import OperatingPoints
from tsa_engine.grid.powerflow import solve_power_flow
from tsa_engine.learning.guard import RangeGuard
from tsa_engine.simulation.study import Study
from tsa_engine.training import Effort, Request, Trained
from tsa_engine.training.pace import Demand

if TYPE_CHECKING:
    from tsa_engine.learning.levels import LevelClassifier

TITLE = "Stability map"
LEVELS = ("low", "medium", "high")
POINT_LIMITS = (20, 100_000)

Thresholds = tuple[float, float]  # the CCTs at which medium and high begin

_USUAL_POINTS, _FULL_POINTS = 2000, 4000
_FEWEST_POINTS, _QUICK_SEARCHES = 360, 25_000  # a long list makes each point costly, so it gets fewer
_HELD_OUT = 0.2
_RANGE_MARGIN = 0.1
_POINTS_A_REPORT = 256


@dataclass(frozen=True, eq=False)
class StabilityMap:
    """Samples are in the order in which they came. `values` has a column for each of `section_features`."""

    fault: Contingency | None  # None: the worst of the study's list
    fingerprint: str  # of `mapped_study`
    thresholds_s: Thresholds
    key: np.ndarray  # the key features' columns, weightiest first
    watched: np.ndarray  # the columns that must stay in range: the key features and all that a table sets
    points: OperatingPoints
    values: np.ndarray
    cct_s: np.ndarray
    classifier: LevelClassifier
    check: dict[str, int]  # `points` that were held out of the selection, how many `right`, `low_called_high`

    @property
    def name(self) -> str:
        return self.fault.name if self.fault else "Worst of all contingencies"

    @property
    def ranges_s(self) -> np.ndarray:
        """For each level, its least CCT and the CCT at which the next begins. The search ends at 1 s."""
        edges_s = [0.0, *self.thresholds_s, LONGEST_FAULT_S]
        return np.column_stack([edges_s[:-1], edges_s[1:]])

    @cached_property
    def guard(self) -> RangeGuard:
        return RangeGuard.fit(self.values[:, self.watched], _RANGE_MARGIN)

    def level_of(self, cct_s: np.ndarray | float) -> np.ndarray:
        return np.digitize(cct_s, self.thresholds_s)

    def study_of(self, study: Study) -> Study:
        """The part of `study` that is mapped, or `InputError` if this is not a map of it."""
        mapped = mapped_study(study, self.fault)
        if mapped.fingerprint != self.fingerprint:
            raise InputError("This map was built for another grid, contingency list or settings.")
        return mapped

    def save(self, folder: Path) -> None:
        arrays = {name: getattr(self, name) for name in ("key", "watched", "values", "cct_s")}
        arrays |= vars(self.points)
        save_file(
            {name: np.ascontiguousarray(a) for name, a in arrays.items()}, folder / "samples.safetensors"
        )
        save_file(self.classifier.arrays(), folder / "clusters.safetensors")
        facts = {name: getattr(self, name) for name in ("fingerprint", "thresholds_s", "check")}
        (folder / "map.json").write_text(json.dumps(facts | {"fault": self.fault and asdict(self.fault)}))


def load(folder: Path) -> StabilityMap:
    from tsa_engine.learning.levels import LevelClassifier

    facts, arrays = json.loads((folder / "map.json").read_text()), load_file(folder / "samples.safetensors")
    points = OperatingPoints(*(arrays.pop(part.name) for part in fields(OperatingPoints)))
    return StabilityMap(
        fault=facts["fault"] and Contingency(**facts["fault"]),
        fingerprint=facts["fingerprint"],
        thresholds_s=tuple(facts["thresholds_s"]),
        check=facts["check"],
        points=points,
        classifier=LevelClassifier().restore(load_file(folder / "clusters.safetensors")),
        **arrays,
    )


def mapped_study(study: Study, fault: Contingency | None) -> Study:
    """`study` narrowed to one fault. A listed fault keeps the clearing time that the list gives it."""
    if fault is None:
        return study
    fault.check(study.grid)
    if fault.clearing_s is None:
        branch = fault.branch(study.grid)
        for listed in study.contingencies:
            same_place = (listed.fault_bus, listed.position) == (fault.fault_bus, fault.position)
            if same_place and listed.branch(study.grid) == branch:
                fault = replace(fault, clearing_s=listed.clearing_s)
    return Study(study.grid, [fault], study.settings)


def check_thresholds(thresholds_s: Thresholds | None) -> None:
    if thresholds_s and not 0 < thresholds_s[0] < thresholds_s[1] <= LONGEST_FAULT_S:
        raise InputError(
            f"The levels would change at {thresholds_s[0]:g} s and {thresholds_s[1]:g} s. "
            f"The first must lie below the second, and both between 0 and {LONGEST_FAULT_S:g} s."
        )


def choose_thresholds(study: Study, cct_s: np.ndarray, wanted_s: Thresholds | None) -> Thresholds:
    """Those wanted, or else thirds; raised so that a point whose margin is marginal or worse is low."""
    floor_s = clearing_s(study) + study.settings.marginal_s
    medium_s = round(max(wanted_s[0] if wanted_s else np.quantile(cct_s, 1 / 3, method="higher"), floor_s), 6)
    above_s = np.append(cct_s[cct_s >= medium_s], medium_s)
    high_s = wanted_s[1] if wanted_s else np.quantile(above_s, 1 / 2, method="higher")
    return float(medium_s), float(max(high_s, medium_s))


def measure(grid: Grid, points: OperatingPoints) -> np.ndarray:
    return measure_sections(grid, points, solve_power_flow(grid, points)).to_numpy(np.float32)


def build_map(
    study: Study,
    fault: Contingency | None = None,
    thresholds_s: Thresholds | None = None,
    count: int | None = None,
    seed: int = 0,
    progress: Progress = quiet,
    sections: Path | None = None,
) -> StabilityMap:
    """Simulate `count` points and map them, for one fault or else for the worst of the study's list.

    Sections that are stored in the folder `sections` are not simulated again.
    """
    check_thresholds(thresholds_s)
    mapped = mapped_study(study, fault)
    clearing_s(mapped)
    if count is not None and not POINT_LIMITS[0] <= count <= POINT_LIMITS[1]:
        raise InputError(f"A map takes {POINT_LIMITS[0]} to {POINT_LIMITS[1]:,} points, not {count:,}.")
    least = count or _quick_points(mapped)

    def labelling(done: int, total: int, message: str) -> None:
        progress(75 * done // total, 100, message)

    datasets = Datasets(mapped, sections)
    points, cct_s = clearing_samples(datasets, least, count or _USUAL_POINTS, TRAINING_SEED + seed, labelling)
    return fit_map(study, fault, points, cct_s, thresholds_s, seed, progress)


def fit_map(
    study: Study,
    fault: Contingency | None,
    points: OperatingPoints,
    cct_s: np.ndarray,
    thresholds_s: Thresholds | None = None,
    seed: int = 0,
    progress: Progress = quiet,
) -> StabilityMap:
    """Select the features and check them on points held out; then cluster all the points."""
    from tsa_engine.learning.genetic import GeneticSelector
    from tsa_engine.learning.levels import LevelClassifier

    mapped, values = mapped_study(study, fault), measure(study.grid, points)
    held, seen = np.split(
        np.random.default_rng(seed).permutation(len(points)), [int(_HELD_OUT * len(points))]
    )
    selector = GeneticSelector(random_state=seed)
    selector.fit(
        values[seen],
        cct_s[seen],
        lambda done: progress(75 + 25 * done // selector.generations, 100, "Choosing the key quantities"),
    )
    thresholds_s = choose_thresholds(mapped, cct_s[seen], thresholds_s)
    key_values, levels = selector.transform(values), np.digitize(cct_s, thresholds_s)
    classifier = LevelClassifier(selector.weights_, random_state=seed)
    check = tally(classifier.fit(key_values[seen], levels[seen]).predict(key_values[held]), levels[held])
    settable = {quantity.name for quantity in quantities(study.grid).values()}
    inputs = [column for column, f in enumerate(section_features(study.grid)) if f.name in settable]
    return StabilityMap(
        *(
            fault,
            mapped.fingerprint,
            thresholds_s,
            selector.features_,
            np.union1d(inputs, selector.features_),
        ),
        *(points, values, cct_s, classifier.fit(key_values, levels), check),
    )


def tally(estimated: np.ndarray, simulated: np.ndarray) -> dict[str, int]:
    return {
        "points": len(simulated),
        "right": int((estimated == simulated).sum()),
        "low_called_high": int(((simulated == 0) & (estimated == 2)).sum()),
    }


def extend_map(
    study: Study,
    old: StabilityMap,
    points: OperatingPoints,
    progress: Progress = quiet,
    known_cct_s: np.ndarray | None = None,
) -> tuple[StabilityMap, dict[str, Any]]:
    """A map with these points too, and what changed. Its key features, levels and old boxes stay.

    Points whose `known_cct_s` is NaN, or not given, are simulated.
    """
    mapped, values = old.study_of(study), measure(study.grid, points)
    intact = has_no_outage(study.grid, points)
    seen = {row.tobytes() for row in old.values[:, old.watched]}
    fresh = np.zeros(len(points), bool)
    for row, watched in zip(intact.nonzero()[0], values[intact][:, old.watched], strict=True):
        fresh[row] = watched.tobytes() not in seen
        seen.add(watched.tobytes())
    if len(old.cct_s) + fresh.sum() > POINT_LIMITS[1]:
        raise InputError(
            f"A map holds at most {POINT_LIMITS[1]:,} points, and these would take it past that."
        )

    cct_s = np.full(len(points), np.nan) if known_cct_s is None else known_cct_s.copy()
    missing = (fresh & np.isnan(cct_s)).nonzero()[0]
    for start in range(0, len(missing), _POINTS_A_REPORT):
        progress(start, len(missing), "Finding critical clearing times")
        rows = missing[start : start + _POINTS_A_REPORT]
        cct_s[rows] = simulated_cct_s(mapped, points[rows])
    added = fresh & np.isfinite(cct_s)
    skipped = {"outage": ~intact, "repeated": intact & ~fresh, "unsolved": fresh & ~added}
    counts = {reason: int(rows.sum()) for reason, rows in skipped.items()}
    if not added.any():
        raise InputError(
            f"Nothing was added. Of {len(points):,} points, {counts['repeated']:,} are in the map already, "
            f"{counts['outage']:,} have an outage, and {counts['unsolved']:,} cannot be simulated."
        )

    key_values, levels = values[added][:, old.key], old.level_of(cct_s[added])
    new = replace(
        old,
        points=OperatingPoints.concatenate([old.points, points[added]]),
        values=np.concatenate([old.values, values[added]]),
        cct_s=np.concatenate([old.cct_s, cct_s[added]]),
        classifier=deepcopy(old.classifier).partial_fit(key_values, levels),
    )
    inside = ~old.guard.outside(values[added][:, old.watched]) & old.classifier.covers(key_values)
    before, after = (m.classifier.predict(new.values[:, new.key]) for m in (old, new))
    return new, {
        "added": int(added.sum()),
        "skipped": counts,
        "were_outside": int((~inside).sum()),
        "check": tally(before[len(old.cct_s) :][inside], levels[inside]),
        "raised": int((after > before).sum()),
        "lowered": int((after < before).sum()),
        "before": sizes(old),
        "after": sizes(new),
    }


def sizes(stability_map: StabilityMap) -> dict[str, int]:
    clustering = stability_map.classifier.clustering_
    return {
        "samples": len(stability_map.cct_s),
        "boundary": int(stability_map.classifier.boundary_.sum()),
        "boxes": len(clustering.box_seeds_),
        "clusters": int(clustering.labels_.max()) + 1,
    }


def packaged(grid: Grid, stability_map: StabilityMap, **scores: Any) -> Trained:
    """The map as the model store takes it."""
    check, features = stability_map.check, section_features(grid)
    headline = {"map": stability_map.name, "accuracy": check["right"] / check["points"], **check}
    return Trained(
        stability_map,
        [features[column].name for column in stability_map.key],
        f"{len(stability_map.cct_s):,} points with no outage, each with its simulated CCT",
        {"headline": [headline], **scores},
    )


def _quick_points(study: Study) -> int:
    return int(np.clip(_QUICK_SEARCHES // max(len(study.faults), 1), _FEWEST_POINTS, _USUAL_POINTS))


def _points(study: Study, effort: Effort) -> int:
    return max(
        effort.of(_FULL_POINTS if effort.size == "full" else _quick_points(study)), _FEWEST_POINTS // 2
    )


def demand(study: Study, effort: Effort) -> Demand:
    """As if no section were stored."""
    points = _points(study, effort)
    return Demand(points * (3 * len(study.faults) + 10), 3 * points, fit_s=1 + points / 500)


def train(request: Request) -> Trained:
    """The default map: that of the worst contingency."""
    count = None if request.effort == Effort("quick") else _points(request.study, request.effort)
    folder = request.datasets.folder
    built = build_map(request.study, None, None, count, request.seed, request.progress, folder)
    return packaged(request.study.grid, built)
