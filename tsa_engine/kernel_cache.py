"""numba's files of machine code, with checksums. Alone, it fails on a short file and runs a changed one."""

from __future__ import annotations

import io
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from numba.core.caching import IndexDataCacheFile

from tsa_engine.files import is_sound, write_sealed


def check_cache_of(dispatcher: Any) -> None:
    dispatcher._cache._cache_file.__class__ = _CheckedFiles


class _CheckedFiles(IndexDataCacheFile):
    """Whatever cannot be trusted is compiled again.

    An entry holds its own key, since two processes that compile at once can give two entries one file name.
    """

    def save(self, key: Any, data: Any) -> None:
        with suppress(OSError):  # a full disk only costs the next start its speed
            super().save(key, (key, data))

    def load(self, key: Any) -> Any:
        stored_key, data = super().load(key) or (None, None)
        return data if stored_key == key else None

    def _load_index(self) -> dict[Any, str]:
        return super()._load_index() if is_sound(Path(self._index_path)) else {}

    def _load_data(self, name: str) -> Any:
        return super()._load_data(name) if is_sound(Path(self._data_path(name))) else None

    @contextmanager
    def _open_for_write(self, filepath: str) -> Iterator[io.BytesIO]:
        yield (buffer := io.BytesIO())
        write_sealed(Path(filepath), buffer.getvalue())
