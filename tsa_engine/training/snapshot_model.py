"""A two-stage model joined to a grid's snapshot channels: from measurements, some blank, to verdicts."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd

from tsa_engine.compiled import parallel_map
from tsa_engine.datasets.channels import channels_of
from tsa_engine.datasets.energy import energy_of
from tsa_engine.datasets.snapshot import snapshot_features
from tsa_engine.grid.admittance import largest_island
from tsa_engine.grid.network import Grid
from tsa_engine.learning.guard import RangeGuard
from tsa_engine.learning.imputation import GaussianImputer
from tsa_engine.learning.scoring import Thresholds

if TYPE_CHECKING:
    from tsa_engine.learning.two_stage import TwoStageCatBoost

_CASES_AT_ONCE = 4096

DOUBTS = {
    "range": "A measurement lies far outside the training data, or too many are blank.",
    "islanding": "The grid has split, and the model knows only faults that leave it whole.",
    "topology": "The model knows only grids with one to three lines open after the fault.",
    "disagreement": "The rotor angles or speeds do not agree with the other measurements.",
    "probability": "The probability lies between the calibrated thresholds.",
}


@dataclass(frozen=True, eq=False)
class Judgement:
    """One entry a case."""

    verdict: np.ndarray
    p_unstable: np.ndarray
    stage: np.ndarray  # 1 or 2
    p_stage_one: np.ndarray
    doubt: np.ndarray  # a key of `DOUBTS`, or "" for a sure verdict


def features_from(grid: Grid, imputer: GaussianImputer, values: np.ndarray) -> np.ndarray:
    """All `snapshot_features` as (feature, case), from channels, whose blanks are filled first."""
    if np.isnan(values).any():
        channels = channels_of(grid)
        values = imputer.transform(channels.infer_switches(values).T).T
        values[channels.switches] = values[channels.switches].round()
    with np.errstate(all="ignore"):  # absurd measurements are the guard's to answer
        return np.concatenate([values, energy_of(grid).derive(values)])


def disagreement(grid: Grid, imputer: GaussianImputer, features: np.ndarray) -> np.ndarray:
    """Large where a rotor channel is in range but wrong: frozen, say, or in another unit."""
    channels = channels_of(grid)
    return abs(imputer.disagreement(features[: len(channels.names)].T, channels.rotors)).max(axis=1)


@dataclass(frozen=True, eq=False)
class SnapshotModel:
    estimator: TwoStageCatBoost
    columns: np.ndarray  # the estimator's inputs, as positions in `snapshot_features`
    imputer: GaussianImputer
    guard: RangeGuard  # of every channel, an input of the estimator or not
    most_disagreement: float  # with which a case is still called stable
    thresholds: Thresholds
    thresholds_with_blanks: Thresholds

    def names(self, grid: Grid) -> list[str]:
        return [snapshot_features(grid)[column].name for column in self.columns]

    def inputs(self, grid: Grid, frame: pd.DataFrame) -> pd.DataFrame:
        """What the estimator is given for these snapshots, by feature name."""
        table = features_from(grid, self.imputer, channel_values(grid, frame))
        return pd.DataFrame(table[self.columns].T, frame.index, self.names(grid))

    def judge(self, grid: Grid, snapshots: pd.DataFrame | np.ndarray) -> Judgement:
        """For a table with the grid's channels among its columns, or for channels as (channel, case)."""
        values = channel_values(grid, snapshots) if isinstance(snapshots, pd.DataFrame) else snapshots
        parts = parallel_map(
            lambda start: self._judge(grid, values[:, start : start + _CASES_AT_ONCE]),
            range(0, values.shape[1], _CASES_AT_ONCE),
        )
        return Judgement(*map(np.concatenate, zip(*parts, strict=True)))

    def _judge(self, grid: Grid, values: np.ndarray) -> tuple[np.ndarray, ...]:
        table = features_from(grid, self.imputer, values)
        decisions = self.estimator.decide(table[self.columns].T)
        p_unstable, blank = decisions.p_unstable, np.isnan(values).any(axis=0)
        verdict = self.thresholds.verdicts(p_unstable)
        if blank.any():
            verdict[blank] = self.thresholds_with_blanks.verdicts(p_unstable[blank])
        read = channels_of(grid).split(table)
        cut_off = ~largest_island(grid, read["branch_on"].T > 0.5)
        split = (cut_off[:, grid.units.bus] & (read["unit_on"].T > 0.5)).any(axis=1)
        split |= cut_off[:, grid.loads.bus].any(axis=1)
        doubt = np.where(verdict == "uncertain", "probability", "").astype("U12")
        odd = disagreement(grid, self.imputer, table) > self.most_disagreement
        doubt[odd & (verdict == "stable")] = "disagreement"
        closed = values[channels_of(grid).rows["branch_on"]][grid.branches.in_service].round()
        lines_out = (1 - closed).sum(axis=0)  # NaN if unknown
        doubt[(lines_out < 1) | (lines_out > 3)] = "topology"
        doubt[self.guard.outside(values.T)] = "range"
        doubt[split] = "islanding"
        verdict[doubt != ""] = "uncertain"
        return verdict, p_unstable, decisions.stage + 1, decisions.p_stage_one, doubt

    def save(self, folder: Path) -> None:
        from safetensors.numpy import save_file

        self.estimator.save(folder)
        save_file(vars(self.imputer), folder / "imputer.safetensors")
        stored = {
            "columns": self.columns.tolist(),
            "guard": self.guard.to_json(),
            "most_disagreement": self.most_disagreement,
            "thresholds": [asdict(self.thresholds), asdict(self.thresholds_with_blanks)],
        }
        (folder / "snapshot.json").write_text(json.dumps(stored), "utf-8")

    @classmethod
    def load(cls, folder: Path) -> Self:
        from safetensors.numpy import load_file

        from tsa_engine.learning.two_stage import TwoStageCatBoost

        stored = json.loads((folder / "snapshot.json").read_text("utf-8"))
        return cls(
            TwoStageCatBoost.load(folder),
            np.array(stored["columns"]),
            GaussianImputer(**load_file(folder / "imputer.safetensors")),
            RangeGuard.from_json(stored["guard"]),
            stored["most_disagreement"],
            *(Thresholds(**thresholds) for thresholds in stored["thresholds"]),
        )


def channel_values(grid: Grid, frame: pd.DataFrame) -> np.ndarray:
    """A table's channels as (channel, case). Its derived columns are not read."""
    return frame[channels_of(grid).names].to_numpy(np.float32).T
