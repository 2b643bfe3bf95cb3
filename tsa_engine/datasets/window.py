"""The `window` features: voltages, rotor angles and powers around a fault, laid out as an image.

A row is a channel and a column an instant, from 40 ms before the fault to 350 ms after its start.
"""

from __future__ import annotations

import math
import re
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import pandas as pd

from tsa_engine.batch import Batch
from tsa_engine.datasets.base import Feature, FeatureSet
from tsa_engine.datasets.cases import Cases, grid_of_cases, label_cases, random_cases
from tsa_engine.errors import InputError
from tsa_engine.formats.tables import Table, column_key
from tsa_engine.grid.network import Grid
from tsa_engine.grid.points import OperatingPoints
from tsa_engine.simulation.runs import Simulation
from tsa_engine.simulation.study import Study
from tsa_engine.simulation.trajectory import FAULT_AT_S

WINDOW_S = np.arange(-4, 36) / 100  # from the fault's start
CLEARING_S = (0.03, 0.30)  # of unseen cases, so that the window always shows the fault clear
PAPER_LOADS = np.linspace(0.8, 1.2, 6)
REGIONS = {"vm": "Bus voltages", "delta": "Rotor angles", "pe": "Unit outputs"}
_SAME_TIME_S = 1e-7
_RUNS_A_CHUNK = 256  # what stays in the processor's cache


@dataclass(frozen=True, eq=False)
class Layout:
    """Which buses and units make an image's rows. Angles are measured from the `reference` machine."""

    buses: np.ndarray
    machines: np.ndarray  # all but the reference
    reference: int
    units: np.ndarray
    rows: list[Feature]

    @property
    def region(self) -> np.ndarray:
        """Each row's key in `REGIONS`."""
        return np.repeat(list(REGIONS), [len(self.buses), len(self.machines), len(self.units)])


@lru_cache(maxsize=8)
def layout_of(grid: Grid) -> Layout:
    numbers, labels, names = grid.buses.number.tolist(), grid.unit_labels, grid.unit_names
    rotors = (~grid.units.is_wind).nonzero()[0]
    reference = grid.slack if grid.slack in rotors else int(rotors[0])
    machines, units = rotors[rotors != reference], np.arange(len(labels))
    rows = [Feature(f"vm_{n}_pu", f"Bus {n} voltage, pu", bus=bus) for bus, n in enumerate(numbers)]
    rows += [
        Feature(f"delta_{labels[u]}_deg", f"{names[u]} angle from {names[reference].lower()}, °", unit=u)
        for u in machines.tolist()
    ]
    rows += [Feature(f"pe_{labels[u]}_mw", f"{names[u]} output, MW", unit=u) for u in units.tolist()]
    return Layout(np.arange(len(numbers)), machines, reference, units, rows)


@lru_cache(maxsize=8)
def window_features(grid: Grid) -> list[Feature]:
    """The image row by row. Times are on the clock of `tsa simulate`, where the fault starts at 100 ms."""
    return [
        replace(row, name=f"{row.name}_at_{ms}ms", description=f"{row.description}, at {ms} ms")
        for row in layout_of(grid).rows
        for ms in np.rint(1000 * (FAULT_AT_S + WINDOW_S)).astype(int).tolist()
    ]


@dataclass(frozen=True, eq=False)
class Traces(Batch):
    """The channels of many runs. Times never fall, and an event's time may appear twice."""

    time_s: np.ndarray  # (run, sample)
    values: np.ndarray  # (run, sample, channel)

    def at(self, time_s: np.ndarray) -> Traces:
        """By straight lines, held level beyond the ends. At an event, the value just before it."""
        runs, samples = self.time_s.shape
        time_s = np.broadcast_to(time_s, (runs, time_s.shape[-1]))
        run = np.arange(runs)[:, None]
        # One search serves every run once their clocks are laid end to end.
        apart_s = run * (np.ptp(self.time_s) + np.ptp(time_s) + abs(time_s - self.time_s[:, :1]).max() + 1)
        found = np.searchsorted((self.time_s + apart_s).ravel(), time_s + apart_s - _SAME_TIME_S)
        after = np.clip(found - run * samples, 1, samples - 1)
        from_s, to_s = self.time_s[run, after - 1], self.time_s[run, after]
        share = np.clip((time_s - from_s) / np.maximum(to_s - from_s, _SAME_TIME_S), 0, 1)
        start, values = self.values[run, after - 1], self.values[run, after]
        values -= start
        values *= share[..., None].astype(values.dtype)
        values += start
        return Traces(time_s, values)

    def images(self, fault_at_s: np.ndarray | float = 0.0) -> np.ndarray:
        """As (run, channel, instant)."""
        return self.at(np.reshape(fault_at_s, (-1, 1)) + WINDOW_S).values.transpose(0, 2, 1)


def channels(layout: Layout, vm_pu: np.ndarray, delta_deg: np.ndarray, pe_mw: np.ndarray) -> np.ndarray:
    """From arrays with the grid's buses or units as their last axis. A stopped machine's angle reads 0."""
    apart_deg = np.nan_to_num(delta_deg[..., layout.machines] - delta_deg[..., [layout.reference]])
    return np.concatenate(
        [vm_pu[..., layout.buses], apart_deg, pe_mw[..., layout.units]], axis=-1, dtype=np.float32
    )


def record(cases: Cases, layout: Layout, until_s: float = WINDOW_S[-1]) -> Traces:
    """Simulate the cases' channels, with each fault starting at 0 s."""
    system, before_s = cases.study.system, cases.study.system.step_s / 2
    room = math.ceil(until_s / before_s) + 6
    time_s, values = [], []
    for first in range(0, len(cases.faults), _RUNS_A_CHUNK):
        faults = cases.faults[first : first + _RUNS_A_CHUNK]
        run = Simulation(system, cases.starts, faults, from_s=-before_s, samples=room)
        run.advance(until_s)
        seen = run.samples()
        time_s.append(np.maximum.accumulate(seen.time_s, axis=1))
        values.append(channels(layout, abs(seen.v_pu), np.degrees(seen.delta_rad), seen.unit_s_mva.real))
    return Traces(np.concatenate(time_s), np.concatenate(values))


def image_table(grid: Grid, images: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(images.reshape(len(images), -1), columns=[f.name for f in window_features(grid)])


def table_images(grid: Grid, frame: pd.DataFrame) -> np.ndarray:
    """The images in a `window` data set."""
    values = frame[[f.name for f in window_features(grid)]].to_numpy(np.float32)
    return values.reshape(len(frame), -1, len(WINDOW_S))


def holds_windows(table: Table) -> bool:
    """Whether it is a `window` data set, of any grid, and so no recording."""
    return any(re.search(r"(pu|deg|mw)at\d+ms$", column_key(header)) for header in table.headers)


def read_windows(grid: Grid, table: Table) -> tuple[np.ndarray, np.ndarray]:
    """A data set's images, with NaN for a cell that cannot be read, and what is wrong with each row."""
    names, headers = [f.name for f in window_features(grid)], {column_key(h): h for h in table.headers}
    if absent := [name for name in names if column_key(name) not in headers]:
        raise InputError(
            f"{table.name} lacks {len(absent):,} of the {len(names):,} window columns of {grid.name}: "
            f"{', '.join(absent[:3])}{' and others' * (len(absent) > 3)}. Check the grid."
        )
    problems = table.problems()
    values = table.numbers([headers[column_key(name)] for name in names], problems).to_numpy()
    images = values.clip(-1e9, 1e9).astype(np.float32, order="C").reshape(len(table), -1, len(WINDOW_S))
    return images, problems.messages()


def label_windows(cases: Cases, grid: Grid) -> pd.DataFrame:
    """`grid` names the channels; the cases' own grid may have grown beyond it."""
    return label_cases(cases, image_table(grid, record(cases, layout_of(grid)).images()))


def paper_cases(study: Study, loads: np.ndarray = PAPER_LOADS) -> Cases:
    """At each load level, three places on each line and 19 durations."""
    return grid_of_cases(study, loads.tolist(), (0.1, 0.5, 0.9), [n / 100 for n in range(3, 22)])


def _label_points(study: Study, points: OperatingPoints, rng: np.random.Generator) -> pd.DataFrame:
    return label_windows(random_cases(study, points, rng, CLEARING_S), study.grid)


FEATURES = FeatureSet("window", window_features, _label_points)
