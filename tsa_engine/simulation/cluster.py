"""Running a study's work on a dask.distributed cluster, through the functions that run it here."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache, partial
from itertools import islice
from typing import Any, NamedTuple, TypeVar

from tsa_engine.compiled import parallel_map
from tsa_engine.errors import InputError
from tsa_engine.formats.grid_json import grid_from_json, grid_to_json
from tsa_engine.grid.contingencies import Contingency
from tsa_engine.simulation.study import Settings, Study

T = TypeVar("T")
R = TypeVar("R")

PATIENCE_S = 20  # for the scheduler to answer, and again for its first worker
_QUEUED_A_THREAD = 2
_client: ContextVar[Any] = ContextVar("client", default=None)


@contextmanager
def use_scheduler(address: str) -> Iterator[None]:
    """Within this block, the calling thread's data sets and assessments are simulated by the cluster."""
    try:
        import distributed
    except ImportError:
        raise InputError(
            "A scheduler needs the extra `cluster`: pip install 'swingwatch[cluster]'."
        ) from None
    try:
        client = distributed.Client(address, timeout=PATIENCE_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No dask scheduler answers at {address}. Give it as tcp://HOST:8786.") from error
    with client:
        try:
            client.wait_for_workers(1, timeout=PATIENCE_S)
        except TimeoutError:
            raise InputError(f"The scheduler at {address} has no workers.") from None
        token = _client.set(client)
        try:
            yield
        except distributed.KilledWorker as error:
            raise InputError("Workers keep dying on one part of the job. See their logs.") from error
        except distributed.client.FutureCancelledError as error:
            raise InputError(f"The scheduler at {address} went away before the job was done.") from error
        finally:
            _client.reset(token)


def spread(function: Callable[[Study, T], R], study: Study, items: Iterable[T]) -> Iterator[R]:
    """`function(study, item)` for each item, in order. `items` may be endless: only a few are taken ahead.

    The function must be importable, and its result depend on its arguments alone: what a lost worker held
    is done again by another.
    """
    client = _client.get()
    if client is None:
        yield from (function(study, item) for item in items)
        return
    # A task's result, not scattered data, so that the scheduler can make it again.
    shipped = client.submit(
        _Recipe, study.fingerprint, grid_to_json(study.grid), study.contingencies, study.settings
    )
    waiting: deque[Any] = deque()
    remaining = iter(items)
    while True:
        room = _QUEUED_A_THREAD * max(sum(client.nthreads().values()), 1) - len(waiting)
        for item in islice(remaining, max(room, 0)):
            waiting.append(client.submit(_run, function, shipped, item, pure=False))
        if not waiting:
            return
        yield waiting.popleft().result()


def share(function: Callable[[Study, T], R], study: Study, items: Sequence[T]) -> list[R]:
    """`spread`, for items too small to keep this machine's cores busy one at a time."""
    if _client.get() is None:
        return parallel_map(partial(function, study), items)
    return list(spread(function, study, items))


class _Recipe(NamedTuple):
    """A study without its compiled code, which each worker makes for its own processor."""

    fingerprint: str
    grid_json: str
    contingencies: tuple[Contingency, ...]
    settings: Settings


def _run(function: Callable[[Study, T], R], recipe: _Recipe, item: T) -> R:
    return function(_study_of(recipe), item)


@lru_cache(maxsize=4)
def _study_of(recipe: _Recipe) -> Study:
    study = Study(grid_from_json(recipe.grid_json), recipe.contingencies, recipe.settings)
    if study.fingerprint != recipe.fingerprint:
        raise InputError("A worker has another version of Swingwatch. Install this one on every machine.")
    return study
