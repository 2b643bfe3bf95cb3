"""What the Feature space maps: each source's cases, and what its model makes of them layer by layer."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from tsa_engine.assessment.verdicts import PENDING
from tsa_engine.datasets import snapshot, window
from tsa_engine.datasets.base import Progress
from tsa_engine.datasets.cases import Cases
from tsa_engine.datasets.channels import channels_of
from tsa_engine.datasets.mapped_faults import mapped_faults
from tsa_engine.datasets.recorded import simulated_window
from tsa_engine.datasets.section import measure_sections, section_features
from tsa_engine.errors import InputError
from tsa_engine.grid.contingencies import Contingency
from tsa_engine.grid.points import OperatingPoints
from tsa_engine.grid.powerflow import solve_power_flow
from tsa_engine.learning.image_cnn import LAYERS
from tsa_engine.simulation.study import Study
from tsa_engine.training import method
from tsa_engine.workspace.history import time_text
from tsa_engine.workspace.own_tables import OwnTables
from tsa_engine.workspace.workspace import Workspace

_SECTIONS_A_READ = 4096


@dataclass(frozen=True)
class MapSpec:
    """Everything that a set of maps depends on. It is found by this alone, so a stale one is never found."""

    source: str
    count: int  # at most
    model: str | None  # a version's id; without one, only the raw layer is mapped
    grid: str = ""
    fingerprint: str = ""
    history: int = 0  # its batch
    sections: int = 0  # that it had


@dataclass(frozen=True, eq=False)
class Gathered:
    """`cases` has `name`, `label` and `group`, and where they are known `margin_ms` and the model's
    `p_unstable` and `verdict`. `traits` has columns that people can read, named with their units.
    """

    cases: pd.DataFrame
    traits: pd.DataFrame
    raw: np.ndarray


class Source(ABC):
    TITLE: ClassVar[str]
    METHOD: ClassVar[str]

    def __init__(self, workspace: Workspace, spec: MapSpec) -> None:
        self.workspace, self.spec = workspace, spec

    @cached_property
    def study(self) -> Study:
        study = self.workspace.study(self.spec.grid)
        if study.fingerprint != self.spec.fingerprint:
            raise InputError("The grid or its settings have changed since this map was asked for.")
        return study

    @cached_property
    def model(self) -> Any:
        models = self.workspace.models
        return self.spec.model and models.load(models.version(self.spec.model), method(self.METHOD).load)

    @abstractmethod
    def describe(self, count: int) -> str:
        """What the cases are, as a phrase."""

    @abstractmethod
    def layers(self) -> dict[str, str]:
        """Titles by key, from the raw data on."""

    @abstractmethod
    def gather(self, progress: Progress) -> Gathered: ...

    @abstractmethod
    def views(self, raw: np.ndarray) -> dict[str, np.ndarray]:
        """Each layer's flat rows for these rows of `Gathered.raw`."""

    def mixes_units(self, layer: str) -> bool:
        return True

    def current(self, cases: pd.DataFrame) -> pd.DataFrame:
        """The stored cases, with whatever has been learned of them since."""
        return cases

    def _sample(self, rows: np.ndarray) -> np.ndarray:
        return np.sort(np.random.default_rng(0).permutation(rows)[: self.spec.count])


class FaultSource(Source):
    CLEARING_S: ClassVar[tuple[float, float]]

    @abstractmethod
    def raw_of(self, point: OperatingPoints, fault: Contingency) -> np.ndarray: ...

    @abstractmethod
    def _measure(self, cases: Cases) -> np.ndarray: ...

    @abstractmethod
    def _judge(self, raw: np.ndarray) -> Any: ...

    @abstractmethod
    def _traits(self, raw: np.ndarray) -> dict[str, np.ndarray]: ...

    def describe(self, count: int) -> str:
        return f"{count:,} simulated faults, none of them trained on"

    def gather(self, progress: Progress) -> Gathered:
        frames, blocks = [], []
        progress(0, self.spec.count, "Simulating faults")
        for cases, frame in mapped_faults(self.study, self.spec.count, self.CLEARING_S):
            blocks.append(self._measure(cases))
            if self.model:
                judged = self._judge(blocks[-1])
                frame = frame.assign(p_unstable=judged.p_unstable, verdict=judged.verdict)
            frames.append(frame)
            progress(sum(map(len, frames)), self.spec.count, "Simulating faults")
        rows, raw = pd.concat(frames, ignore_index=True), np.concatenate(blocks)
        labels = self.study.grid.branch_labels
        lines = {f"Faults on line {labels[b]}, %": 100.0 * (rows.branch == b) for b in rows.branch.unique()}
        traits = {"Clearing time, ms": 1000 * rows.clearing_s, **lines, **self._traits(raw)}
        return Gathered(rows, pd.DataFrame(traits), raw)


class Images(FaultSource):
    TITLE, METHOD, CLEARING_S = "CNN layers", "image-cnn", window.CLEARING_S

    def layers(self) -> dict[str, str]:
        return {key: LAYERS[key] for key in (self.model.network.layers if self.model else ["image"])}

    def views(self, raw: np.ndarray) -> dict[str, np.ndarray]:
        return self.model.network.activations(raw) if self.model else {"image": raw.reshape(len(raw), -1)}

    def mixes_units(self, layer: str) -> bool:
        return not self.model  # the network scales the image itself

    def raw_of(self, point: OperatingPoints, fault: Contingency) -> np.ndarray:
        seen = simulated_window(self.study, fault, point)
        if seen.image is None:
            raise InputError(seen.problem)
        return seen.image[None]

    def _measure(self, cases: Cases) -> np.ndarray:
        return window.record(cases, window.layout_of(self.study.grid)).images()

    def _judge(self, raw: np.ndarray) -> Any:
        return self.model.judge(raw)

    def _traits(self, raw: np.ndarray) -> dict[str, np.ndarray]:
        instants = {0: "before the fault", -1: f"after {1000 * window.WINDOW_S[-1]:.0f} ms"}
        return {
            f"{row.description}, {when}": raw[:, channel, instant]
            for channel, row in enumerate(window.layout_of(self.study.grid).rows)
            for instant, when in instants.items()
        }


class Snapshots(FaultSource):
    TITLE, METHOD, CLEARING_S = "CatBoost features", "two-stage", snapshot.CLEARING_S

    def layers(self) -> dict[str, str]:
        return {"channels": "Measured channels"} | ({"inputs": "CatBoost's inputs"} if self.model else {})

    def views(self, raw: np.ndarray) -> dict[str, np.ndarray]:
        return {"channels": self._channels(raw)} | (
            {"inputs": raw[:, self.model.columns]} if self.model else {}
        )

    def raw_of(self, point: OperatingPoints, fault: Contingency) -> np.ndarray:
        raw = snapshot.measure_fault(self.study, fault, point).to_numpy()
        if np.isnan(raw[0, 0]):
            raise InputError("The simulation broke down before the fault had cleared.")
        return raw

    def _channels(self, raw: np.ndarray) -> np.ndarray:
        return raw[:, : len(channels_of(self.study.grid).names)]

    def _measure(self, cases: Cases) -> np.ndarray:
        return snapshot.measure(cases).to_numpy()

    def _judge(self, raw: np.ndarray) -> Any:
        return self.model.judge(self.study.grid, np.ascontiguousarray(self._channels(raw).T, np.float32))

    def _traits(self, raw: np.ndarray) -> dict[str, np.ndarray]:
        return dict(
            zip((f.description for f in snapshot.snapshot_features(self.study.grid)), raw.T, strict=True)
        )


class Sections(Source):
    TITLE, METHOD = "History", "section-encoder"

    def describe(self, count: int) -> str:
        name = self.workspace.batches.get(self.study.grid, self.spec.history).name
        return f"{count:,} of the {self.spec.sections:,} sections in {name}"

    def layers(self) -> dict[str, str]:
        return {"sections": "Raw sections"} | ({"embedding": "SSAE embedding"} if self.model else {})

    def views(self, raw: np.ndarray) -> dict[str, np.ndarray]:
        grid = self.study.grid
        sections = pd.DataFrame(raw, columns=[feature.name for feature in section_features(grid)])
        return {"sections": raw} | ({"embedding": self.model.encode(grid, sections)} if self.model else {})

    def mixes_units(self, layer: str) -> bool:
        return layer == "sections"

    def raw_of(self, point: OperatingPoints) -> np.ndarray:
        solved, raw = self._measure(point)
        if not solved.all():
            raise InputError("Its power flow has no solution.")
        return raw

    def gather(self, progress: Progress) -> Gathered:
        grid, size = self.study.grid, self.spec.sections
        batch, rows = self.workspace.batches.get(grid, self.spec.history), self._sample(np.arange(size))
        parts = []
        for start in np.unique(rows - rows % _SECTIONS_A_READ).tolist():
            progress(start, size, "Reading sections")
            stop = min(start + _SECTIONS_A_READ, size)
            wanted = rows[(start <= rows) & (rows < stop)]
            solved, raw = self._measure(batch.points(start, stop)[wanted - start])
            parts.append((wanted[solved], raw))
        rows, raw = map(np.concatenate, zip(*parts, strict=True))
        times = batch.labels()["time"].to_numpy()[rows]
        cases = {"name": list(map(time_text, times)), "row": rows, "group": times.astype("M8[D]").astype(int)}
        traits = pd.DataFrame(raw, columns=[feature.description for feature in section_features(grid)])
        return Gathered(self.current(pd.DataFrame(cases)), traits, raw)

    def current(self, cases: pd.DataFrame) -> pd.DataFrame:
        """Verdicts go on arriving after the map is drawn. Only the simulator's are labels."""
        results = self.workspace.results(self.study, self.spec.history).iloc[cases.row]
        simulated = (results.decided_by == "simulation").to_numpy()
        return cases.assign(
            label=np.where(simulated, results.verdict, PENDING),
            margin_ms=np.where(simulated, 1000 * results.margin_s, np.nan),
        )

    def _measure(self, points: OperatingPoints) -> tuple[np.ndarray, np.ndarray]:
        flow = solve_power_flow(self.study.grid, points)
        return flow.solved, measure_sections(
            self.study.grid, points[flow.solved], flow[flow.solved]
        ).to_numpy()


class OwnTable(Source):
    TITLE = "Own table"

    @cached_property
    def model(self) -> Any:
        return OwnTables(self.workspace).model(self.spec.model or "")

    @cached_property
    def card(self) -> dict[str, Any]:
        """The table's `id` and `name`."""
        return self.workspace.models.version(self.spec.model or "").scores["table"]

    def describe(self, count: int) -> str:
        return f"{count:,} rows of {self.card['name']}; the model learned from all but those held out"

    def layers(self) -> dict[str, str]:
        return {"columns": "The model's columns"}

    def views(self, raw: np.ndarray) -> dict[str, np.ndarray]:
        return {"columns": raw}

    def raw_of(self, row: int) -> np.ndarray:
        """`row` is the row's number in its file."""
        table = OwnTables(self.workspace).table(self.card["id"])
        if row not in table.rows:
            raise InputError(f"The rows of {table.name} run from {table.rows[0]:,} to {table.rows[-1]:,}.")
        (inputs, problems), position = self.model.read(table), (table.rows == row).argmax()
        if problems[position]:
            raise InputError(problems[position])
        return inputs.iloc[[position]].to_numpy()

    def gather(self, progress: Progress) -> Gathered:
        progress(0, 1, "Reading the table")
        table = OwnTables(self.workspace).table(self.card["id"])
        inputs, problems = self.model.read(table)
        rows = self._sample((problems == "").nonzero()[0])
        inputs = inputs.iloc[rows].reset_index(drop=True)
        held_out = np.isin(rows, self.model.held_out)
        cases = self.model.judge(inputs, problems[rows])[["p_unstable", "verdict"]].assign(
            name=[
                f"Row {n}{', held out' * bool(h)}" for n, h in zip(table.rows[rows], held_out, strict=True)
            ],
            label=self.model.outcomes(table).replace("", PENDING).to_numpy()[rows],
            row=table.rows[rows],
            group=rows,
        )
        return Gathered(cases, inputs, inputs.to_numpy())


SOURCES: dict[str, type[Source]] = {
    "cnn": Images,
    "catboost": Snapshots,
    "history": Sections,
    "table": OwnTable,
}
