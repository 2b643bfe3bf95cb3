"""Trained models: a folder a version, written whole or not at all, and never changed afterwards."""

from __future__ import annotations

import hashlib
import json
import os
import tempfile
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path
from typing import Any

from tsa_engine.errors import InputError
from tsa_engine.training import Trained
from tsa_engine.workspace.database import Database

_CARD = "card.json"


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
    files: dict[str, str]  # SHA-256 by name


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
        with tempfile.TemporaryDirectory(dir=self._folder, prefix="partial-") as scratch:
            folder = Path(scratch) / "version"
            folder.mkdir()
            trained.model.save(folder)
            created = datetime.now(UTC).isoformat(timespec="seconds")
            version = ModelVersion(
                *(uuid.uuid4().hex[:12], method, grid, fingerprint, size, seed, created),
                *(trained.features, trained.data, trained.scores, _digests(folder)),
            )
            (folder / _CARD).write_text(json.dumps(asdict(version)), "utf-8")
            for path in _files(folder):
                with path.open("rb+") as file:
                    os.fsync(file.fileno())
            folder.rename(self._folder / version.id)
        self._database.query(
            "INSERT INTO models (id, method, grid, fingerprint) VALUES (?, ?, ?, ?)",
            *(version.id, method, grid, fingerprint),
        )
        if activate:
            self.activate(version.id)
        return self.version(version.id)

    def activate(self, version_id: str) -> None:
        """Put a version in use; this is also how an old one is restored."""
        self.version(version_id)
        self._database.query(
            "UPDATE models SET activation = (SELECT ifnull(max(activation), 0) + 1 FROM models) WHERE id = ?",
            version_id,
        )

    def current(self, method: str, fingerprint: str) -> ModelVersion | None:
        """None if there is no version for this fingerprint: a stale one is never handed out."""
        rows = self._database.query(
            "SELECT id FROM models WHERE method = ? AND fingerprint = ? AND activation IS NOT NULL "
            "ORDER BY activation DESC LIMIT 1",
            *(method, fingerprint),
        )
        return self.version(rows[0]["id"]) if rows else None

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
        """The model itself, checked against its card and then kept in memory. Do not change it."""
        return _load(self._folder / version.id, loader)


def _files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.is_file())


def _digests(folder: Path) -> dict[str, str]:
    return {
        path.relative_to(folder).as_posix(): hashlib.sha256(path.read_bytes()).hexdigest()
        for path in _files(folder)
        if path != folder / _CARD
    }


def _damaged(folder: Path) -> InputError:
    return InputError(
        f"The stored model {folder.name} is damaged. Train it again, or restore another version."
    )


@lru_cache(maxsize=256)
def _read_card(folder: Path) -> ModelVersion:
    try:
        return ModelVersion(**json.loads((folder / _CARD).read_text("utf-8")))
    except (OSError, ValueError, TypeError) as error:
        raise _damaged(folder) from error


@lru_cache(maxsize=24)
def _load(folder: Path, loader: Callable[[Path], Any]) -> Any:
    if _digests(folder) != _read_card(folder).files:
        raise _damaged(folder)
    return loader(folder)
