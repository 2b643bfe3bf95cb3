"""Timing a piece of work, and watching the processes that do it."""

from __future__ import annotations

import statistics
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import TypeVar

import psutil

T = TypeVar("T")
Clock = Callable[[], float]

_SAMPLE_S = 0.02
_SAMPLES_A_CENSUS = 12  # finding a process's children reads the whole process table


def timed(work: Callable[[], T], clock: Clock = time.process_time) -> tuple[T, float]:
    began_s = clock()
    return work(), clock() - began_s


def median_s(work: Callable[[], object], repeats: int = 5, clock: Clock = time.process_time) -> float:
    """One more call comes first, to warm up, and is not counted."""
    work()
    return statistics.median(timed(work, clock)[1] for _ in range(repeats))


def wait_until(done: Callable[[], object], every_s: float = 0.02, patience_s: float = 3600) -> None:
    deadline_s = time.monotonic() + patience_s
    while not done():
        if time.monotonic() > deadline_s:
            raise TimeoutError(f"No result in {patience_s:.0f} s.")
        time.sleep(every_s)


@dataclass
class Usage:
    wall_s: float = 0.0
    cpu_s: float = 0.0
    peak_mb: float = 0.0
    sign_s: float | None = None  # until a page first shows its result or its progress


@contextmanager
def watching(pid: int) -> Iterator[Usage]:
    """What a process and its descendants use during the block. Memory is the sum of their resident sets."""
    usage, root, over = Usage(), psutil.Process(pid), threading.Event()
    family = [root]
    spent_s: dict[psutil.Process, float] = {}

    def sample(census: bool) -> None:
        resident = 0
        with suppress(psutil.NoSuchProcess):
            family[1:] = root.children(recursive=True) if census else family[1:]
        for member in family:
            with suppress(psutil.NoSuchProcess):
                spent_s[member] = sum(member.cpu_times()[:2])
                resident += member.memory_info().rss
        usage.peak_mb = max(usage.peak_mb, resident / 1e6)

    def keep_sampling() -> None:
        count = 0
        while not over.wait(_SAMPLE_S):
            count += 1
            sample(census=count % _SAMPLES_A_CENSUS == 0)

    sample(census=True)
    before_s, began_s = sum(spent_s.values()), time.perf_counter()
    sampler = threading.Thread(target=keep_sampling)
    sampler.start()
    try:
        yield usage
    finally:
        usage.wall_s = time.perf_counter() - began_s
        over.set()
        sampler.join()
        sample(census=True)
        usage.cpu_s = sum(spent_s.values()) - before_s
