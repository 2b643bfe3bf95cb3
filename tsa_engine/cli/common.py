"""Options and reporting that several commands share."""

from __future__ import annotations

import argparse
import math
import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import tsa_engine as tsa
from tsa_engine.errors import listed

if TYPE_CHECKING:
    import pandas as pd
    from tqdm import tqdm

    from tsa_engine.formats.scenarios import ColumnReport

Commands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"

_SETTINGS = ("clearing", "marginal", "horizon")
_AS_SET = "default: the grid's setting, at first"


def add_command(
    commands: Commands,
    name: str,
    run: Callable[[argparse.Namespace], pd.DataFrame | Iterator[pd.DataFrame]],
    summary: str,
) -> argparse.ArgumentParser:
    parser = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
    parser.set_defaults(run=run, study=None)
    shared = parser.add_argument_group("options of every command")
    shared.add_argument("--grid", metavar="NAME|FILE", help="a grid or a network file (default: ieee39)")
    shared.add_argument("--dynamics", type=Path, metavar="FILE", help="its DYR file or machine table")
    shared.add_argument(
        "--approximate", action="store_true", help="accept the approximations that those files need"
    )
    shared.add_argument(
        "--area", type=int, action="append", default=[], help="only faults in this area; may be repeated"
    )
    shared.add_argument("--min-kv", type=number, metavar="KV", help="only faults at this voltage or above")
    shared.add_argument(
        "--out", type=Path, metavar="FILE", help=".csv, .xlsx or .parquet (default: print CSV)"
    )
    shared.add_argument(
        "--scheduler", metavar="ADDRESS", help="a dask scheduler whose workers share the simulation"
    )
    return parser


def add_point_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--scenarios", type=Path, metavar="FILE", help="a scenario table (default: base case)"
    )
    parser.add_argument("--scenario", metavar="NAME", help="the row of that table (default: the first)")


def add_list_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--faults", type=Path, metavar="FILE", help="a contingency list (default: the grid's own)"
    )
    add_clearing_option(parser, "the protection's clearing time, where the list gives none")


def add_clearing_option(parser: argparse.ArgumentParser, meaning: str) -> None:
    parser.add_argument("--clearing", type=number, metavar="SECONDS", help=f"{meaning} ({_AS_SET} 0.08)")


def add_marginal_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--marginal", type=number, metavar="SECONDS", help=f"a smaller margin is marginal ({_AS_SET} 0.02)"
    )


def number(text: str) -> float:
    value = float(text)
    if not math.isfinite(value):
        raise ValueError(text)
    return value


def chosen_grid(arguments: argparse.Namespace) -> tsa.Grid:
    return chosen_study(arguments).grid


def chosen_study(arguments: argparse.Namespace) -> tsa.Study:
    """The study in force, as the options change it. It is noted, so that the output can be marked."""
    from tsa_engine.workspace.importing import open_study

    if arguments.study is None:
        study = open_study(arguments.grid or "ieee39", arguments.dynamics, approximate=arguments.approximate)
        arguments.study = with_options(study, arguments)
        for sentence in study.grid.approximations:
            report(f"Approximation: {sentence}")
    return arguments.study


def with_options(study: tsa.Study, arguments: argparse.Namespace) -> tsa.Study:
    options = vars(arguments)
    if options.get("faults"):
        study = study.with_list(tsa.read_contingencies(study.grid, options["faults"]))
    if arguments.area or arguments.min_kv is not None:
        whole, study = study, study.narrowed(arguments.area, arguments.min_kv)
        report(f"The list is narrowed to {len(study.faults):,} of {len(whole.faults):,} contingencies.")
    given = {f"{name}_s": options[name] for name in _SETTINGS if options.get(name) is not None}
    return tsa.Study(study.grid, study.contingencies, replace(study.settings, **given)) if given else study


def chosen_point(arguments: argparse.Namespace, grid: tsa.Grid) -> tsa.OperatingPoints:
    if arguments.scenarios is None:
        if arguments.scenario is not None:
            raise tsa.InputError("--scenario names a row of a table. Give the table with --scenarios FILE.")
        return tsa.OperatingPoints.base(grid)
    return read_and_report(grid, arguments.scenarios).point(arguments.scenario)


def read_and_report(grid: tsa.Grid, path: Path) -> tsa.Scenarios:
    scenarios = tsa.read_scenarios(grid, path)
    report_columns(scenarios.columns)
    return scenarios


def report_columns(columns: ColumnReport) -> None:
    report(f"Columns used: {listed(columns.used) or 'none'}")
    report(f"Columns defaulted: {listed(columns.defaulted) or 'none'}")
    report(f"Columns ignored: {', '.join(columns.ignored) or 'none'}")


def report(line: str) -> None:
    print(line, file=sys.stderr)


def progress_bar(total: int, unit: str) -> tqdm:
    from tqdm import tqdm

    return tqdm(total=total, unit=f" {unit}", mininterval=0.1 if sys.stderr.isatty() else 10)
