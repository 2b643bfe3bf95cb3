"""Compiling numba kernels, keeping them on disk without going stale, and running them on all cores."""

from __future__ import annotations

import hashlib
import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numba
import platformdirs
from numba.extending import register_jitable

from tsa_engine.kernel_cache import check_cache_of

F = TypeVar("F", bound=Callable[..., Any])
T = TypeVar("T")
R = TypeVar("R")

PACKAGE = Path(__file__).parent
# Division by zero gives inf, as in NumPy, and NaN survives, so that failures can be seen.
_OPTIONS = {"error_model": "numpy", "fastmath": {"contract", "arcp", "nsz"}}


def cache_folder() -> Path:
    """Where generated code and converted grids are kept. It is safe to delete."""
    return Path(os.environ.get("TSA_CACHE") or platformdirs.user_cache_dir("swingwatch"))


@cache
def source_digest(folder: Path) -> str:
    """A digest of this file and of every module under `folder` that holds compiled code."""
    sources = (path.read_bytes() for path in [Path(__file__), *sorted(folder.rglob("*.py"))])
    marks = (b"@inlined", b"@kernel", b"@equation", b"import numba", b"from numba")
    return hashlib.sha256(b"".join(s for s in sources if any(m in s for m in marks))).hexdigest()[:16]


def inlined(function: F) -> F:
    """Plain Python when called from Python; compiled into the caller, with no allocation, from a kernel."""
    return register_jitable(forceinline=True, _nrt=False, **_OPTIONS)(function)


def kernel(function: F) -> F:
    """Compile on first use, release the GIL, and keep the machine code on disk.

    numba's cache only notices edits to the kernel's own file. It names entries after the function, so
    a digest in that name makes it notice edits to callees as well.
    """
    function.__qualname__ += f"_{source_digest(PACKAGE)}"
    dispatcher = numba.njit(cache=True, nogil=True, **_OPTIONS)(function)
    check_cache_of(dispatcher)
    return dispatcher


def thread_count() -> int:
    """`TSA_THREADS`, or else every core that this process may use."""
    return int(os.environ.get("TSA_THREADS") or numba.config.NUMBA_DEFAULT_NUM_THREADS)


_worker = threading.local()


def free_threads() -> int:
    """How many threads a `parallel_map` from here would use: within one, work stays where it is."""
    return 1 if hasattr(_worker, "busy") else thread_count()


@cache
def _pool(threads: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(threads, "tsa", initializer=lambda: setattr(_worker, "busy", True))


def parallel_map(function: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """`map` on a thread pool. Unlike numba's own threading, any number of requests may call it at once."""
    if len(items) < 2 or free_threads() == 1:
        return [function(item) for item in items]
    return list(_pool(thread_count()).map(function, items))
