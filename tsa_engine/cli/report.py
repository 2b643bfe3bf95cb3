"""The `report` command."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

import tsa_engine as tsa
from tsa_engine.cli import common

if TYPE_CHECKING:
    import pandas as pd


def add_commands(commands: common.Commands) -> None:
    parser = common.add_command(commands, "report", report, "Write a shift report, or a report on one point.")
    parser.add_argument("file", type=Path, metavar="FILE", help="the .html file to write")
    parser.add_argument(
        "--since", metavar="TIME", help="such as '2024-12-31 06:00' (default: 8 hours earlier)"
    )
    parser.add_argument("--until", metavar="TIME", help="the period's end (default: now)")
    parser.add_argument("--history", choices=("own", "demo"), help="report on a history, not on the feed")
    parser.add_argument("--point", metavar="ID", help="report on a stored point, or on 'base'")
    common.add_point_options(parser)


def report(arguments: argparse.Namespace) -> pd.DataFrame:
    import pandas as pd

    from tsa_engine.workspace import Workspace

    path, study = arguments.file, common.chosen_study(arguments)
    if path.suffix.lower() not in (".html", ".htm"):
        raise tsa.InputError(f"{path} is where the report goes, so its name must end in .html.")
    from_table = arguments.scenarios or arguments.scenario
    if (
        sum(map(bool, (from_table, arguments.point, arguments.since or arguments.until or arguments.history)))
        > 1
    ):
        raise tsa.InputError("Give one of: a period, --point, or --scenarios.")
    if from_table:
        point = common.chosen_point(arguments, study.grid)
        text = tsa.point_report(
            study, point, arguments.scenario or f"First row of {arguments.scenarios.name}"
        )
    elif arguments.point:
        stored = Workspace.open().point(study.grid, arguments.point)
        if stored.problem:
            raise tsa.InputError(stored.problem)
        text = tsa.point_report(study, stored.points, stored.name)
    else:
        text = tsa.shift_report(tsa.Feed(study), arguments.since, arguments.until, arguments.history)
    try:
        path.write_text(text, encoding="utf-8")
    except OSError as error:
        raise tsa.InputError(f"Cannot write {path}: {error.strerror}.") from error
    return pd.DataFrame({"report": [str(path)]})
