"""Trained models: a folder a version, written whole or not at all, and never changed afterwards."""

from __future__ import annotations

import json
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path
from typing import Any

from tsa_engine.errors import InputError
from tsa_engine.files import DamagedError, is_sound, is_sound_folder, partial_folder, seal_folder
from tsa_engine.simulation.study import physics_part
from tsa_engine.training import POST_FAULT, Trained
from tsa_engine.workspace.database import Database
from tsa_engine.workspace.listing import listed

_CARD = "card.json"
_ACTIVATE = "UPDATE models SET activation = (SELECT ifnull(max(activation), 0) + 1 FROM models) WHERE id = ?"


@dataclass(frozen=True)
class ModelVersion:
    id: str
    method: str
    grid: str
    fingerprint: str  # of the study that it fits, or whatever else tells its kind of input apart
    size: str
    seed: int
    created: str
    features: list[str]
    data: str
    scores: dict[str, Any]

    def fits(self, fingerprint: str) -> bool:
        return self.fingerprint == _filed_under(self.method, fingerprint)


class Models:
    """The version in use for a method and fingerprint is the one that was activated last."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._folder = database.path.parent / "models"
        self._folder.mkdir(exist_ok=True)

    def add(
        self,
        method: str,
        trained: Trained,
        *,
        grid: str,
        fingerprint: str,
        size: str,
        seed: int,
        activate: bool = True,
    ) -> ModelVersion:
        fingerprint = _filed_under(method, fingerprint)
        created = datetime.now(UTC).isoformat(timespec="seconds")
        version = ModelVersion(
            *(uuid.uuid4().hex[:12], method, grid, fingerprint, size, seed, created),
            *(trained.features, trained.data, trained.scores),
        )
        with partial_folder(self._folder) as folder:
            trained.model.save(folder)
            (folder / _CARD).write_text(json.dumps(asdict(version)), "utf-8")
            seal_folder(folder)
            with listed(self._database, folder, version.id) as connection:
                connection.execute(
                    "INSERT INTO models (id, method, grid, fingerprint) VALUES (?, ?, ?, ?)",
                    (version.id, method, grid, fingerprint),
                )
                if activate:
                    connection.execute(_ACTIVATE, [version.id])
        return self.version(version.id)

    def activate(self, version_id: str) -> None:
        """Put a version in use; this is also how an old one is restored."""
        _check(self._folder / self.version(version_id).id)
        self._database.query(_ACTIVATE, version_id)

    def current(self, method: str, fingerprint: str) -> ModelVersion | None:
        """None if no version has this fingerprint, so none is stale. A damaged one raises `DamagedError`."""
        rows = self._database.query(
            "SELECT id FROM models WHERE method = ? AND fingerprint = ? AND activation IS NOT NULL "
            "ORDER BY activation DESC LIMIT 1",
            *(method, _filed_under(method, fingerprint)),
        )
        if not rows:
            return None
        _check(self._folder / rows[0]["id"])
        return self.version(rows[0]["id"])

    def versions(self, method: str, grid: str) -> list[ModelVersion]:
        """Newest first, stale ones included. One whose card is damaged is left out."""
        query = "SELECT id FROM models WHERE method = ? AND grid = ? ORDER BY rowid DESC"
        versions = []
        for row in self._database.query(query, method, grid):
            with suppress(InputError):
                versions.append(self.version(row["id"]))
        return versions

    def revision(self) -> int:
        """Rises whenever any version is put in use."""
        return self._database.query("SELECT coalesce(max(activation), 0) FROM models")[0][0]

    def version(self, version_id: str) -> ModelVersion:
        if not self._database.query("SELECT 1 FROM models WHERE id = ?", version_id):
            raise InputError(f"There is no model version {version_id!r}.")
        return _read_card(self._folder / version_id)

    def load(self, version: ModelVersion, loader: Callable[[Path], Any]) -> Any:
        """The model itself, checked against its checksums and then kept in memory. Do not change it."""
        cached_load = _loader_for(self._folder, version.method, version.fingerprint)
        return cached_load(self._folder / version.id, loader)


def _filed_under(method: str, fingerprint: str) -> str:
    return physics_part(fingerprint) if method in POST_FAULT else fingerprint


def _damaged(folder: Path) -> DamagedError:
    return DamagedError(
        f"The stored model {folder.name} is damaged. Train it again, or restore another version."
    )


def _check(folder: Path) -> None:
    if not is_sound_folder(folder):
        raise _damaged(folder)


def _read_card(folder: Path) -> ModelVersion:
    if not is_sound(folder / _CARD):
        raise _damaged(folder)
    return _parse_card(folder)


@lru_cache(maxsize=256)
def _parse_card(folder: Path) -> ModelVersion:
    return ModelVersion(**json.loads((folder / _CARD).read_text("utf-8")))


@lru_cache(maxsize=24)
def _loader_for(*_purpose: object) -> Callable[[Path, Callable[[Path], Any]], Any]:
    """Two versions stay in memory, so that pages can compare them and retraining does not pile them up."""
    return lru_cache(maxsize=2)(_load)


def _load(folder: Path, loader: Callable[[Path], Any]) -> Any:
    _check(folder)
    return loader(folder)
