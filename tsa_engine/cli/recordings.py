"""`tsa channels` and `tsa update`: the image classifier's channel mapping and its online update."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

import tsa_engine as tsa
from tsa_engine.cli import common
from tsa_engine.cli.models import fitting_model, progress_shown

if TYPE_CHECKING:
    import pandas as pd


def add_commands(commands: common.Commands) -> None:
    parser = common.add_command(commands, "channels", channels, "Show or set a recording's channel mapping.")
    parser.add_argument("file", type=Path, metavar="FILE", help="a recording: CSV, xlsx or Parquet")
    parser.add_argument("--keep", type=Path, metavar="MAP", help="this command's output, filled in, to keep")

    parser = common.add_command(commands, "update", update, "Update the image CNN from new labelled cases.")
    parser.add_argument("--data", type=Path, metavar="FILE", help="a window data set (default: simulate one)")
    for option, kind, default, words in (
        ("--count", int, 4000, "how many cases to simulate"),
        ("--batch", int, 400, "K, the cases between updates"),
        ("--memory", int, 2000, "N, the newest cases that are learned from"),
        ("--floor", float, 0.97, "retrain when a batch's accuracy is under this"),
    ):
        parser.add_argument(option, type=kind, default=default, help=f"{words} (default: {default})")


def channels(arguments: argparse.Namespace) -> pd.DataFrame:
    from tsa_engine.formats.channel_maps import map_frame, map_from_rows, read_map_rows
    from tsa_engine.formats.recordings import recording_from_table
    from tsa_engine.workspace import Workspace
    from tsa_engine.workspace.channel_maps import keep_map, kept_map

    workspace, grid = Workspace.open(), common.chosen_study(arguments).grid
    columns = list(recording_from_table(tsa.read_table(arguments.file)).values)
    if arguments.keep:
        sources = map_from_rows(grid, columns, read_map_rows(arguments.keep))
        keep_map(workspace, grid, columns, sources)
        common.report(f"The mapping of {len(sources)} columns is kept for {grid.name}.")
    return map_frame(grid, columns, kept_map(workspace, grid))


def update(arguments: argparse.Namespace) -> pd.DataFrame:
    import pandas as pd

    from tsa_engine.learning.online import UpdateSettings
    from tsa_engine.workspace import Workspace
    from tsa_engine.workspace.online import new_cases, update_model

    settings = UpdateSettings(arguments.batch, arguments.memory, arguments.floor)
    workspace, study = Workspace.open(), common.chosen_study(arguments)
    table = tsa.read_table(arguments.data) if arguments.data else None
    with progress_shown() as progress:
        cases = new_cases(workspace, study, table, arguments.count, settings, progress)
    fitting_model(study, "image-cnn")
    with progress_shown() as progress:
        outcome = update_model(workspace, study, cases, settings, progress).scores
    common.report(outcome["summary"])
    return pd.DataFrame(outcome["steps"])
