"""The `level` command."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

import tsa_engine as tsa
from tsa_engine.cli import common
from tsa_engine.cli.faults import add_fault_options

if TYPE_CHECKING:
    import pandas as pd


def add_commands(commands: common.Commands) -> None:
    parser = common.add_command(
        commands, "level", level, "Estimate each row's stability level: low, medium or high."
    )
    parser.add_argument("file", type=Path, metavar="FILE", help="a scenario table: CSV, xlsx or Parquet")
    add_fault_options(parser, "map a fault here (default: the worst of the list)")
    parser.add_argument(
        "--thresholds",
        type=common.number,
        nargs=2,
        metavar=("MEDIUM", "HIGH"),
        help="the CCTs, in seconds, at which those levels begin (default: thirds of the samples)",
    )
    common.add_list_options(parser)


def level(arguments: argparse.Namespace) -> pd.DataFrame:
    from tsa_engine.workspace import Workspace, maps

    choice = maps.MapChoice(_fault(arguments), arguments.thresholds and tuple(arguments.thresholds))
    study, workspace = common.chosen_study(arguments), Workspace.open()
    version = maps.current_version(workspace, study, choice)
    scenarios = common.read_and_report(study.grid, arguments.file)
    if version is None:
        common.report("Building this map; it is kept for next time.")
        with common.progress_bar(100, "%") as bar:
            version = maps.ensure_map(workspace, study, choice, lambda done, *_: bar.update(done - bar.n))
            bar.update(bar.total - bar.n)
    stability_map = maps.load_map(workspace, version)
    table, check = tsa.level_scenarios(study, stability_map, scenarios), stability_map.check
    counts = table["level"].where(table["status"] == "mapped", table["status"]).value_counts()
    common.report(
        f"{stability_map.name}: {', '.join(f'{count} {word}' for word, count in counts.items())}. "
        f"These are estimates from {', '.join(version.features)}, "
        f"which were right for {check['right']} of {check['points']} points held out."
    )
    return table


def _fault(arguments: argparse.Namespace) -> tsa.Contingency | None:
    if arguments.trip is None and arguments.circuit is not None:
        raise tsa.InputError("--circuit needs the line: add --trip FROM-TO.")
    if arguments.fault_bus is None:
        if arguments.trip:
            raise tsa.InputError("--trip needs the faulted bus: add --fault-bus BUS.")
        return None
    trip_from, trip_to = arguments.trip or (None, None)
    return tsa.Contingency(arguments.fault_bus, trip_from, trip_to, arguments.circuit)
