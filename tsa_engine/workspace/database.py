"""The workspace's SQLite file, shared by any number of processes and threads."""

from __future__ import annotations

import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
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
CREATE INDEX verdicts_failed ON verdicts (batch_id, fingerprint, arrival)
    WHERE verdict = 'uncertain' AND decided_by = '';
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
CREATE TABLE feeds (
    grid TEXT PRIMARY KEY,
    settings TEXT NOT NULL DEFAULT '{}',
    columns TEXT NOT NULL DEFAULT '[]',
    started_ns INTEGER,
    shown INTEGER,
    fingerprint TEXT,
    unread INTEGER,
    folder_problem TEXT NOT NULL DEFAULT ''
);
CREATE TABLE arrivals (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    layout TEXT NOT NULL,
    time_ns INTEGER,
    received_ns INTEGER NOT NULL,
    origin TEXT NOT NULL,
    problem TEXT NOT NULL,
    batch_id INTEGER REFERENCES batches ON DELETE CASCADE,
    row INTEGER,
    waiting INTEGER NOT NULL,
    UNIQUE (layout, time_ns, problem)
);
CREATE INDEX arrivals_waiting ON arrivals (batch_id, time_ns) WHERE waiting;
CREATE INDEX arrivals_by_section ON arrivals (batch_id, row);
CREATE INDEX arrivals_unread ON arrivals (layout, id) WHERE problem != '';
CREATE TABLE watched_files (grid TEXT, path TEXT, state TEXT NOT NULL, PRIMARY KEY (grid, path));
CREATE TABLE alarms (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    grid TEXT NOT NULL,
    source TEXT NOT NULL,
    kind TEXT NOT NULL,
    verdict TEXT NOT NULL,
    message TEXT NOT NULL,
    point_id TEXT,
    raised_ns INTEGER NOT NULL,
    sections INTEGER NOT NULL,
    calm INTEGER NOT NULL DEFAULT 0,
    cleared_ns INTEGER,
    cleared_by TEXT NOT NULL DEFAULT '',
    acknowledged_ns INTEGER,
    operator TEXT NOT NULL DEFAULT '',
    note TEXT NOT NULL DEFAULT ''
);
CREATE INDEX alarms_by_grid ON alarms (grid, source, id);
CREATE INDEX alarms_open ON alarms (source, grid) WHERE cleared_ns IS NULL OR acknowledged_ns IS NULL;
CREATE TABLE replays (
    layout TEXT PRIMARY KEY,
    batch_id INTEGER NOT NULL REFERENCES batches ON DELETE CASCADE,
    time_ns INTEGER NOT NULL,
    fingerprint TEXT,
    playing INTEGER NOT NULL,
    speed REAL NOT NULL,
    moved_ns INTEGER NOT NULL
);
CREATE TABLE forecasts (
    layout TEXT PRIMARY KEY,
    batch_id INTEGER NOT NULL REFERENCES batches ON DELETE CASCADE,
    times BLOB NOT NULL,
    start_ns INTEGER,
    switching BLOB
);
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
        self._idle: list[sqlite3.Connection] = []
        self._kept = 0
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

    def keep_connections(self) -> None:
        """For a server: opening one costs more than most queries, and closing the last rewrites the file."""
        self._kept = 8

    @contextmanager
    def _connect(self) -> Iterator[sqlite3.Connection]:
        try:
            connection = self._idle.pop()
        except IndexError:
            connection = sqlite3.connect(self.path, timeout=60, isolation_level=None, check_same_thread=False)
            connection.row_factory = sqlite3.Row
        with ExitStack() as cleanup:
            cleanup.callback(connection.close)
            connection.execute("PRAGMA foreign_keys = ON")
            yield connection
            if len(self._idle) < self._kept:
                cleanup.pop_all()
                self._idle.append(connection)
