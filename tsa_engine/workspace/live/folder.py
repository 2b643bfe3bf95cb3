"""Taking in the tables that an energy management system exports to a folder. Files are only ever read."""

from __future__ import annotations

import os
import stat
from collections import deque
from pathlib import Path

from tsa_engine.errors import InputError
from tsa_engine.formats.tables import Table
from tsa_engine.workspace.live.feed import Feed
from tsa_engine.workspace.live.settings import ROOT_VARIABLE, SECOND_NS, lies_within
from tsa_engine.workspace.live.stamped import file_table

MAX_BYTES = 50_000_000
PATIENCE_S = 3  # how long a file that cannot be used is given to be finished
_SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".xlsx", ".xls", ".parquet")
_SWEEP_S, _BACKLOG_S, _TURN_S = 10, 60, 0.3
_SMALL_FOLDER = 200

State = tuple[int, int, int]  # time of writing, size, time of any change


class FolderWatch:
    """Call `look` a few times a second. A file is read once it is the same at two looks."""

    def __init__(self, feed: Feed) -> None:
        self.folder = feed.settings.folder
        rows = feed.database.query("SELECT path, state FROM watched_files WHERE grid = ?", feed.grid.name)
        self._done = {
            Path(path).name: tuple(map(int, state.split()))
            for path, state in rows
            if Path(path).parent == Path(self.folder)
        }
        self._seen: dict[str, State] = {}
        self._doubted: dict[str, tuple[int, State]] = {}  # since when, and as what it was last read
        self._recent: deque[str] = deque(maxlen=16)
        self._swept_ns = 0

    def look(self, feed: Feed) -> bool:
        """Whether anything was read."""
        began_ns, problem = feed.clock(), ""
        try:
            changed = self._changed(feed, began_ns)
        except OSError as error:
            changed, problem = {}, f"The folder {self.folder} cannot be read: {error.strerror}."
        if problem != feed.folder_problem:
            feed.database.query("UPDATE feeds SET folder_problem = ? WHERE grid = ?", problem, feed.grid.name)
        steady = [name for name, state in changed.items() if self._seen.get(name) == state]
        self._seen, any_read = changed, False
        # The oldest pins the columns. After that, the newest matters most.
        steady.sort(key=lambda name: (changed[name][0], name), reverse=True)
        for name in steady if feed.columns else steady[-1:] + steady[:-1]:
            any_read |= self._take(feed, name, changed[name])
            if feed.clock() - began_ns > _TURN_S * SECOND_NS:
                break
        return any_read

    def _changed(self, feed: Feed, now_ns: int) -> dict[str, State]:
        """In a large folder, a file that was read long ago is looked at again only now and then."""
        names = set(os.listdir(self.folder))  # noqa: PTH208  # a Path for each is several times slower
        sweep = abs(now_ns - self._swept_ns) > _SWEEP_S * SECOND_NS
        if sweep:
            self._swept_ns = now_ns
            with feed.database.transaction() as connection:
                for name in self._done.keys() - names:
                    del self._done[name]
                    query = "DELETE FROM watched_files WHERE grid = ? AND path = ?"
                    connection.execute(query, (feed.grid.name, self._path(name)))
        elif len(names) > _SMALL_FOLDER:
            names = (names - self._done.keys()) | (names & {*self._recent, *self._seen})
        changed = {}
        for name in names:
            if name.lower().endswith(_SUFFIXES) and not name.startswith((".", "~")):
                state = self._state(name)
                if state and state != self._done.get(name):
                    changed[name] = state
        return changed

    def _take(self, feed: Feed, name: str, state: State) -> bool:
        now_ns = feed.clock()
        doubted_ns, tried = self._doubted.get(name, (now_ns, None))
        is_old = now_ns - state[0] > _BACKLOG_S * SECOND_NS
        is_final = now_ns - doubted_ns >= PATIENCE_S * SECOND_NS
        if tried == state and not is_final:
            return False
        content, problem = b"", ""
        title = os.fsencode(name).decode(errors="replace")
        try:
            if not lies_within(Path(self.folder, name), feed.root):
                problem = f"{title} is not read, since it lies outside {feed.root} ({ROOT_VARIABLE})."
            elif state[1] > MAX_BYTES:
                problem = f"{title} is larger than {MAX_BYTES / 1e6:.0f} MB, which is the limit for a feed."
            else:
                content = Path(self.folder, name).read_bytes()
        except OSError as error:
            problem = f"{title} cannot be read: {error.strerror}."
        if self._state(name) != state:
            return False

        def read() -> Table:
            if problem:
                raise InputError(problem)
            return file_table(feed.grid, content, title)

        is_whole = content.startswith((b"PK\x03\x04", b"PAR1")) or content.rstrip(b"\0\x1a ")[-1:] in b"\r\n"
        receipts = feed.receive(
            read,
            title,
            may_be_cut=not (is_whole or feed.settings.whole_files),
            log_invalid=is_final,
            written_ns=state[0] if is_old else None,
        )
        if not is_final and any(receipt.status == "invalid" for receipt in receipts):
            self._doubted[name] = doubted_ns, state
            return True
        self._doubted.pop(name, None)
        self._done[name] = state
        self._recent.append(name)
        query = "REPLACE INTO watched_files VALUES (?, ?, ?)"
        feed.database.query(query, feed.grid.name, self._path(title), " ".join(map(str, state)))
        return True

    def _state(self, name: str) -> State | None:
        try:
            found = Path(self.folder, name).stat()
        except FileNotFoundError:
            return None
        return (found.st_mtime_ns, found.st_size, found.st_ctime_ns) if stat.S_ISREG(found.st_mode) else None

    def _path(self, name: str) -> str:
        return str(Path(self.folder, os.fsencode(name).decode(errors="replace")))
