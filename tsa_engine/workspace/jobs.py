"""Long work, done in worker processes and recorded in the workspace so that it survives a restart.

There is one worker a priority, and each job is a thread in it: jobs of one priority share the cores, and
the operating system ranks the priorities below the server and among themselves.
"""

from __future__ import annotations

import json
import logging
import os
import pkgutil
import sqlite3
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from enum import IntEnum
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, Literal, TypeVar

from filelock import FileLock
from loky.backend import get_context

from tsa_engine.aside import give_way
from tsa_engine.failures import known_cause, plain_message
from tsa_engine.workspace.database import Database

T = TypeVar("T")

_UNFINISHED = "state IN ('queued', 'running')"
_RETRY_S = 1.0


class Priority(IntEnum):
    """How much nicer than the server a worker is."""

    UPLOAD = 10
    TRAINING = 19


Progress = Callable[[int, int, str], None]
"""Called by a task with (done, total, message). It raises once the job has been cancelled."""


@dataclass(frozen=True)
class Task:
    """A kind of job. `run(folder, progress, **arguments)` must carry on from whatever it stored before."""

    run: Callable[..., None]
    priority: Priority

    @property
    def name(self) -> str:
        return f"{self.run.__module__}:{self.run.__qualname__}"


def task(priority: Priority) -> Callable[[Callable[..., None]], Task]:
    """Make a module-level function a kind of job."""
    return lambda run: Task(run, priority)


@dataclass(frozen=True)
class Job:
    id: int
    task: str
    arguments: str  # JSON
    state: Literal["queued", "running", "done", "cancelled", "failed"]
    done: int
    total: int
    message: str  # what it is doing, or why it failed

    @property
    def active(self) -> bool:
        return self.state in ("queued", "running")


class Jobs:
    """A job is known by its task and arguments, so that asking twice does the work once."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._workers: dict[Priority, _Worker] = {}
        self._guard = threading.Lock()
        self._takes_over = False

    def submit(self, task: Task, **arguments: Any) -> Job:
        """Start a job, or start it again if it has ended. The arguments are stored as JSON."""
        self._bury_workers()
        key = (task.name, json.dumps(arguments, sort_keys=True))
        started = self._database.query(
            "INSERT INTO jobs (task, arguments, state) VALUES (?, ?, 'queued') "
            f"ON CONFLICT DO UPDATE SET state = 'queued', message = '' WHERE NOT {_UNFINISHED} RETURNING id",
            *key,
        )
        for row in started:
            self._send(row["id"], task.priority)
        return self._select("task = ? AND arguments = ?", *key)[0]

    def find(self, task: Task, **arguments: Any) -> Job | None:
        jobs = self._select("task = ? AND arguments = ?", task.name, json.dumps(arguments, sort_keys=True))
        return jobs[0] if jobs else None

    def unfinished(self) -> list[Job]:
        return self._select(_UNFINISHED)

    def cancel(self, job_id: int) -> None:
        """The task stops when it next reports progress. What it has stored is kept."""
        _end(self._database, job_id, "cancelled", "")

    def resume_unfinished(self) -> None:
        """Carry on with the unfinished jobs, and from now on with any that another process leaves behind."""
        self._takes_over = True
        self.unfinished()

    def stop_workers(self) -> None:
        """Stop at once, as at exit. Unfinished jobs wait for `resume_unfinished`."""
        with self._guard:
            self._takes_over = False
            while self._workers:
                _, worker = self._workers.popitem()
                worker.process.terminate()
                worker.process.join()

    def _select(self, condition: str, *values: Any) -> list[Job]:
        self._bury_workers()
        rows = self._database.query(f"SELECT * FROM jobs WHERE {condition} ORDER BY id", *values)
        jobs = [Job(**row) for row in rows]
        for job in jobs:
            if self._takes_over and job.active:
                self._stand_by(job)
        return jobs

    def _stand_by(self, job: Job) -> None:
        """Have a worker wait for the job's lock, which falls free if the process that runs it dies."""
        if any(job.id in worker.job_ids for worker in list(self._workers.values())):
            return
        try:
            priority = pkgutil.resolve_name(job.task).priority
        except (ImportError, AttributeError):
            _end(
                self._database, job.id, "failed", "Another release of Swingwatch began this. Start it again."
            )
        else:
            self._send(job.id, priority)

    def _send(self, job_id: int, priority: Priority) -> None:
        with self._guard:
            if priority not in self._workers:
                self._workers[priority] = _Worker(self._database.path.parent, priority)
            self._workers[priority].send(job_id)

    def _bury_workers(self) -> None:
        """Fail the jobs of a worker that has died, so that none seems to run for ever."""
        with self._guard:
            for priority, worker in list(self._workers.items()):
                if not worker.process.is_alive():
                    text = (
                        f"The worker process stopped with exit code {worker.process.exitcode}, perhaps for "
                        "lack of memory. What it had stored is kept."
                    )
                    for job_id in worker.job_ids:
                        _end(self._database, job_id, "failed", text)
                    del self._workers[priority]


class _Worker:
    """The server's handle on a worker. Loky spawns it without importing the server's main module."""

    def __init__(self, folder: Path, priority: Priority) -> None:
        context = get_context("loky")
        inbox, self._outbox = context.Pipe(duplex=False)
        self.job_ids: set[int] = set()
        self.process = context.Process(target=_serve, args=(folder, priority, inbox), daemon=True)
        self.process.start()
        inbox.close()

    def send(self, job_id: int) -> None:
        self.job_ids.add(job_id)
        with suppress(BrokenPipeError):  # a dead worker's jobs are failed when they are next read
            self._outbox.send(job_id)


class _CancelledError(Exception):
    pass


def _serve(folder: Path, priority: Priority, inbox: Connection) -> None:
    """Run the jobs that arrive, and die with the server, however it ends: its pipe then closes."""
    give_way(priority)
    database = Database(folder)
    with suppress(EOFError, BrokenPipeError):
        while True:
            threading.Thread(target=_run, args=(database, inbox.recv()), daemon=True).start()
    os._exit(0)


def _run(database: Database, job_id: int) -> None:
    """Whoever holds a job's lock runs it. The lock falls free with its process, and the next takes over."""

    def progress(done: int, total: int, message: str) -> None:
        if not database.query(
            "UPDATE jobs SET done = ?, total = ?, message = ? "
            "WHERE id = ? AND state = 'running' RETURNING id",
            *(done, total, message, job_id),
        ):
            raise _CancelledError

    def end(state: str, message: str) -> None:
        # A job that was cancelled and submitted again meanwhile is `queued`, and belongs to the next thread.
        statement = "UPDATE jobs SET state = ?, message = ? WHERE id = ? AND state = 'running'"
        _once_there_is_room(lambda: database.query(statement, state, message, job_id))

    folder = database.path.parent
    with _once_there_is_room(FileLock(folder / "jobs" / f"{job_id}.lock").acquire):
        claim = f"UPDATE jobs SET state = 'running' WHERE id = ? AND {_UNFINISHED} RETURNING task, arguments"
        for name, arguments in _once_there_is_room(lambda: database.query(claim, job_id)):
            try:
                pkgutil.resolve_name(name).run(folder, progress, **json.loads(arguments))
            except _CancelledError:
                pass
            except Exception as error:
                if known_cause(error) is None:
                    logging.getLogger(__name__).exception("Job %d failed", job_id)
                end("failed", plain_message(error))
            else:
                end("done", "")


def _once_there_is_room(write: Callable[[], T]) -> T:
    """A job whose start or end a full disk kept from the record would seem to run for ever."""
    while True:
        with suppress(sqlite3.OperationalError, OSError):
            return write()
        time.sleep(_RETRY_S)


def _end(database: Database, job_id: int, state: str, message: str) -> None:
    database.query(
        f"UPDATE jobs SET state = ?, message = ? WHERE id = ? AND {_UNFINISHED}", state, message, job_id
    )
