"""One import of a grid, in a folder of its own.

The user's files are what is stored. The grid that was read from them is kept beside them only for speed, and
a release that would read them differently does so again.
"""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, fields, replace
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tsa_engine.files import (
    DamagedError,
    discard,
    is_sound,
    is_sound_folder,
    partial_folder,
    seal_folder,
    write_sealed,
)
from tsa_engine.formats.grid_json import grid_from_json, grid_to_json
from tsa_engine.grid.network import Branches, Buses, DynamicRecord, Grid, Loads, SwitchedShunts, Units
from tsa_engine.simulation import study
from tsa_engine.workspace.batches import digest_of

if TYPE_CHECKING:
    from tsa_engine.assessment.grid_import import ImportedGrid

_RECORD = "record.json"


@dataclass(frozen=True)
class GridFile:
    name: str
    content: bytes


@dataclass(frozen=True)
class ImportRecord:
    created: str
    files: dict[str, str]  # the user's name for each of `network` and `dynamics`
    report: dict[str, Any]  # the fields of an `ImportReport`


def read_grid(network: GridFile, dynamics: GridFile | None, name: str, approximate: bool) -> ImportedGrid:
    from tsa_engine.assessment.grid_import import import_grid

    content, dynamics_name = (dynamics.content, dynamics.name) if dynamics else (None, None)
    imported = import_grid(
        network.content, network.name, content, dynamics_name, name=name, approximate=approximate
    )
    return replace(imported, grid=replace(imported.grid, title=name))


def store_import(parent: Path, grid: Grid, report: dict[str, Any], files: dict[str, GridFile]) -> str:
    """Write a folder that is named after its content, and give that name."""
    text = grid_to_json(grid).encode()
    contents = {part: file.content for part, file in files.items()}
    version = digest_of(b"".join([text, *contents.values()]))[:16]
    created = datetime.now(UTC).isoformat(timespec="seconds")
    record = ImportRecord(created, {part: file.name for part, file in files.items()}, report)
    contents |= {_grid_file_name(): text, _RECORD: json.dumps(asdict(record)).encode()}
    if not is_sound_folder(parent / version):
        with partial_folder(parent) as draft:
            for file_name, content in contents.items():
                (draft / file_name).write_bytes(content)
            seal_folder(draft)
            discard(parent / version)
            draft.rename(parent / version)
    return version


def stored_record(folder: Path) -> ImportRecord:
    return ImportRecord(**json.loads(_read(folder / _RECORD)))


def stored_file(folder: Path, part: str) -> GridFile | None:
    name = stored_record(folder).files.get(part)
    return None if name is None else GridFile(name, _read(folder / part))


@lru_cache(maxsize=16)
def stored_grid(folder: Path, name: str) -> Grid:
    path = folder / _grid_file_name()
    if not is_sound(path):
        if (network := stored_file(folder, "network")) is None:
            raise _damaged(folder)
        approximate = bool(stored_record(folder).report["approximations"])
        grid = read_grid(network, stored_file(folder, "dynamics"), name, approximate).grid
        write_sealed(path, grid_to_json(grid).encode())
    return grid_from_json(path.read_text("utf-8"))


def _grid_file_name() -> str:
    parts = Grid, Buses, Branches, Loads, Units, SwitchedShunts, DynamicRecord
    shape = [study.RULES_VERSION, [[field.name for field in fields(part)] for part in parts]]
    return f"grid-{digest_of(json.dumps(shape).encode())[:12]}.json"


def _read(path: Path) -> bytes:
    if not is_sound(path):
        raise _damaged(path.parent)
    return path.read_bytes()


def _damaged(folder: Path) -> DamagedError:
    return DamagedError(f"The stored grid in {folder} cannot be read. Import its files again, replacing it.")
