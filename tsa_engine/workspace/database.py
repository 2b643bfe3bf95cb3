"""The workspace's SQLite file, shared by any number of processes and threads."""

from __future__ import annotations

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock

from tsa_engine.errors import InputError

FORMAT_VERSION = 1

# AUTOINCREMENT, because ids appear in URLs and must never come to mean something else.
SCHEMA = """
CREATE TABLE batches (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    grid TEXT NOT NULL,
    layout TEXT NOT NULL,
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    size INTEGER NOT NULL,
    digest TEXT NOT NULL,
    folder TEXT NOT NULL,
    columns TEXT NOT NULL,
    created_at TEXT NOT NULL,
    UNIQUE (layout, digest)
);
CREATE TABLE verdicts (
    arrival INTEGER PRIMARY KEY AUTOINCREMENT,
    batch_id INTEGER NOT NULL REFERENCES batches ON DELETE CASCADE,
    fingerprint TEXT NOT NULL,
    row INTEGER NOT NULL,
    verdict TEXT NOT NULL,
    reason TEXT,
    decided_by TEXT,
    worst_contingency TEXT,
    cct_s REAL,
    margin_s REAL,
    slack_mw REAL,
    violations TEXT,
    message TEXT,
    deciding_contingency TEXT,
    UNIQUE (batch_id, fingerprint, row)
);
CREATE INDEX verdicts_by_arrival ON verdicts (batch_id, fingerprint, arrival);
CREATE TABLE sections (
    batch_id INTEGER NOT NULL REFERENCES batches ON DELETE CASCADE,
    row INTEGER NOT NULL,
    time_ns INTEGER NOT NULL,
    name TEXT NOT NULL,
    point BLOB NOT NULL,
    PRIMARY KEY (batch_id, row),
    UNIQUE (batch_id, time_ns)
);
CREATE TABLE section_vectors (
    batch_id INTEGER NOT NULL REFERENCES batches ON DELETE CASCADE,
    encoder TEXT NOT NULL,
    start INTEGER NOT NULL,
    entries BLOB NOT NULL,
    PRIMARY KEY (batch_id, encoder, start)
);
CREATE TABLE tickets (
    layout TEXT NOT NULL,
    history TEXT NOT NULL,
    time_ns INTEGER NOT NULL,
    digest TEXT NOT NULL,
    origin TEXT NOT NULL,
    fingerprint TEXT,
    risk TEXT NOT NULL,
    measures TEXT NOT NULL,
    text TEXT NOT NULL,
    words TEXT NOT NULL,
    UNIQUE (layout, history, time_ns, digest)
);
CREATE TABLE removed_demos (layout TEXT PRIMARY KEY);
CREATE TABLE drafts (
    id TEXT PRIMARY KEY,
    layout TEXT NOT NULL,
    name TEXT NOT NULL,
    point TEXT NOT NULL
);
CREATE TABLE models (
    id TEXT PRIMARY KEY,
    method TEXT NOT NULL,
    grid TEXT NOT NULL,
    fingerprint TEXT NOT NULL,
    activation INTEGER
);
CREATE TABLE jobs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    task TEXT NOT NULL,
    arguments TEXT NOT NULL,
    state TEXT NOT NULL,
    done INTEGER NOT NULL DEFAULT 0,
    total INTEGER NOT NULL DEFAULT 0,
    message TEXT NOT NULL DEFAULT '',
    UNIQUE (task, arguments)
);
"""


class Database:
    def __init__(self, folder: Path) -> None:
        self.path = folder / "workspace.sqlite"
        try:
            folder.mkdir(parents=True, exist_ok=True)
            with FileLock(folder / "workspace.lock"), self._connect() as connection:
                (version,) = connection.execute("PRAGMA user_version").fetchone()
                if version == 0:
                    connection.execute("PRAGMA journal_mode = WAL")
                    connection.executescript(
                        f"BEGIN; {SCHEMA} PRAGMA user_version = {FORMAT_VERSION}; COMMIT;"
                    )
        except (OSError, sqlite3.DatabaseError) as error:
            raise InputError(
                f"The workspace in {folder} cannot be opened: {error}. Set TSA_WORKSPACE to another folder."
            ) from error
        if version > FORMAT_VERSION:
            raise InputError(
                f"The workspace in {folder} has format {version}, and this Swingwatch reads up to "
                f"{FORMAT_VERSION}. Upgrade Swingwatch, or set TSA_WORKSPACE to another folder."
            )

    def query(self, sql: str, *values: Any) -> list[sqlite3.Row]:
        """Run one statement as a transaction of its own."""
        with self._connect() as connection:
            return connection.execute(sql, values).fetchall()

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """Write all or nothing, as the only writer."""
        with self._connect() as connection, connection:
            connection.execute("BEGIN IMMEDIATE")
            yield connection

    @contextmanager
    def _connect(self) -> Iterator[sqlite3.Connection]:
        with closing(sqlite3.connect(self.path, timeout=60, isolation_level=None)) as connection:
            connection.row_factory = sqlite3.Row
            connection.execute("PRAGMA foreign_keys = ON")
            yield connection
