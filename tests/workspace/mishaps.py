"""Repeats a write on copies of a workspace, each time with a kill or a full disk at a later point.

`python -m tests.workspace.mishaps FOLDER` copies FOLDER/start, and prints one JSON line for each copy.
"""

import json
import os
import resource
import shutil
import signal
import sqlite3
import sys
from itertools import count
from pathlib import Path
from types import SimpleNamespace

from tsa_engine.failures import plain_message
from tsa_engine.formats.tables import read_table
from tsa_engine.training import Trained
from tsa_engine.workspace import Workspace
from tsa_engine.workspace.history import History
from tsa_engine.workspace.own_tables import OwnTables


def plan(rows):
    return ("scenario,load_scale\n" + "".join(f"row {k},{1 - k / 1000}\n" for k in range(rows))).encode()


def sections(year, rows):
    return ("time,load_scale\n" + "".join(f"{year + k}-01-01,{1 - k / 1000}\n" for k in range(rows))).encode()


def add_model(workspace, text):
    model = SimpleNamespace(save=lambda folder: (folder / "model").write_text(text))
    return workspace.models.add(
        "m", Trained(model, [], "", {}), grid="ieee9", fingerprint="f", size="quick", seed=0
    )


def read_model(folder):
    return (folder / "model").read_text()


WRITES = {
    "upload": lambda workspace: workspace.upload(workspace.study("ieee9").grid, plan(200), "new.csv"),
    "model": lambda workspace: add_model(workspace, "new" * 5000),
    "history": lambda workspace: History(workspace.study("ieee9"), workspace).import_sections(
        sections(2000, 200)
    ),
    "table": lambda workspace: OwnTables(workspace).add(plan(200), read_table(plan(200), "new.csv")),
}


def on_connect(prepare):
    connect = sqlite3.connect

    def prepared(*arguments, **options):
        prepare(connection := connect(*arguments, **options))
        return connection

    sqlite3.connect = prepared


def kill(folder, attempt):
    """Before the step of this number: a change to a file, or a statement unlike the one before it."""
    steps, last = count(), [""]

    def step():
        if next(steps) == attempt:
            os.kill(os.getpid(), signal.SIGKILL)

    def audit(event, details):
        writes = event == "os.rename" or (event == "open" and details[2] & (os.O_WRONLY | os.O_RDWR))
        if writes and str(folder) in str(details[0]):
            step()

    def trace(statement):
        if statement.startswith(("INSERT", "UPDATE", "DELETE", "COMMIT")) and statement[:18] != last[0]:
            last[0] = statement[:18]
            step()

    sys.addaudithook(audit)
    on_connect(lambda connection: connection.set_trace_callback(trace))


def limit_files(_folder, attempt):
    resource.setrlimit(resource.RLIMIT_FSIZE, (500 * 3**attempt, resource.RLIM_INFINITY))


def limit_database(_folder, attempt):
    def limit(connection):
        (pages,) = connection.execute("PRAGMA page_count").fetchone()
        connection.execute(f"PRAGMA max_page_count = {pages + 4 * attempt}")

    on_connect(limit)


def attempt_write(folder, write, mishap, attempt):
    """In a child of its own. Gives `done`, `killed` or the message for the user."""
    answer, tell = os.pipe()
    if not (child := os.fork()):
        workspace = Workspace(folder)
        with sqlite3.connect(folder / "workspace.sqlite") as other_user:
            other_user.execute("SELECT * FROM jobs").fetchall()
            mishap(folder, attempt)
            try:
                write(workspace)
                os.write(tell, b"done")
            except Exception as error:
                os.write(tell, plain_message(error).encode())
            os._exit(0)
    os.close(tell)
    with os.fdopen(answer) as pipe:
        outcome = pipe.read()
    return "killed" if os.waitpid(child, 0)[1] == signal.SIGKILL else outcome


def main(root):
    for write in WRITES.values():  # so that no child has anything left to import
        write(Workspace(root / "warm"))
    for name, write in WRITES.items():
        for mishap in (kill, limit_files, limit_database):
            for attempt in range(60):
                folder = shutil.copytree(root / "start", root / f"{name}-{mishap.__name__}-{attempt}")
                outcome = attempt_write(folder, write, mishap, attempt)
                print(json.dumps([name, mishap.__name__, str(folder), outcome]), flush=True)
                if outcome == "done":
                    break


if __name__ == "__main__":
    main(Path(sys.argv[1]))
