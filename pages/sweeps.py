"""The server's sweeps of large grids. One thread works on them a slice at a time, the latest first."""

from __future__ import annotations

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass

from tsa_engine.assessment.sweep import SoFar

_KEPT, _CARRIED_ON = 32, 3  # the others rest until they are wanted again


@dataclass
class _Entry:
    steps: Iterator[SoFar]
    state: SoFar
    error: Exception | None = None


_entries: OrderedDict[Hashable, _Entry] = OrderedDict()
_changed = threading.Condition()
_starting = threading.Lock()


def so_far(key: Hashable, begin: Callable[[], Iterator[SoFar]]) -> SoFar:
    """What is known now. The sweep is begun if it is new, and goes on whether or not anybody asks again."""
    with _starting:
        entry = _entries.get(key)
        if entry is None:
            steps = begin()
            entry = _Entry(steps, next(steps))
        with _changed:
            if not _worker.is_alive():
                _worker.start()
            if entry.error:
                del _entries[key]  # the next request starts afresh
                raise entry.error
            _entries[key] = entry
            _entries.move_to_end(key)
            if len(_entries) > _KEPT:
                _entries.popitem(last=False)
            _changed.notify()
            return entry.state


def _next_entry() -> _Entry | None:
    recent = list(_entries.values())[::-1][:_CARRIED_ON]
    return next((entry for entry in recent if not (entry.state.done or entry.error)), None)


def _work() -> None:
    while True:
        with _changed:
            entry = _changed.wait_for(_next_entry)
        assert entry
        try:
            entry.state = next(entry.steps)
        except Exception as error:
            entry.error = error


_worker = threading.Thread(target=_work, name="sweeps", daemon=True)
