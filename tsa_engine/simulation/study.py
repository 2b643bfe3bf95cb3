"""What a verdict depends on: a grid, its contingency list and the settings."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Collection, Sequence
from dataclasses import astuple, dataclass
from functools import cached_property
from itertools import compress

import numpy as np

from tsa_engine.errors import InputError
from tsa_engine.formats.grid_json import grid_to_json
from tsa_engine.grid.contingencies import Contingency, check_clearing_time, default_contingencies
from tsa_engine.grid.network import Grid
from tsa_engine.grid.points import OperatingPoints
from tsa_engine.grid.powerflow import solve_power_flow
from tsa_engine.simulation.faults import Faults
from tsa_engine.simulation.system import DynamicSystem, Starts, system_of

# Raise this with any change to the physics or the rules that can alter a verdict: stored ones then go stale.
RULES_VERSION = 1


@dataclass(frozen=True)
class Settings:
    clearing_s: float = 0.08  # the protection's time, for contingencies that give none
    marginal_s: float = 0.02  # a margin under this is `marginal`
    horizon_s: float = 5.0  # synchronism must hold this long from the fault's inception

    def __post_init__(self) -> None:
        check_clearing_time(self.clearing_s)
        if not 0 <= self.marginal_s <= 0.5:
            raise InputError(f"The marginal band is {self.marginal_s:g} s; it must lie between 0 and 0.5 s.")
        if not 2 <= self.horizon_s <= 10:
            raise InputError(f"The horizon is {self.horizon_s:g} s; it must lie between 2 and 10 s.")


def physics_part(fingerprint: str) -> str:
    """The part of a study's fingerprint that differs whenever the outcome of a given fault could."""
    return fingerprint.partition("_")[0]


class Study:
    """Checks its parts against each other, and raises `InputError` if they do not fit."""

    def __init__(
        self, grid: Grid, contingencies: Sequence[Contingency] | None = None, settings: Settings | None = None
    ) -> None:
        self.grid = grid
        self.contingencies = default_contingencies(grid) if contingencies is None else tuple(contingencies)
        self.settings = settings or Settings()
        self.faults = Faults.of(grid, self.contingencies, self.settings.clearing_s)
        self.system: DynamicSystem = system_of(grid)

    @cached_property
    def fingerprint(self) -> str:
        """Differs whenever a verdict could. It begins with its `physics_part`."""
        physics = [RULES_VERSION, grid_to_json(self.grid), float(self.settings.horizon_s)]
        faults = [column.tolist() for column in astuple(self.faults)]
        parts = physics, [faults, list(map(float, astuple(self.settings)))]
        return "_".join(hashlib.sha256(json.dumps(part).encode()).hexdigest()[:14] for part in parts)

    def with_list(self, contingencies: Sequence[Contingency] | None) -> Study:
        """None gives the default list."""
        return Study(self.grid, contingencies, self.settings)

    def narrowed(self, areas: Collection[int] = (), min_kv: float | None = None) -> Study:
        """With only the faults at buses in these areas (none: in any), and at this voltage or above."""
        buses, at = self.grid.buses, self.faults.bus
        if unknown := sorted(set(areas) - set(buses.area.tolist())):
            known = ", ".join(map(str, np.unique(buses.area)))
            raise InputError(f"{self.grid.name} has no area {unknown[0]}. Its areas are {known}.")
        keep = np.isin(buses.area[at], list(areas)) if areas else np.ones(len(at), bool)
        if min_kv is not None:  # a bus of unknown voltage stays, since it may be a high one
            keep &= (buses.base_kv[at] >= min_kv) | (buses.base_kv[at] == 0)
        if not keep.any():
            levels = ", ".join(f"{kv:g}" for kv in np.unique(buses.base_kv[at]))
            raise InputError(f"No contingency of the list is left. Its faults are at buses of {levels} kV.")
        return self.with_list(list(compress(self.contingencies, keep)))

    def start(self, point: OperatingPoints | None = None) -> Starts:
        """One point (by default the base case) ready to simulate, or `InputError` saying why it cannot be."""
        point = OperatingPoints.base(self.grid) if point is None else point
        if len(point) != 1:
            raise InputError(f"Give one operating point, not {len(point)}.")
        flow = solve_power_flow(self.grid, point)
        if not flow.solved[0]:
            raise InputError(flow.message[0])
        starts = self.system.start(point, flow)
        if starts.beyond_limit.any():
            raise InputError(self.limit_message(starts.beyond_limit[0].argmax()))
        return starts

    def limit_message(self, unit: int) -> str:
        return f"{self.grid.unit_names[unit]} would start with a controller beyond its limit."
