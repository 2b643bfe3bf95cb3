"""The workspace as pages and commands use it."""

from __future__ import annotations

import json
import os
import re
import threading
from dataclasses import dataclass, fields
from functools import partial
from pathlib import Path
from typing import ClassVar

import numpy as np
import pandas as pd
import platformdirs

from tsa_engine.assessment.verdicts import PENDING, assess_in_parts, unassessed
from tsa_engine.errors import InputError
from tsa_engine.formats.scenarios import read_scenarios, scenario_frame
from tsa_engine.grid.network import Grid
from tsa_engine.grid.points import OperatingPoints
from tsa_engine.simulation.sampling import sample_points
from tsa_engine.simulation.study import Study
from tsa_engine.workspace.batches import Batches, StoredBatch, digest_of, layout_of
from tsa_engine.workspace.database import Database
from tsa_engine.workspace.estimates import screening_model, store_estimates
from tsa_engine.workspace.grids import Grids
from tsa_engine.workspace.jobs import Job, Jobs, Priority, Progress, task
from tsa_engine.workspace.models import Models
from tsa_engine.workspace.verdicts import Verdicts, unconfirmed

BASE_POINT = "base"
DRAFT_PREFIX = "edit-"
MAX_GENERATED = 100_000
KEPT_DRAFTS = 10_000
_CHUNK_ROWS = 64
_GATHERED_ROWS = 4096  # read in one pass, once the estimates have scattered the order


@dataclass(frozen=True)
class StoredPoint:
    id: str  # "base", "<batch>-<row, from 1>", or "edit-<hash>" for one edited by hand
    name: str
    points: OperatingPoints  # of length 1
    problem: str = ""  # why the row is invalid; `points` then means nothing
    batch_id: int | None = None
    row: int = 0  # in that batch


def point_id(batch_id: int, row: int) -> str:
    return f"{batch_id}-{row + 1}"


class Workspace:
    """One folder. Get it with `Workspace.open()`; it is safe to share between threads."""

    _opened: ClassVar[dict[Path, Workspace]] = {}
    _opening = threading.Lock()

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.database = Database(folder)
        self.verdict_store = Verdicts(self.database)
        self.batches = Batches(self.database)
        self.grids = Grids(self.database)
        (folder / "feeds").mkdir(exist_ok=True)
        self.jobs = Jobs(self.database)
        self.models = Models(self.database)

    @classmethod
    def open(cls, folder: str | Path | None = None) -> Workspace:
        """The workspace in `folder`, else in TSA_WORKSPACE, else in the user's data folder."""
        chosen = folder or os.environ.get("TSA_WORKSPACE") or platformdirs.user_data_dir("swingwatch", False)
        path = Path(chosen).expanduser().resolve()
        with cls._opening:
            if path not in cls._opened:
                cls._opened[path] = cls(path)
            return cls._opened[path]

    def grid_titles(self) -> dict[str, str]:
        """The built-in and the imported grids, by name."""
        return self.grids.titles()

    def study(self, grid_name: str) -> Study:
        """The study in force for a grid: the one under which its batches are assessed."""
        return self.grids.study(grid_name)

    def resume_jobs(self) -> None:
        """Carry on with whatever was running when the last server stopped."""
        self.jobs.resume_unfinished()

    # Operating points

    def upload(
        self, grid: Grid, content: bytes, name: str, start: OperatingPoints | None = None
    ) -> StoredBatch:
        """Store a scenario table. A file that repeats an earlier one's points raises DuplicateBatchError.

        What it leaves out is as in the point `start`, by default the base case.
        """
        digest = _source_digest(grid, content, start)
        self.batches.refuse_duplicate(grid, digest)
        scenarios = read_scenarios(grid, content, name, start)
        given = scenarios.given
        if start is not None:  # its own columns would not read back to these points
            given = scenario_frame(grid, scenarios.points)[scenarios.problems == ""].reindex(given.index)
        report = {part: list(getattr(scenarios.columns, part)) for part in ("used", "defaulted", "ignored")}
        return self.batches.add(
            grid,
            scenarios.points,
            kind="uploaded",
            name=name,
            digest=digest,
            labels=scenarios.labels,
            problems=scenarios.problems,
            columns=report,
            given=given,
            original=content,
        )

    def generate(self, grid: Grid, count: int, seed: int) -> StoredBatch:
        """Store sampled points, the same as `tsa sample` gives."""
        if not (isinstance(count, int) and 1 <= count <= MAX_GENERATED):
            raise InputError(f"The number of points must be a whole number from 1 to {MAX_GENERATED:,}.")
        if not (isinstance(seed, int) and seed >= 0):
            raise InputError("The seed must be a whole number, 0 or more.")
        digest = _source_digest(grid, f"{count} points from seed {seed}".encode())
        self.batches.refuse_duplicate(grid, digest)
        return self.batches.add(
            grid,
            sample_points(grid, count, seed),
            kind="generated",
            name=f"Sample of {count:,}, seed {seed}",
            digest=digest,
            labels=pd.DataFrame({"scenario": [f"Sample {row + 1}" for row in range(count)]}),
        )

    def draft(self, grid: Grid, point: OperatingPoints, name: str) -> StoredPoint:
        """Give a hand-edited point an id without listing it among the batches."""
        text = _point_json(point)
        draft_id = DRAFT_PREFIX + digest_of(f"{layout_of(grid)}{name}{text}".encode())[:12]
        with self.database.transaction() as connection:
            connection.execute(
                "REPLACE INTO drafts VALUES (?, ?, ?, ?)", (draft_id, layout_of(grid), name, text)
            )
            connection.execute(
                "DELETE FROM drafts "
                "WHERE rowid IN (SELECT rowid FROM drafts ORDER BY rowid DESC LIMIT -1 OFFSET ?)",
                [KEPT_DRAFTS],
            )
        return StoredPoint(draft_id, name, point)

    def keep(self, grid: Grid, point: OperatingPoints, name: str) -> StoredBatch:
        """List a hand-edited point as a batch of one."""
        digest = digest_of(_point_json(point).encode())
        labels = pd.DataFrame({"scenario": [name]})
        return self.batches.add(grid, point, kind="edited", name=name, digest=digest, labels=labels)

    def point(self, grid: Grid, point_id: str) -> StoredPoint:
        if point_id == BASE_POINT:
            return StoredPoint(BASE_POINT, "Base case", OperatingPoints.base(grid))
        if match := re.fullmatch(r"([0-9]{1,15})-([0-9]{1,15})", point_id):
            batch, row = self.batches.get(grid, int(match[1])), int(match[2]) - 1
            if 0 <= row < batch.size:
                name, problem = batch.describe(row)
                return StoredPoint(point_id, name, batch.points(row, row + 1), problem, batch.id, row)
        for name, text in self.database.query(
            "SELECT name, point FROM drafts WHERE id = ? AND layout = ?", point_id, layout_of(grid)
        ):
            arrays = {part: np.array(values) for part, values in json.loads(text).items()}
            return StoredPoint(point_id, name, OperatingPoints(**arrays))
        raise InputError(f"{grid.name} has no operating point “{point_id}” in this workspace.")

    def delete(self, batch: StoredBatch) -> None:
        """Remove a batch with its file and its verdicts."""
        self.cancel(batch)
        self.batches.delete(batch)

    # Verdicts

    def assess(self, batch: StoredBatch) -> Job:
        """Start, or resume, the job that gives a verdict to each row without a current one."""
        return self.jobs.submit(assess_batch, grid_name=batch.grid, batch_id=batch.id)

    def cancel(self, batch: StoredBatch) -> None:
        if job := self.assessment(batch):
            self.jobs.cancel(job.id)

    def assessment(self, batch: StoredBatch) -> Job | None:
        return self.jobs.find(assess_batch, grid_name=batch.grid, batch_id=batch.id)

    def results(self, study: Study, batch_id: int, estimates: bool = False) -> pd.DataFrame:
        """Every row of a batch, indexed by row. One with no verdict under `study` reads `pending`.

        With `estimates`, such a row shows the model's estimate instead, and its `decided_by` is `model`.
        If the batch was assessed under a study that is no longer in force, this has it assessed again.
        """
        batch = self.batches.get(study.grid, batch_id)
        job = self.assessment(batch)  # before the table, which is then complete if the job is done
        table = self.verdict_store.table(batch, study.fingerprint, estimates)
        in_force = study.fingerprint == self.study(batch.grid).fingerprint
        if in_force and job and job.state == "done" and unconfirmed(table).any():
            self.assess(batch)
        return table

    def verdicts(self, study: Study, batch_id: int) -> pd.DataFrame:
        """The rows of `results` with a verdict or an estimate, their `point_id`, and `time` even if empty."""
        table = self.results(study, batch_id, estimates=True)
        table = table[table["verdict"] != PENDING]
        return table.assign(
            time=table.get("time", pd.NaT), point_id=[point_id(batch_id, row) for row in table.index]
        )

    def export(self, study: Study, batch_id: int) -> pd.DataFrame:
        """`results`, estimates included, with each row's quantities, so that it is a scenario table too."""
        batch = self.batches.get(study.grid, batch_id)
        uploaded = batch.kind == "uploaded"
        given = batch.given() if uploaded else scenario_frame(study.grid, batch.points(0, batch.size))
        return pd.concat([self.results(study, batch_id, estimates=True), given], axis=1)


@task(Priority.UPLOAD)
def assess_batch(folder: Path, progress: Progress, grid_name: str, batch_id: int) -> None:
    workspace = Workspace.open(folder)
    study = workspace.study(grid_name)
    batch = workspace.batches.get(study.grid, batch_id)
    store = workspace.verdict_store

    # Invalid rows cost nothing, so they are all named at once.
    problems = batch.problems()
    invalid = np.flatnonzero(problems != "")
    if len(invalid):
        store.add(batch.id, study.fingerprint, invalid, unassessed("invalid", problems[invalid]))

    missing = store.missing(batch, study.fingerprint)
    done = batch.size - len(missing)
    progress(done, batch.size, "Starting the simulator")
    estimated = False
    while len(missing):
        # Asked before every chunk, since the model may be in training. One chunk is simulated as quickly.
        if (
            not estimated
            and len(missing) > _CHUNK_ROWS
            and (screen := screening_model(workspace.models, study))
        ):
            urgency = store_estimates(study, screen, batch, partial(progress, done, batch.size))
            missing, estimated = missing[np.argsort(-urgency[missing], kind="stable")], True
        gathered, missing = np.split(missing, [_GATHERED_ROWS if estimated else _CHUNK_ROWS])
        points = batch.take(gathered)
        for verdicts in assess_in_parts(study, np.arange(len(gathered)), points.__getitem__):
            store.add(batch.id, study.fingerprint, gathered[verdicts.index], verdicts)
            done += len(verdicts)
            progress(done, batch.size, "Simulating, most doubtful first" if estimated else "Simulating")


def _source_digest(grid: Grid, source: bytes, start: OperatingPoints | None = None) -> str:
    """The same source gives other points once the grid is imported again with another base case."""
    filled_from = [OperatingPoints.base(grid), *([] if start is None else [start])]
    limits = [grid.units.p_min_mw.tolist(), grid.units.p_max_mw.tolist()]
    return digest_of(json.dumps([digest_of(source), *map(_point_json, filled_from), limits]).encode())


def _point_json(point: OperatingPoints) -> str:
    return json.dumps({field.name: getattr(point, field.name).tolist() for field in fields(point)})
