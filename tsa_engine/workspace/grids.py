"""Imported grids, and each grid's study in force.

A grid's folder holds `study.json`, which names the import in use and gives the user's list and settings, and
one folder for each import, named after its content. Every change is one atomic replacement of that file.
"""

from __future__ import annotations

import json
import re
import shutil
import time
import uuid
from collections.abc import Callable
from dataclasses import asdict
from functools import lru_cache
from itertools import count
from pathlib import Path
from typing import Any

from filelock import FileLock

from tsa_engine.errors import InputError
from tsa_engine.files import (
    whole_file,
)
from tsa_engine.grid.builtin import BUILT_IN, load_grid
from tsa_engine.grid.contingencies import Contingency, default_contingencies
from tsa_engine.grid.network import Grid
from tsa_engine.simulation.study import Settings, Study
from tsa_engine.workspace.batches import layout_of
from tsa_engine.workspace.database import Database
from tsa_engine.workspace.grid_files import (
    GridFile,
    ImportRecord,
    store_import,
    stored_file,
    stored_grid,
    stored_record,
)
from tsa_engine.workspace.live.state import FeedState

NAME_LENGTH = 40
_PREFIX = "grid-"  # so that no name is one that Windows reserves
_STAGED_S = 24 * 3600
_STUDY, _BEFORE = "study.json", "study-before.json"


def safe_name(text: str) -> str:
    """What a user typed, or a file's stem, as a name that is safe in an address, a command and a path."""
    return "-".join(re.findall(r"[^\W_]+", text.lower()))[:NAME_LENGTH].strip("-") or "grid"


class Grids:
    def __init__(self, database: Database) -> None:
        self._database, self._root = database, database.path.parent / "grids"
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
        return stored_record(self._folder(name) / version) if version else None

    def original(self, name: str, part: str) -> GridFile:
        """The `network` or `dynamics` file, byte for byte."""
        version = self._state(name).get("version")
        if not version or not (file := stored_file(self._folder(name) / version, part)):
            raise InputError(f"{name} has no {part} file.")
        return file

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
        name, folder = grid.name, self._folder(grid.name)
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
            if state:
                self._check_history_fits(grid)
            folder.mkdir(exist_ok=True)
            version = store_import(folder, grid, report, files)
            (folder / _BEFORE).unlink(missing_ok=True)
            self._put(name, state | {"version": version})
        return self.study(name)

    def delete(self, name: str) -> None:
        """Remove an imported grid with its files, list and settings. Its points and history are kept."""
        with self._lock():
            if name in BUILT_IN:
                raise InputError(f"{name} is built in, and cannot be deleted.")
            self._text(name)
            feed = FeedState(self._database, name)
            if feed.is_in_use:
                raise InputError(
                    f"{name} has a live feed. End its feed first, so that no alarm goes unseen: "
                    "on the Overview, under Feed."
                )
            feed.disconnect()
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

    def _check_history_fits(self, grid: Grid) -> None:
        """Sections that a feed brought may exist nowhere else, and are read only against their own layout."""
        try:
            layout = layout_of(self.study(grid.name).grid)
        except InputError:  # the damaged grid is being mended
            return
        query = "SELECT 1 FROM batches WHERE layout = ? AND kind = 'own' AND size > 0"
        if layout != layout_of(grid) and self._database.query(query, layout):
            raise InputError(
                f"The new files have other loads, units or branches than the history of {grid.name}, which "
                "would be hidden. Nothing was replaced. Import them under another name."
            )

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
    grid = load_grid(name) if name in BUILT_IN else stored_grid(folder / state["version"], name)
    return Study(grid, _listed(state), Settings(**state.get("settings", {})))
