"""Each grid's channel mapping, made once and kept."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Collection
from pathlib import Path

from filelock import FileLock

from tsa_engine.errors import InputError
from tsa_engine.files import whole_file
from tsa_engine.formats.channel_maps import ChannelMap, Source
from tsa_engine.grid.network import Grid
from tsa_engine.workspace.workspace import Workspace


def kept_map(workspace: Workspace, grid: Grid) -> dict[str, Source]:
    path = _path(workspace, grid)
    try:
        stored = json.loads(path.read_text("utf-8")) if path.exists() else {}
        return {column: Source(*source) for column, source in stored.items()}
    except (ValueError, TypeError, AttributeError) as error:
        raise InputError(f"The channel mapping in {path} is damaged. Delete it, and map again.") from error


def keep_map(workspace: Workspace, grid: Grid, columns: Collection[str], sources: ChannelMap) -> None:
    """Replace what is kept for these columns. Other recorders' columns stay as they are."""
    with FileLock(workspace.folder / "channels.lock"):
        others = {column: s for column, s in kept_map(workspace, grid).items() if column not in columns}
        path = _path(workspace, grid)
        path.parent.mkdir(exist_ok=True)
        with whole_file(path) as file:
            file.write(json.dumps({**others, **sources}, indent=1).encode())


def _path(workspace: Workspace, grid: Grid) -> Path:
    return workspace.folder / "channels" / f"{hashlib.sha256(grid.name.encode()).hexdigest()[:16]}.json"
