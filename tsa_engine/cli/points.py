"""Commands on tables of operating points: `sample`, `assess` and `advise`."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

import tsa_engine as tsa
from tsa_engine.cli import common

if TYPE_CHECKING:
    import pandas as pd

    from tsa_engine.training.screen import Screen


def add_commands(commands: common.Commands) -> None:
    parser = common.add_command(commands, "sample", sample, "Draw plausible operating points at random.")
    parser.add_argument("--count", type=int, default=100, metavar="N", help="how many (default: 100)")
    parser.add_argument(
        "--seed", type=int, default=0, help="the same seed gives the same points (default: 0)"
    )

    parser = common.add_command(commands, "assess", assess, "Give each row of a scenario table its verdict.")
    _add_table_options(parser)
    parser.add_argument(
        "--fast", action="store_true", help="let the screening model decide the rows that it is sure of"
    )

    parser = common.add_command(
        commands, "advise", advise, "Find the smallest redispatch that secures each row."
    )
    _add_table_options(parser)
    parser.add_argument(
        "--lock", action="append", default=[], metavar="UNIT", help="a unit that must not move, such as 38"
    )


def _add_table_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE", help="a scenario table: CSV, xlsx or Parquet")
    common.add_list_options(parser)
    common.add_marginal_option(parser)


def sample(arguments: argparse.Namespace) -> pd.DataFrame:
    import pandas as pd

    grid, count = common.chosen_grid(arguments), arguments.count
    with common.progress_bar(count, "points") as bar:
        points = tsa.sample_points(grid, count, arguments.seed, progress=bar.update)
    names = pd.Series([f"Sample {row + 1}" for row in range(count)], name="scenario")
    return pd.concat([names, tsa.scenario_frame(grid, points)], axis=1)


def assess(arguments: argparse.Namespace) -> pd.DataFrame:
    study = common.chosen_study(arguments)
    scenarios = common.read_and_report(study.grid, arguments.file)
    screen = _screening_model(study) if arguments.fast else None
    with common.progress_bar(len(scenarios), "points") as bar:
        results = tsa.assess_scenarios(study, scenarios, bar.update, screen)
    if screen:
        by_model = (results["decided_by"] == "model").sum()
        common.report(f"The model decided {by_model:,} of {len(results):,} rows; see decided_by.")
    counts = ", ".join(f"{count} {verdict}" for verdict, count in results["verdict"].value_counts().items())
    common.report(f"{counts}. Judged on stability only, {len(study.contingencies)} contingencies.")
    return results


def advise(arguments: argparse.Namespace) -> pd.DataFrame:
    study = common.chosen_study(arguments)
    labels = study.grid.unit_labels
    for label in set(arguments.lock) - set(labels):
        raise tsa.InputError(f"--lock names no unit {label!r}. The units are {', '.join(labels)}.")
    scenarios = common.read_and_report(study.grid, arguments.file)
    with common.progress_bar(len(scenarios), "points") as bar:
        return tsa.advise_scenarios(study, scenarios, list(map(labels.index, arguments.lock)), bar.update)


def _screening_model(study: tsa.Study) -> Screen | None:
    from tsa_engine.workspace import Workspace, preparation

    screen = preparation.current_model(Workspace.open(), study, "tri-ssae")
    if screen is None:
        common.report(
            "No screening model fits this grid, dynamics, contingency list and settings, so every row is "
            "simulated. `tsa train tri-ssae` trains one for a grid's own list and settings."
        )
    return screen
