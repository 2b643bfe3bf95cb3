"""Batches of operating points: a row in SQLite and a folder of files each, never changed once written.

A history is the exception: it grows at its end, so its rows are in SQLite.
"""

from __future__ import annotations

import hashlib
import json
import sqlite3
import uuid
import zlib
from dataclasses import dataclass, field, fields
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from tsa_engine.errors import InputError
from tsa_engine.files import DamagedError, discard, is_sound, partial_folder, seal_folder
from tsa_engine.grid.network import Grid
from tsa_engine.grid.points import OperatingPoints
from tsa_engine.workspace.database import Database
from tsa_engine.workspace.listing import listed

Kind = Literal["uploaded", "generated", "edited", "own", "demo"]
HISTORIES = ("own", "demo")

_GROUP_ROWS = 1024  # Parquet reads whole row groups, so this bounds the cost of fetching one point
_SLAB_ROWS = 16 * _GROUP_ROWS  # held in memory at once while scattered rows are gathered


@dataclass(frozen=True)
class StoredBatch:
    id: int
    grid: str
    kind: Kind
    name: str
    size: int
    created_at: datetime
    columns: dict[str, list[str]] = field(compare=False)  # of a file: `used`, `defaulted` and `ignored`
    folder: Path

    def labels(self) -> pd.DataFrame:
        """Each row's `scenario`, its `time` if there is one, and the columns that passed through."""
        return pd.read_parquet(self._file("labels.parquet"))

    def problems(self) -> np.ndarray:
        """For each row, why it is invalid, or ""."""
        return pq.read_table(self._file("points.parquet"), columns=["problem"])["problem"].to_numpy()

    def points(self, start: int, stop: int) -> OperatingPoints:
        table = self._read("points", start, stop)
        return OperatingPoints(*(np.stack(table[part.name].to_numpy()) for part in fields(OperatingPoints)))

    def take(self, rows: np.ndarray) -> OperatingPoints:
        """Rows from anywhere in the batch, in the order given."""
        ordered = np.sort(rows)
        slabs = np.split(ordered, np.flatnonzero(np.diff(ordered // _SLAB_ROWS)) + 1)
        parts = [self.points(slab[0], slab[-1] + 1)[slab - slab[0]] for slab in slabs]
        return OperatingPoints.concatenate(parts)[np.searchsorted(ordered, rows)]

    def describe(self, row: int) -> tuple[str, str]:
        """One row's name and problem."""
        scenario = self._read("labels", row, row + 1)["scenario"][0].as_py()
        return scenario, self._read("points", row, row + 1)["problem"][0].as_py()

    def time(self, row: int) -> np.datetime64:
        """One row's time stamp, or NaT."""
        labels = self._read("labels", row, row + 1)
        return labels["time"].to_numpy()[0] if "time" in labels.column_names else np.datetime64("NaT")

    def given(self) -> pd.DataFrame:
        """The quantities that an uploaded file gave."""
        return pd.read_parquet(self._file("given.parquet"))

    def original(self) -> bytes:
        """The uploaded file, byte for byte."""
        return self._file("original").read_bytes()

    def is_sound(self) -> bool:
        """Whether all its files are as they were written."""
        uploaded = ("given.parquet", "original") if self.kind == "uploaded" else ()
        return all(is_sound(self.folder / name) for name in ("points.parquet", "labels.parquet", *uploaded))

    def _file(self, name: str) -> Path:
        if not is_sound(self.folder / name):
            again = "Upload the file again" if self.kind == "uploaded" else "Make it again"
            raise DamagedError(
                f"The stored copy of “{self.name}” is damaged or gone. {again} on the Operating points page, "
                "which replaces it."
            )
        return self.folder / name

    def _read(self, name: str, start: int, stop: int) -> pa.Table:
        groups = range(start // _GROUP_ROWS, (stop - 1) // _GROUP_ROWS + 1)
        with pq.ParquetFile(self._file(f"{name}.parquet")) as file:
            return file.read_row_groups(groups, use_threads=False).slice(start % _GROUP_ROWS, stop - start)


@dataclass(frozen=True)
class HistoryBatch(StoredBatch):
    """The first `size` sections of a history, in the order in which they were added."""

    database: Database = field(compare=False)
    record: np.dtype = field(compare=False)  # of a stored point

    def labels(self) -> pd.DataFrame:
        rows = self._rows("name, time_ns", 0, self.size)
        return pd.DataFrame({"scenario": [name for name, _ in rows], "time": _times(rows)})

    def problems(self) -> np.ndarray:
        return np.full(self.size, "", object)

    def points(self, start: int, stop: int) -> OperatingPoints:
        return self.unpack([point for (point,) in self._rows("point", start, stop)])

    def take(self, rows: np.ndarray) -> OperatingPoints:
        found = self.database.query(
            "SELECT point FROM json_each(?) CROSS JOIN sections ON batch_id = ? AND row = value ORDER BY key",
            *(json.dumps(rows.tolist()), self.id),
        )
        return self.unpack([point for (point,) in self._present(found)])

    def describe(self, row: int) -> tuple[str, str]:
        return self._rows("name", row, row + 1)[0]["name"], ""

    def time(self, row: int) -> np.datetime64:
        return self.times(row, row + 1)[0]

    def times(self, start: int, stop: int) -> np.ndarray:
        return _times(self._rows("time_ns", start, stop))

    def unpack(self, blobs: list[bytes]) -> OperatingPoints:
        if any(blob != _with_checksum(blob[:-4]) for blob in blobs):
            raise DamagedError(
                f"A section of “{self.name}” is damaged. Restore the workspace from a backup, or remove this "
                "history and import it again; its tickets stay."
            )
        records = np.frombuffer(b"".join(blob[:-4] for blob in blobs), self.record)
        return OperatingPoints(*(records[part.name].copy() for part in fields(OperatingPoints)))

    def pack(self, points: OperatingPoints) -> list[bytes]:
        records = np.empty(len(points), self.record)
        for part in fields(points):
            records[part.name] = getattr(points, part.name)
        return [_with_checksum(record.tobytes()) for record in records]

    def _rows(self, columns: str, start: int, stop: int) -> list[sqlite3.Row]:
        rows = self.database.query(
            f"SELECT {columns} FROM sections WHERE batch_id = ? AND row >= ? AND row < ? ORDER BY row",
            *(self.id, int(start), int(min(stop, self.size))),
        )
        return self._present(rows)

    def _present(self, rows: list[sqlite3.Row]) -> list[sqlite3.Row]:
        if not rows and self.size:
            raise InputError(f"{self.name} has just been removed.")
        return rows


def _with_checksum(point: bytes) -> bytes:
    """SQLite does not notice a changed byte within a value."""
    return point + zlib.crc32(point).to_bytes(4, "little")


def _times(rows: list[sqlite3.Row]) -> np.ndarray:
    return np.array([row["time_ns"] for row in rows], "datetime64[ns]")


def _record_type(grid: Grid) -> np.dtype:
    arrays = vars(OperatingPoints.base(grid)).items()
    return np.dtype([(name, "?" if a.dtype == bool else "<f8", a.shape[1:]) for name, a in arrays])


class DuplicateBatchError(InputError):
    def __init__(self, batch: StoredBatch) -> None:
        super().__init__(f"The workspace already holds these points, as “{batch.name}”. Nothing was added.")
        self.batch = batch


def layout_of(grid: Grid) -> str:
    """Identifies what a point's arrays mean, so that no point is ever read against other elements."""
    elements = [grid.buses.number[grid.loads.bus].tolist(), grid.unit_labels, grid.branch_labels]
    return digest_of(json.dumps([grid.name, *elements]).encode())


def digest_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


class Batches:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._root = database.path.parent / "batches"
        self._root.mkdir(exist_ok=True)

    def of(self, grid: Grid) -> list[StoredBatch]:
        """Newest first, without the histories."""
        return self._select("layout = ? AND kind NOT IN (?, ?)", layout_of(grid), *HISTORIES)

    def history(self, grid: Grid, kind: str) -> HistoryBatch | None:
        for batch in self._select("layout = ? AND kind = ?", layout_of(grid), kind):
            return self._as_history(grid, batch)
        return None

    def get(self, grid: Grid, batch_id: int) -> StoredBatch:
        for batch in self._select("layout = ? AND id = ?", layout_of(grid), batch_id):
            return self._as_history(grid, batch) if batch.kind in HISTORIES else batch
        raise InputError(f"{grid.name} has no batch {batch_id}. It may have been deleted.")

    def refuse_duplicate(self, grid: Grid, digest: str) -> None:
        for batch in self._select("layout = ? AND digest = ?", layout_of(grid), digest):
            if batch.is_sound():
                raise DuplicateBatchError(batch)

    def add(
        self,
        grid: Grid,
        points: OperatingPoints,
        *,
        kind: Kind,
        name: str,
        digest: str,
        labels: pd.DataFrame,
        problems: np.ndarray | None = None,
        columns: dict[str, list[str]] | None = None,
        given: pd.DataFrame | None = None,
        original: bytes | None = None,
    ) -> StoredBatch:
        """The batch exists from the moment its row does, and that is written after its files.

        It replaces a damaged batch of the same content.
        """
        table = pa.table({part.name: _lists(getattr(points, part.name)) for part in fields(points)})
        texts = [""] * len(points) if problems is None else problems
        table = table.append_column("problem", pa.array(texts, pa.string()))
        folder_name = uuid.uuid4().hex
        with partial_folder(self._root) as folder:
            pq.write_table(table, folder / "points.parquet", row_group_size=_GROUP_ROWS)
            labels.to_parquet(folder / "labels.parquet", index=False, row_group_size=_GROUP_ROWS)
            if given is not None:
                given.to_parquet(folder / "given.parquet", index=False)
            if original is not None:
                (folder / "original").write_bytes(original)
            seal_folder(folder)
            with listed(self._database, folder, folder_name) as connection:
                self.refuse_duplicate(grid, digest)
                damaged = connection.execute(
                    "DELETE FROM batches WHERE layout = ? AND digest = ? RETURNING folder",
                    (layout_of(grid), digest),
                ).fetchall()
                (row,) = connection.execute(
                    "INSERT INTO batches "
                    "(grid, layout, kind, name, size, digest, folder, columns, created_at) "
                    "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?) RETURNING id",
                    (
                        *(grid.name, layout_of(grid), kind, name, len(points), digest, folder_name),
                        *(json.dumps(columns or {}), datetime.now(UTC).isoformat()),
                    ),
                ).fetchall()
        for (old_name,) in damaged:
            discard(self._root / old_name)
        return self.get(grid, row["id"])

    def delete(self, batch: StoredBatch) -> None:
        self._database.query("DELETE FROM batches WHERE id = ?", batch.id)
        discard(batch.folder)

    def _as_history(self, grid: Grid, batch: StoredBatch) -> HistoryBatch:
        return HistoryBatch(**vars(batch), database=self._database, record=_record_type(grid))

    def _select(self, condition: str, *values: object) -> list[StoredBatch]:
        return [
            StoredBatch(
                **{name: row[name] for name in ("id", "grid", "kind", "name", "size")},
                created_at=datetime.fromisoformat(row["created_at"]),
                columns=json.loads(row["columns"]),
                folder=self._root / row["folder"],
            )
            for row in self._database.query(
                f"SELECT * FROM batches WHERE {condition} ORDER BY id DESC", *values
            )
        ]


def _lists(array: np.ndarray) -> pa.Array:
    return pa.FixedSizeListArray.from_arrays(array.ravel(), array.shape[1])
