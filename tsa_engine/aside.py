"""Running Python-heavy work in a process of its own, so that a server's other threads keep their pace."""

from __future__ import annotations

import multiprocessing
import signal
import threading
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any, TypeVar

R = TypeVar("R")

_NICENESS = 10


def aside(function: Callable[..., R], *arguments: Any) -> R:
    """`function(*arguments)`. A main thread and a worker have nobody to hold up, and call it themselves."""
    if threading.current_thread() is threading.main_thread() or multiprocessing.current_process().daemon:
        return function(*arguments)
    from loky.backend import get_context, reduction

    context = get_context("loky")
    near, far = context.Pipe()
    process = context.Process(target=_answer, args=(far,), daemon=True)
    process.start()
    far.close()
    try:
        with near:
            near.send_bytes(reduction.dumps((function, arguments)))
            result, error = near.recv()
    except (EOFError, ConnectionError):
        raise MemoryError from None  # the usual reason for the system to end a process
    finally:
        process.join()
    if error:
        raise error
    return result


def give_way(niceness: int) -> None:
    """Rank this process below the server, and leave Ctrl-C to the server."""
    import psutil

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    process = psutil.Process()
    if psutil.WINDOWS:
        process.nice(
            psutil.BELOW_NORMAL_PRIORITY_CLASS if niceness <= _NICENESS else psutil.IDLE_PRIORITY_CLASS
        )
    else:
        process.nice(min(process.nice() + niceness, 19))


def _answer(caller: Connection) -> None:
    give_way(_NICENESS)
    with suppress(EOFError, ConnectionError):  # the caller has been stopped
        function, arguments = caller.recv()
        try:
            caller.send((function(*arguments), None))
        except Exception as error:
            caller.send((None, error))
