"""An analyst's own tables and the models trained on them, which belong to no grid."""

from __future__ import annotations

import json
import re
from collections.abc import Collection
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from filelock import FileLock

from tsa_engine.datasets.base import Progress, quiet
from tsa_engine.datasets.labelled import Labelled, Roles, labelled_cases
from tsa_engine.errors import InputError
from tsa_engine.files import DamagedError, discard, is_sound, is_sound_folder, partial_folder, seal_folder
from tsa_engine.formats.tables import Table, column_key, read_table
from tsa_engine.training import own_table
from tsa_engine.training.own_table import LEARNERS, TableModel
from tsa_engine.workspace.batches import digest_of
from tsa_engine.workspace.jobs import Job, Priority, task
from tsa_engine.workspace.models import ModelVersion
from tsa_engine.workspace.workspace import Workspace

NO_GRID = ""
_CONTENT, _CARD = "content", "table.json"


class OwnTables:
    """Each table is kept as it was given, in a folder named after its content and its name."""

    def __init__(self, workspace: Workspace, folder: str = "tables") -> None:
        self._models, self._jobs, self._folder = workspace.models, workspace.jobs, workspace.folder / folder

    def add(self, content: bytes, table: Table) -> str:
        """Store the file that `table` was read from, and return its id."""
        table_id = digest_of(f"{digest_of(content)}{table.name}".encode())[:16]
        place = self._folder / table_id
        with FileLock(self._folder.with_suffix(".lock")):
            if not is_sound_folder(place):
                with partial_folder(self._folder) as folder:
                    (folder / _CONTENT).write_bytes(content)
                    (folder / _CARD).write_text(json.dumps({"name": table.name, "rows": len(table)}), "utf-8")
                    seal_folder(folder)
                    discard(place)
                    folder.rename(place)
        return table_id

    def cards(self) -> dict[str, dict[str, Any]]:
        """Each stored table's `name` and number of `rows`, by id, newest first."""
        paths = sorted(
            filter(is_sound, self._folder.glob(f"[!.]*/{_CARD}")), key=lambda path: -path.stat().st_mtime
        )
        return {path.parent.name: json.loads(path.read_text("utf-8")) for path in paths}

    def table(self, table_id: str) -> Table:
        return _read(self._place(table_id))

    def remove(self, table_id: str) -> None:
        """Its models stay, and still predict."""
        discard(self._place(table_id))

    def train(
        self, table_id: str, table: Table, cases: Labelled, method: str, seed: int, progress: Progress = quiet
    ) -> ModelVersion:
        trained = own_table.train(method, cases, seed, progress)
        columns = [header for header in table.headers if header != cases.label]
        source = {"id": table_id, "name": table.name, "columns": columns}
        trained = replace(trained, scores=trained.scores | {"table": source})
        return self._models.add(method, trained, grid=NO_GRID, fingerprint=table_id, size="own", seed=seed)

    def training(self, table_id: str) -> Job | None:
        """The job that is training a model on this table, if any."""
        jobs = [job for job in self._jobs.unfinished() if job.task == train_table_job.name]
        return next((job for job in jobs if json.loads(job.arguments)["table_id"] == table_id), None)

    def versions(self, methods: Collection[str] = tuple(LEARNERS)) -> list[ModelVersion]:
        """Newest first."""
        versions = [version for name in methods for version in self._models.versions(name, NO_GRID)]
        return sorted(versions, key=lambda version: version.created, reverse=True)

    def model(self, version_id: str) -> TableModel:
        version = self._models.version(version_id)
        if version.grid != NO_GRID:
            raise InputError(f"Model {version_id} belongs to the grid {version.grid}, not to a table.")
        return self._models.load(version, own_table.load)

    def best_fit(self, method: str, table: Table) -> ModelVersion | None:
        """The model whose training table shares most columns with this one; None if none shares an input.

        Among equals, one with all its inputs comes first, and then the newest.
        """
        given = set(map(column_key, table.headers))

        def shared(columns: Collection[str]) -> int:
            return sum(column_key(column) in given for column in columns)

        def likeness(version: ModelVersion) -> tuple[int, bool]:
            return shared(version.scores["table"]["columns"]), shared(version.features) == len(
                version.features
            )

        return max((v for v in self.versions([method]) if shared(v.features)), key=likeness, default=None)

    def _place(self, table_id: str) -> Path:
        if not (re.fullmatch("[0-9a-f]{16}", table_id) and (self._folder / table_id).is_dir()):
            raise InputError("That table is no longer in this workspace. Upload it again.")
        return self._folder / table_id


@lru_cache(maxsize=2)
def _read(folder: Path) -> Table:
    if not is_sound_folder(folder):
        raise DamagedError(
            "The stored copy of that table is damaged. Upload the file again, which replaces it."
        )
    return read_table(folder / _CONTENT, json.loads((folder / _CARD).read_text("utf-8"))["name"])


@task(Priority.TRAINING)
def train_table_job(
    folder: Path, progress: Progress, table_id: str, roles: dict[str, Any], method: str
) -> None:
    tables = OwnTables(Workspace.open(folder))
    progress(0, 1, "Reading the table")
    table = tables.table(table_id)
    tables.train(table_id, table, labelled_cases(table, Roles(**roles)), method, 0, progress)
