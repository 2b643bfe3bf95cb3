"""What `tsa train` and `tsa predict` do with an analyst's own labelled table."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

import tsa_engine as tsa
from tsa_engine.cli import common

if TYPE_CHECKING:
    import pandas as pd

    from tsa_engine.formats.tables import Table
    from tsa_engine.workspace.models import ModelVersion

_ROLES = ("label", "unstable", "group", "keep", "ignore")


def add_train_options(parser: argparse.ArgumentParser) -> None:
    own = parser.add_argument_group("to learn from a table of your own, with no grid")
    own.add_argument("--data", type=Path, metavar="FILE", help="one row a case: CSV, xlsx or Parquet")
    own.add_argument("--label", metavar="COLUMN", help="the column with each case's outcome")
    own.add_argument("--unstable", metavar="VALUE", help="its value for unstable, unless it is that word")
    own.add_argument(
        "--group", metavar="COLUMN", help="rows that share it are never split (default: operating_point)"
    )
    for name, meaning in (("keep", "use a column that would be left out"), ("ignore", "leave a column out")):
        own.add_argument(
            f"--{name}", action="append", default=[], metavar="COLUMN", help=f"{meaning}; repeatable"
        )


def is_asked_for(arguments: argparse.Namespace) -> bool:
    if arguments.data is None and (given := [name for name in _ROLES if getattr(arguments, name)]):
        raise tsa.InputError(f"--{given[0]} describes a table of your own. Give it with --data FILE.")
    return arguments.data is not None


def train(arguments: argparse.Namespace) -> pd.DataFrame:
    import pandas as pd

    from tsa_engine.cli.models import progress_shown
    from tsa_engine.datasets.labelled import KEEPABLE, Roles, labelled_cases
    from tsa_engine.formats.tables.reader import read_file
    from tsa_engine.training.own_table import learner
    from tsa_engine.workspace import Workspace
    from tsa_engine.workspace.own_tables import OwnTables

    learner(arguments.method)
    if arguments.label is None:
        raise tsa.InputError("--data needs --label COLUMN: the column that holds each case's outcome.")
    name = arguments.data.name
    content = read_file(arguments.data, name)
    table = tsa.read_table(content, name)
    cases = labelled_cases(table, Roles(*(getattr(arguments, role) for role in _ROLES)))
    for note in cases.notes:
        common.report(note)
    if any(why in KEEPABLE and header not in cases.features for header, why in cases.suspect.items()):
        common.report("To learn from such a column on purpose, add --keep COLUMN.")
    tables = OwnTables(Workspace.open())
    with progress_shown() as progress:
        version = tables.train(
            tables.add(content, table), table, cases, arguments.method, arguments.seed, progress
        )
    common.report(f"Stored model {version.id}: {version.data}.")
    return pd.DataFrame(version.scores["headline"])


def fitting_version(arguments: argparse.Namespace, table: Table) -> ModelVersion | None:
    """The table model that suits the file; None if there is none, or if the grid's suits it better."""
    from tsa_engine.datasets.channels import channels_of
    from tsa_engine.datasets.labelled import find_column
    from tsa_engine.workspace import Workspace
    from tsa_engine.workspace.own_tables import OwnTables

    workspace = Workspace.open()
    own = OwnTables(workspace).best_fit(arguments.method, table)
    if own is None:
        return None
    study = common.chosen_study(arguments)
    channels = channels_of(study.grid).names
    if not all(find_column(table, name) for name in channels):
        return own
    rival = workspace.models.current(arguments.method, study.fingerprint)
    of_snapshots = set(channels) <= set(own.scores["table"]["columns"])
    return own if of_snapshots and not (rival and rival.created > own.created) else None


def predict(version: ModelVersion, table: Table) -> pd.DataFrame:
    from tsa_engine.training import own_table
    from tsa_engine.workspace import Workspace
    from tsa_engine.workspace.own_tables import OwnTables

    source = version.scores["table"]["name"]
    common.report(f"Using the {version.method} model {version.id}, trained {version.created} on {source}.")
    return own_table.predict(OwnTables(Workspace.open()).model(version.id), table)
