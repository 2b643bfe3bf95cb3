"""Imported grids, and each grid's study in force.

A grid's folder holds `study.json`, which names the import in use and gives the user's list and settings, and
one folder for each import, named after its content. Every change is one atomic replacement of that file.
"""

from __future__ import annotations

import hashlib
import json
import re
import shutil
import time
import uuid
from collections.abc import Callable
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from functools import lru_cache
from itertools import count
from pathlib import Path
from typing import Any

from filelock import FileLock

from tsa_engine.errors import InputError
from tsa_engine.files import (
    DamagedError,
    discard,
    is_sound,
    is_sound_folder,
    partial_folder,
    seal_folder,
    whole_file,
)
from tsa_engine.formats.grid_json import grid_from_json, grid_to_json
from tsa_engine.grid.builtin import BUILT_IN, load_grid
from tsa_engine.grid.contingencies import Contingency, default_contingencies
from tsa_engine.grid.network import Grid
from tsa_engine.simulation.study import Settings, Study

NAME_LENGTH = 40
_PREFIX = "grid-"  # so that no name is one that Windows reserves
_STAGED_S = 24 * 3600
_STUDY, _BEFORE = "study.json", "study-before.json"


@dataclass(frozen=True)
class GridFile:
    name: str
    content: bytes


@dataclass(frozen=True)
class ImportRecord:
    created: str
    files: dict[str, str]  # the user's name for each of `network` and `dynamics`
    report: dict[str, Any]  # the fields of an `ImportReport`


def safe_name(text: str) -> str:
    """What a user typed, or a file's stem, as a name that is safe in an address, a command and a path."""
    return "-".join(re.findall(r"[^\W_]+", text.lower()))[:NAME_LENGTH].strip("-") or "grid"


class Grids:
    def __init__(self, folder: Path) -> None:
        self._root = folder / "grids"
        self._root.mkdir(exist_ok=True)

    def titles(self) -> dict[str, str]:
        """The built-in grids and then the imported ones, by name."""
        stored = (path.parent.name.removeprefix(_PREFIX) for path in self._root.glob(f"{_PREFIX}*/{_STUDY}"))
        return BUILT_IN | {name: name for name in sorted(stored) if name not in BUILT_IN}

    def free_name(self, text: str) -> str:
        """`safe_name`, with a number if a grid has that name."""
        name, used = safe_name(text), self.titles()
        numbered = (f"{name[: NAME_LENGTH - 5].strip('-')}-{number}" for number in count(2))
        return name if name not in used else next(other for other in numbered if other not in used)

    def study(self, name: str) -> Study:
        """One small file is read a call, so an edit shows at once in every process."""
        return _study(self._folder(name), name, self._text(name))

    def record(self, name: str) -> ImportRecord | None:
        """None for a built-in grid."""
        version = self._state(name).get("version")
        return _record(self._folder(name) / version) if version else None

    def original(self, name: str, part: str) -> GridFile:
        """The `network` or `dynamics` file, byte for byte."""
        record = self.record(name)
        if record is None or part not in record.files:
            raise InputError(f"{name} has no {part} file.")
        path = self._folder(name) / self._state(name)["version"] / part
        return GridFile(record.files[part], path.read_bytes())

    def stage(self, content: bytes) -> str:
        """Hold an uploaded file for a day, and give the key to it."""
        (folder := self._root / "staged").mkdir(exist_ok=True)
        key = uuid.uuid4().hex
        with self._lock():
            for path in folder.iterdir():
                if path.stat().st_mtime < time.time() - _STAGED_S:
                    path.unlink()
        (folder / key).write_bytes(content)
        return key

    def staged(self, key: str) -> bytes:
        path = self._root / "staged" / safe_name(key)
        if not path.is_file():
            raise InputError("That file is no longer held. Upload it again.")
        return path.read_bytes()

    def check_name(self, name: str, replacing: bool = False) -> None:
        """Raise `InputError` unless an import may take this name."""
        if name in BUILT_IN or (name in self.titles() and not replacing):
            remedy = "" if name in BUILT_IN else ", or ask for it to be replaced"
            raise InputError(
                f"There is a grid named {name} already. "
                f"Choose another name, such as {self.free_name(name)}{remedy}."
            )

    def add(
        self, grid: Grid, report: dict[str, Any], files: dict[str, GridFile], replacing: bool = False
    ) -> Study:
        """Keep a grid under its name. One that it replaces stays on disk, and hands on its study."""
        name, folder, text = grid.name, self._folder(grid.name), grid_to_json(grid)
        contents = {part: file.content for part, file in files.items()}
        version = hashlib.sha256(b"".join([text.encode(), *contents.values()])).hexdigest()[:16]
        created = datetime.now(UTC).isoformat(timespec="seconds")
        record = ImportRecord(created, {part: file.name for part, file in files.items()}, report)
        contents |= {"grid.json": text.encode(), "record.json": json.dumps(asdict(record)).encode()}
        with self._lock():
            self.check_name(name, replacing)
            state = self._state(name) if name in self.titles() else {}
            try:
                for contingency in _listed(state) or ():
                    contingency.check(grid)
            except InputError as error:
                raise InputError(
                    f"The contingency list of {name} does not fit the new files: {error} "
                    "Nothing was replaced. Mend the list, or import under another name."
                ) from error
            folder.mkdir(exist_ok=True)
            if not is_sound_folder(folder / version):
                with partial_folder(folder) as draft:
                    for file_name, content in contents.items():
                        (draft / file_name).write_bytes(content)
                    seal_folder(draft)
                    discard(folder / version)
                    draft.rename(folder / version)
            (folder / _BEFORE).unlink(missing_ok=True)
            self._put(name, state | {"version": version})
        return self.study(name)

    def delete(self, name: str) -> None:
        """Remove an imported grid with its files, list and settings. Its points and history are kept."""
        with self._lock():
            if name in BUILT_IN:
                raise InputError(f"{name} is built in, and cannot be deleted.")
            self._text(name)
            (self._folder(name) / _STUDY).unlink()
            shutil.rmtree(self._folder(name))

    def edit(self, name: str, change: Callable[[Study], Study]) -> Study:
        """Put in force the list and the settings that `change` makes of the study in force."""
        with self._lock():
            study, before = change(self.study(name)), self._state(name)
            if not study.contingencies:
                raise InputError("That would leave no contingency to judge. The list is unchanged.")
            is_default = study.contingencies == default_contingencies(study.grid)
            listed = None if is_default else [list(vars(each).values()) for each in study.contingencies]
            after = before | {"contingencies": listed, "settings": asdict(study.settings)}
            if after != before:
                self._folder(name).mkdir(exist_ok=True)
                self._put(name, before, _BEFORE)
                self._put(name, after)
            return self.study(name)

    def has_own_list(self, name: str) -> bool:
        return self._state(name).get("contingencies") is not None

    def can_undo(self, name: str) -> bool:
        return (self._folder(name) / _BEFORE).exists()

    def undo(self, name: str) -> Study:
        """Take back the last change of the list or the settings."""
        with self._lock():
            if not self.can_undo(name):
                raise InputError(f"{name} has no change to take back.")
            (self._folder(name) / _BEFORE).replace(self._folder(name) / _STUDY)
            return self.study(name)

    def _put(self, name: str, state: dict[str, Any], file_name: str = _STUDY) -> None:
        with whole_file(self._folder(name) / file_name) as file:
            file.write(json.dumps(state).encode())

    def _state(self, name: str) -> dict[str, Any]:
        return _parse(self._folder(name), self._text(name))

    def _text(self, name: str) -> bytes:
        try:
            return (self._folder(name) / _STUDY).read_bytes()
        except FileNotFoundError:
            if name in BUILT_IN:
                return b"{}"
            raise self._unknown(name) from None

    def _folder(self, name: str) -> Path:
        if name != safe_name(name):
            raise self._unknown(name)
        return self._root / f"{_PREFIX}{name}"

    def _unknown(self, name: str) -> InputError:
        return InputError(f"There is no grid named {name!r}. Choose one of: {', '.join(self.titles())}.")

    def _lock(self) -> FileLock:
        return FileLock(self._root / "change.lock")


def _parse(folder: Path, text: bytes) -> dict[str, Any]:
    try:
        return json.loads(text)
    except ValueError as error:
        raise InputError(f"{folder / _STUDY} is damaged. Restore it from a backup, or remove it.") from error


def _listed(state: dict[str, Any]) -> list[Contingency] | None:
    rows = state.get("contingencies")
    return None if rows is None else [Contingency(*row) for row in rows]


@lru_cache(maxsize=16)
def _study(folder: Path, name: str, text: bytes) -> Study:
    state = _parse(folder, text)
    grid = load_grid(name) if name in BUILT_IN else _grid(folder / state["version"])
    return Study(grid, _listed(state), Settings(**state.get("settings", {})))


@lru_cache(maxsize=16)
def _grid(folder: Path) -> Grid:
    if not is_sound(folder / "grid.json"):
        raise DamagedError(
            f"The stored grid in {folder} cannot be read. Import its files again, replacing it."
        )
    return grid_from_json((folder / "grid.json").read_text("utf-8"))


def _record(folder: Path) -> ImportRecord:
    return ImportRecord(**json.loads((folder / "record.json").read_bytes()))
