"""The server's threads that keep every feed going, whether or not a browser is open.

Of several servers on one workspace, whichever holds the lock does the feeds' work, and another takes over
when it stops. Each kind of work on each grid has a thread, so that a slow verdict holds up nothing else.
"""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Callable

from filelock import FileLock, Timeout

from tsa_engine.errors import InputError
from tsa_engine.workspace.live.feed import Feed
from tsa_engine.workspace.live.folder import FolderWatch
from tsa_engine.workspace.live.outlook import renew_forecast
from tsa_engine.workspace.live.replay import Replay
from tsa_engine.workspace.workspace import Workspace

REPLAY_TREND = 48  # sections shown before the one in view
_PAUSE_S, _LOOK_S, _WATCHED_S, _RETRY_S = 0.25, 0.07, 5.0, 10.0


class Monitor:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.revision = 0  # rises when this server has changed something on display
        self._lock = FileLock(workspace.folder / "monitor.lock", thread_local=False)
        self._guard, self._stopping = threading.Lock(), threading.Event()
        self._threads: dict[tuple[str, str], tuple[threading.Thread, threading.Event]] = {}
        self._folders: dict[str, FolderWatch] = {}
        self._studies: dict[str, str] = {}
        self._watched: dict[str, float] = {}

    def start(self) -> None:
        self._ensure("", self._supervise, _PAUSE_S)

    def stop(self) -> None:
        self._stopping.set()
        self.changed()
        for thread, _ in list(self._threads.values()):
            thread.join()
        self._lock.release()

    def feed(self, grid_name: str) -> Feed:
        """The grid's feed under the study now in force. Do not keep it."""
        return Feed(self.workspace.study(grid_name), self.workspace)

    def changed(self) -> None:
        """Call after writing to a feed or a replay, so that neither the work nor the display waits."""
        self.revision += 1
        for _, wake in list(self._threads.values()):
            wake.set()

    def watch_replay(self, grid_name: str) -> None:
        """A replay moves on only for some seconds after someone has looked at it."""
        self._watched[grid_name] = time.monotonic()
        self._ensure(grid_name, self._play, 2 * _LOOK_S)

    def _supervise(self, _grid_name: str) -> bool:
        try:
            if not self._lock.is_locked:
                self._lock.acquire(blocking=False)
        except Timeout:
            return False
        query = "SELECT grid, json_extract(settings, '$.folder') FROM feeds"
        for grid_name, folder in self.workspace.database.query(query):
            for work in (self._assess, self._catch_up, self._check_age):
                self._ensure(grid_name, work, _PAUSE_S)
            self._ensure(grid_name, self._renew_forecast, 2 * _PAUSE_S)
            self._ensure(grid_name, self._retry, _PAUSE_S)
            if folder:
                self._ensure(grid_name, self._look, _LOOK_S)
        return False

    def _assess(self, grid_name: str) -> bool:
        return self.feed(grid_name).assess_newest()

    def _catch_up(self, grid_name: str) -> bool:
        feed = self.feed(grid_name)
        if self._studies.get(grid_name) != feed.study.fingerprint and not feed.waiting():
            feed.history.keep_assessed()  # a job renews the verdicts that an earlier study gave
            self._studies[grid_name] = feed.study.fingerprint
        return feed.catch_up()

    def _retry(self, grid_name: str) -> bool:
        self._stopping.wait(_RETRY_S)  # even when woken, as by every new section
        return not self._stopping.is_set() and self.feed(grid_name).retry_failed()

    def _renew_forecast(self, grid_name: str) -> bool:
        return renew_forecast(self.feed(grid_name))

    def _check_age(self, grid_name: str) -> bool:
        return self.feed(grid_name).check_age()

    def _look(self, grid_name: str) -> bool:
        time.sleep(_LOOK_S / 2)  # even when woken: a file must have time to show that it is growing
        feed = self.feed(grid_name)
        if not (folder := feed.settings.folder):
            return False
        if grid_name not in self._folders or self._folders[grid_name].folder != folder:
            self._folders[grid_name] = FolderWatch(feed)
        return self._folders[grid_name].look(feed)

    def _play(self, grid_name: str) -> bool:
        if time.monotonic() - self._watched[grid_name] > _WATCHED_S:
            return False
        replay = Replay(self.feed(grid_name))
        if replay.position() is None and replay.starts_by_itself():
            replay.start("demo", unless_started=True)
        return replay.step() or replay.fill_trend(REPLAY_TREND)

    def _ensure(self, grid_name: str, work: Callable[[str], bool], pause_s: float) -> None:
        with self._guard:
            if (key := (grid_name, work.__name__)) not in self._threads and not self._stopping.is_set():
                wake = threading.Event()
                arguments = grid_name, work, pause_s, wake
                thread = threading.Thread(target=self._repeat, args=arguments, name="".join(key), daemon=True)
                self._threads[key] = thread, wake
                thread.start()

    def _repeat(
        self, grid_name: str, work: Callable[[str], bool], pause_s: float, wake: threading.Event
    ) -> None:
        complaint = ""
        while not self._stopping.is_set():
            wake.clear()
            try:
                if work(grid_name):
                    self.changed()
                else:
                    wake.wait(pause_s)
                complaint = ""
            except Exception as error:  # the display ages meanwhile, and says so
                is_deleted = isinstance(error, InputError) and grid_name not in self.workspace.grid_titles()
                if repr(error) != complaint and not is_deleted:
                    logging.getLogger(__name__).exception("The feed of %s is held up", grid_name)
                complaint = repr(error)
                self._stopping.wait(1)
