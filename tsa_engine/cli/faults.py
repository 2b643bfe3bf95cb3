"""Commands that study faults at one operating point: `simulate` and `cct`."""

from __future__ import annotations

import argparse
import re
from typing import TYPE_CHECKING

import tsa_engine as tsa
from tsa_engine.cli import common

if TYPE_CHECKING:
    import pandas as pd


def add_commands(commands: common.Commands) -> None:
    parser = common.add_command(
        commands, "simulate", simulate, "Simulate one fault: angles, speeds, voltages."
    )
    add_fault_options(parser, "where the fault is, at 0.1 s")
    parser.add_argument(
        "--position",
        type=common.number,
        metavar="0..1",
        help="put the fault this far along the line from FROM",
    )
    common.add_clearing_option(parser, "how long the fault lasts")
    parser.add_argument(
        "--until", type=common.number, metavar="SECONDS", help="when to stop (default: 5 s after the fault)"
    )
    common.add_point_options(parser)

    parser = common.add_command(commands, "cct", cct, "Find the critical clearing time of each contingency.")
    common.add_list_options(parser)
    common.add_point_options(parser)


def add_fault_options(parser: argparse.ArgumentParser, bus_meaning: str) -> None:
    parser.add_argument("--fault-bus", type=int, metavar="BUS", help=bus_meaning)
    parser.add_argument(
        "--trip", type=_line_ends, metavar="FROM-TO", help="the line that opens (default: none)"
    )
    parser.add_argument("--circuit", help="which of several parallel lines opens")


def simulate(arguments: argparse.Namespace) -> pd.DataFrame:
    trip_from, trip_to = arguments.trip or (None, None)
    if arguments.trip is None and (arguments.circuit is not None or arguments.position is not None):
        raise tsa.InputError("--circuit and --position need the line: add --trip FROM-TO.")
    if arguments.fault_bus is None and arguments.position is None:
        raise tsa.InputError("Say where the fault is, with --fault-bus, or with --trip and --position.")
    fault_bus = arguments.trip[0] if arguments.fault_bus is None else arguments.fault_bus
    fault = tsa.Contingency(fault_bus, trip_from, trip_to, arguments.circuit, arguments.position)
    study = common.chosen_study(arguments)
    fault.check(study.grid)
    swing = tsa.simulate(study, fault, common.chosen_point(arguments, study.grid), arguments.until)
    common.report(f"{fault.name}: {_outcome(study.grid, swing)}")
    return swing.to_frame()


def cct(arguments: argparse.Namespace) -> pd.DataFrame:
    study = common.chosen_study(arguments)
    point = common.chosen_point(arguments, study.grid)
    with common.progress_bar(len(study.contingencies), "faults") as bar:
        return tsa.rank_contingencies(study, point, bar.update)


def _line_ends(text: str) -> tuple[int, int]:
    ends = re.fullmatch(r"\s*(\d+)\s*[-–]\s*(\d+)\s*", text)
    if not ends:
        raise argparse.ArgumentTypeError(f"{text!r} is not a line. Give its two buses, as in 16-17.")
    return int(ends[1]), int(ends[2])


def _outcome(grid: tsa.Grid, swing: tsa.Trajectory) -> str:
    if swing.outcome == "failed":
        return "the simulation failed, so stability is unknown."
    outcome = f"{swing.outcome}, TSI {swing.tsi:.2f}."
    if swing.lost_at_s is not None:
        units = ", ".join(grid.unit_names[unit] for unit in swing.separating)
        outcome += f" Synchronism is lost at {swing.lost_at_s:.2f} s by {units}."
    return outcome + (f" {swing.cut_off_mw:.0f} MW are cut off." if swing.cut_off_mw else "")
