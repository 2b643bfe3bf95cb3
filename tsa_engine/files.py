"""Files and folders that appear whole or not at all, and checksums that show later damage."""

from __future__ import annotations

import hashlib
import os
import shutil
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import BinaryIO

from tsa_engine.errors import InputError

PARTIAL = ".swingwatch-partial-"
ABANDONED_AFTER_S = 3600
_SEAL = ".sha256"


class DamagedError(InputError):
    """Something stored is no longer as it was written."""


@contextmanager
def partial_path(folder: Path) -> Iterator[Path]:
    """A free name in `folder` to write a file or a folder under. What is still there afterwards is removed.

    So is what killed processes left under such names, once nothing has written to it for an hour.
    """
    for leftover in folder.glob(f"{PARTIAL}*"):
        with suppress(OSError):
            if time.time() - leftover.stat().st_mtime > ABANDONED_AFTER_S:
                _remove(leftover)
    path = folder / f"{PARTIAL}{uuid.uuid4().hex}"
    try:
        yield path
    finally:
        _remove(path)


@contextmanager
def whole_file(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once it is complete and on the disk."""
    with partial_path(path.parent) as partial:
        with partial.open("xb") as file:
            if path.exists():
                partial.chmod(path.stat().st_mode)
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)


@contextmanager
def partial_folder(parent: Path) -> Iterator[Path]:
    """An empty folder to fill, `seal_folder` and rename."""
    with partial_path(parent) as folder:
        folder.mkdir(parents=True)
        yield folder


def seal_folder(folder: Path) -> None:
    """Give every file its checksum, and see both onto the disk."""
    for path in _files(folder):
        _seal_of(path).write_text(checksum(path), "ascii")
    for path in _files(folder):
        with path.open("rb+") as file:
            os.fsync(file.fileno())


def write_sealed(path: Path, content: bytes) -> None:
    """For what can be made again: stopped between the file and its checksum, it counts as damaged."""
    path.parent.mkdir(parents=True, exist_ok=True)
    for target, data in ((path, content), (_seal_of(path), hashlib.sha256(content).hexdigest().encode())):
        with whole_file(target) as file:
            file.write(data)


def is_sound(path: Path) -> bool:
    """Whether a sealed file is there and as it was written. It is read again only after it has changed."""
    try:
        return _seal_of(path).read_bytes() == checksum(path).encode()
    except FileNotFoundError:
        return False


def is_sound_folder(folder: Path) -> bool:
    """Whether every file of a sealed folder is sound, and none has been lost from beside its checksum."""
    paths = {path.with_name(path.name.removesuffix(_SEAL)) for path in _files(folder)}
    return bool(paths) and all(map(is_sound, paths))


def checksum(path: Path) -> str:
    status = path.stat()
    return _checksum(path, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


def discard(folder: Path) -> None:
    """Remove a folder, so that a kill leaves no half of it under its name."""
    with suppress(OSError), partial_path(folder.parent) as partial:  # on Windows, a reader may hold it
        folder.rename(partial)


@lru_cache(maxsize=4096)
def _checksum(path: Path, *_state: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _seal_of(path: Path) -> Path:
    return path.with_name(path.name + _SEAL)


def _files(folder: Path) -> list[Path]:
    return [path for path in folder.rglob("*") if path.is_file()]


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)
