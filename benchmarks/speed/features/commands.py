"""The `tsa` command, from its start to its exit."""

from __future__ import annotations

import os
import subprocess
import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from benchmarks.clocks import Usage, watching
from benchmarks.speed.features.bench import Bench
from benchmarks.speed.features.inputs import Inputs

HELP_TARGET_S = 0.3
ARGUMENTS: dict[str, Callable[[Inputs], Sequence[object]]] = {
    "simulate": lambda given: [
        *("--fault-bus", 16, "--trip", "16-17"),
        *("--scenarios", given.table("simulate"), "--until", given.count("simulate")),
    ],
    "cct": lambda given: ["--faults", given.faults()],
    "sample": lambda given: ["--count", given.count("sample"), "--seed", given.seed],
    "assess": lambda given: [given.table("assess")],
    "assess --fast": lambda given: [given.table("assess --fast")],
    "dataset": lambda given: ["--count", given.count("dataset"), "--seed", given.seed],
    "predict": lambda given: ["two-stage", given.cases()],
    "similar": lambda given: [given.table("similar")],
    "level": lambda given: [given.table("level")],
    "advise": lambda given: [given.table("advise")],
    "report": lambda given: [
        *(given.path("report.html"), "--history", "demo"),
        *("--since", given.period()[0], "--until", given.period()[1]),
    ],
    "import": lambda given: [given.network()[0], "--dynamics", given.network()[1]],
}


def run(bench: Bench) -> None:
    folder = bench.workspace().folder
    if bench.wants("--help"):
        runs = sorted((_tsa(folder, ["--help"]) for _ in range(5)), key=lambda usage: usage.wall_s)
        bench.report("--help", "CLI", {"small": runs[2]}, HELP_TARGET_S)
    for feature in filter(bench.wants, ARGUMENTS):
        with bench.noting_failure(feature):
            rounds = bench.each_round(partial(_measure, folder, feature), ("small", "large"))
            bench.report(feature, "CLI", rounds)


def _measure(folder: Path, feature: str, given: Inputs) -> Usage:
    return _tsa(folder, [*feature.split(), *ARGUMENTS[feature](given)])


def _tsa(folder: Path, arguments: Sequence[object]) -> Usage:
    command = [sys.executable, "-m", "tsa_engine", *map(str, arguments)]
    environment = os.environ | {"TSA_WORKSPACE": str(folder)}
    process = subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    with watching(process.pid) as usage:
        _, said = process.communicate()
    if process.returncode:
        raise RuntimeError(said.decode())
    return usage
