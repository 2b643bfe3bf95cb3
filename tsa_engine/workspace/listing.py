"""Storing a folder of files together with the database row that lists it."""

from __future__ import annotations

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tsa_engine.files import discard
from tsa_engine.workspace.database import Database


@contextmanager
def listed(database: Database, partial: Path, name: str) -> Iterator[sqlite3.Connection]:
    """A transaction, just before whose commit the partial folder takes its new name, which must be unique."""
    folder = partial.with_name(name)
    try:
        with database.transaction() as connection:
            yield connection
            partial.rename(folder)
    except sqlite3.Error:
        discard(folder)
        raise
