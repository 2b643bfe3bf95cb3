"""What the workspace remembers of a grid's feed. It goes by the grid's name, and so needs no study."""

from __future__ import annotations

import json
import os
import sqlite3
from dataclasses import asdict
from pathlib import Path
from typing import Any

from tsa_engine.workspace.database import Database
from tsa_engine.workspace.live.alarms import Alarms
from tsa_engine.workspace.live.settings import ROOT_VARIABLE, FeedSettings


class FeedState:
    def __init__(self, database: Database, grid_name: str) -> None:
        self.database, self._grid_name = database, grid_name
        self.alarms = Alarms(database, grid_name, "live")

    @property
    def settings(self) -> FeedSettings:
        return FeedSettings(**json.loads(self._get("settings") or "{}"))

    @property
    def started(self) -> bool:
        """Whether anything real has arrived, since the feed was last ended."""
        return self._get("started_ns") is not None

    @property
    def columns(self) -> list[str]:
        """The columns that every section must have."""
        return json.loads(self._get("columns") or "[]")

    @property
    def folder_problem(self) -> str:
        return self._get("folder_problem") or ""

    @property
    def is_in_use(self) -> bool:
        return self.started or bool(self.alarms.open())

    @property
    def root(self) -> Path:
        """The folder outside which no file is read. Whoever starts the server chooses it, and no browser."""
        return (
            Path(os.environ.get(ROOT_VARIABLE) or self.database.path.parent / "feeds").expanduser().resolve()
        )

    def configure(self, /, **changes: Any) -> FeedSettings:
        with self.database.transaction() as connection:
            settings = self.settings.changed(changes, self.root)
            self._set(connection, settings=json.dumps(asdict(settings)), folder_problem="")
        return settings

    def unpin(self) -> None:
        """Let the next section pin the columns afresh."""
        with self.database.transaction() as connection:
            self._set(connection, columns="[]")

    def disconnect(self) -> None:
        """For a grid that is deleted: the next of its name watches no folder, and has no pinned columns."""
        if self._get("settings") is not None:
            self.configure(folder="")
            self.unpin()

    def _get(self, column: str) -> Any:
        rows = self.database.query(f"SELECT {column} FROM feeds WHERE grid = ?", self._grid_name)
        return rows[0][0] if rows else None

    def _set(self, connection: sqlite3.Connection, **values: Any) -> sqlite3.Row:
        connection.execute("INSERT OR IGNORE INTO feeds (grid) VALUES (?)", [self._grid_name])
        changes = ", ".join(f"{name} = ?" for name in values)
        query = f"UPDATE feeds SET {changes} WHERE grid = ? RETURNING *"
        return connection.execute(query, (*values.values(), self._grid_name)).fetchall()[0]
