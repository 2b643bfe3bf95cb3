"""Tasks for the tests of jobs. Workers import them by name."""

import os
import time

import psutil

from tsa_engine.errors import InputError
from tsa_engine.workspace.jobs import Priority, task


@task(Priority.UPLOAD)
def wait_for(folder, progress, file):
    """Logs its process, and runs until `file` appears."""
    with (folder / f"{file}.log").open("a") as log:
        log.write(f"{os.getpid()}\n")
    while not (folder / file).exists():
        progress(1, 2, f"Waiting for {file}")
        time.sleep(0.02)
    progress(2, 2, "")


@task(Priority.UPLOAD)
def fail(_folder, _progress, expected):
    raise InputError("Bus 99 is unknown.") if expected else KeyError("oops")


@task(Priority.TRAINING)
def report_niceness(_folder, progress):
    progress(psutil.Process().nice(), 0, "")
