"""What a stability map says of operating points: their level, and the way to another."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from tsa_engine.datasets.base import Feature
from tsa_engine.datasets.clearing import has_no_outage
from tsa_engine.datasets.section import measure_sections, section_features
from tsa_engine.formats.scenarios import Scenarios
from tsa_engine.grid.contingencies import Contingency
from tsa_engine.grid.network import Grid
from tsa_engine.grid.points import OperatingPoints
from tsa_engine.grid.powerflow import solve_power_flow
from tsa_engine.simulation.cct import CctSearch
from tsa_engine.simulation.faults import Faults
from tsa_engine.simulation.study import Study
from tsa_engine.training.stability_map import LEVELS, StabilityMap

UNMAPPED = -1
_CHUNK_ROWS = 4096
_SCAN_STEPS = 400


def estimate_levels(study: Study, stability_map: StabilityMap, points: OperatingPoints) -> pd.DataFrame:
    """One row a point. Only one whose `status` is `mapped` has a level; `message` says why another has none.

    `agreement` is the share of the nearest boundary samples that are of that level.
    """
    stability_map.study_of(study)
    starts = range(0, max(len(points), 1), _CHUNK_ROWS)
    parts = [_estimate(study.grid, stability_map, points[start : start + _CHUNK_ROWS]) for start in starts]
    return pd.concat(parts, ignore_index=True)


def level_scenarios(study: Study, stability_map: StabilityMap, scenarios: Scenarios) -> pd.DataFrame:
    """`estimate_levels` for a scenario table, after each row's name and time."""
    table, bad = estimate_levels(study, stability_map, scenarios.points), scenarios.problems != ""
    table.loc[bad, ["level", "decided_by", "status"]] = "", "", "invalid"
    table.loc[bad, ["level_min_s", "level_max_s", "agreement"]] = np.nan
    table.loc[bad, "message"] = scenarios.problems[bad]
    return pd.concat([scenarios.labels.filter(["scenario", "time"]), table], axis=1)


def _estimate(grid: Grid, stability_map: StabilityMap, points: OperatingPoints) -> pd.DataFrame:
    flow = solve_power_flow(grid, points)
    values = np.nan_to_num(measure_sections(grid, points, flow).to_numpy(np.float32))
    classifier, key_values = stability_map.classifier, values[:, stability_map.key]
    out_of_range = stability_map.guard.cells_outside(values[:, stability_map.watched])
    intact = has_no_outage(grid, points)
    mapped = flow.solved & intact & ~out_of_range.any(axis=1) & classifier.covers(key_values)

    message, features = flow.message.copy(), section_features(grid)
    low, high = stability_map.values.min(axis=0), stability_map.values.max(axis=0)
    for row in (flow.solved & ~mapped).nonzero()[0]:
        if not intact[row]:
            message[row] = f"The map has no outages, and this point has {_outages(grid, points[row])}."
        elif out_of_range[row].any():
            column = stability_map.watched[out_of_range[row].argmax()]
            feature = features[column]
            message[row] = (
                f"{name_of(feature)} is {amount(feature, values[row, column])}; the map covers "
                f"{amount(feature, low[column])} to {amount(feature, high[column])}."
            )
        else:
            message[row] = "No sample of the map has key quantities like this point's."

    level = classifier.predict(key_values)
    range_s = np.where(mapped[:, None], stability_map.ranges_s[level], np.nan)
    agreement = (classifier.votes(key_values) == level[:, None]).mean(axis=1)
    return pd.DataFrame(
        {
            "level": np.where(mapped, np.array(LEVELS)[level], ""),
            "level_min_s": range_s[:, 0],
            "level_max_s": range_s[:, 1],
            "status": np.select([mapped, flow.solved], ["mapped", "outside"], "no_solution"),
            "decided_by": np.where(mapped, "model", ""),
            "agreement": np.where(mapped, agreement, np.nan),
            "message": message,
        }
    )


def _outages(grid: Grid, point: OperatingPoints) -> str:
    kinds = np.where(grid.branches.is_line, "line", "transformer")
    names = np.array([*map(" ".join, zip(kinds, grid.branch_labels, strict=True)), *grid.unit_names])
    on = np.concatenate([point.branch_on[0], point.unit_on[0]])
    usually = np.concatenate([grid.branches.in_service, grid.units.in_service])
    changes = ((names[usually & ~on], "out"), (names[on & ~usually], "switched in"))
    return ", and ".join(f"{' and '.join(changed)} {state}" for changed, state in changes if len(changed))


def name_of(feature: Feature) -> str:
    """Its description without the unit, but still telling reactive power from active."""
    name, _, unit = feature.description.rpartition(", ")
    return f"{name} (reactive)" if unit == "Mvar" and "reactive" not in name else name


def decimals_of(feature: Feature) -> int:
    return {"pu": 3, "deg": 1}.get(feature.name.rpartition("_")[2], 0)


def amount(feature: Feature, value: float, signed: bool = False) -> str:
    """A value with its unit: `830 MW`, `+0.012 pu`."""
    unit = feature.description.rpartition(", ")[2]
    number = f"{value:{'+' if signed else ''}z,.{decimals_of(feature)}f}".replace("-", "−")
    return number + ("" if unit == "°" else " ") + unit


def levels_along(
    stability_map: StabilityMap, anchor: np.ndarray, columns: Sequence[int], places: np.ndarray
) -> np.ndarray:
    """The level where `columns` take each row of `places`, or `UNMAPPED`.

    The key features start at the values of `anchor`, and follow `columns` as they do among the samples,
    to first order. Held still, they would soon describe flows that no dispatch gives.
    """
    moved, key = (stability_map.values[:, part].astype(float) for part in (columns, stability_map.key))
    slopes = np.linalg.lstsq(moved - moved.mean(axis=0), key - key.mean(axis=0))[0]
    key_values = anchor[stability_map.key] + (places - anchor[list(columns)]) @ slopes
    classifier = stability_map.classifier
    return np.where(classifier.covers(key_values), classifier.predict(key_values), UNMAPPED)


@dataclass(frozen=True)
class Headroom:
    """The least change of one key feature that takes the estimate up, and down; NaN if there is none."""

    column: int
    to_higher: float
    to_lower: float


def headroom(stability_map: StabilityMap, values: np.ndarray) -> list[Headroom]:
    """For a mapped point with these `values`."""
    level = stability_map.classifier.predict(values[None, stability_map.key])[0]
    found = []
    for column in stability_map.key.tolist():
        samples = stability_map.values[:, column]
        places = np.linspace(samples.min(), samples.max(), _SCAN_STEPS)
        places = places[np.argsort(abs(places - values[column]))]
        levels = levels_along(stability_map, values, [column], places[:, None])
        higher, lower = (
            float(places[hit.argmax()] - values[column]) if hit.any() else np.nan
            for hit in (levels > level, (levels < level) & (levels != UNMAPPED))
        )
        found.append(Headroom(column, higher, lower))
    return found


def nearest_higher(stability_map: StabilityMap, values: np.ndarray, level: int) -> int | None:
    """Of the samples simulated to be above `level`, the nearest in the key features.

    One that the map itself places higher is preferred, so that opening it shows a higher level.
    """
    classifier, key_values = stability_map.classifier, stability_map.values[:, stability_map.key]
    higher = (classifier.levels_ > level).nonzero()[0]
    if not len(higher):
        return None
    gaps = np.linalg.norm(classifier.place(key_values[higher] - values[stability_map.key]), axis=1)
    return int(higher[np.lexsort([gaps, classifier.predict(key_values[higher]) <= level])[0]])


def bus_cct_s(study: Study, point: OperatingPoints, with_list: bool) -> np.ndarray:
    """The simulated CCT of a fault at each bus that opens no line; NaN where a run fails.

    `with_list` makes it the least of that and of the listed contingencies at the bus.
    """
    faults = Faults.of(study.grid, [Contingency(bus) for bus in study.grid.buses.number.tolist()], 0.0)
    if with_list:
        faults = Faults.concatenate([faults, study.faults[np.isnan(study.faults.position)]])
    search = CctSearch(study.system, study.start(point), faults, study.settings.horizon_s)
    search.find(np.arange(len(faults)))
    cct_s = np.full(len(study.grid.buses.number), np.inf)
    np.minimum.at(cct_s, faults.bus, search.cct_s)
    return cct_s
