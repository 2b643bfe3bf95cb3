"""Commands for data sets and models: `dataset`, `train`, `predict` and `prepare`."""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import tsa_engine as tsa
from tsa_engine.cli import common, own_table

if TYPE_CHECKING:
    import pandas as pd

    from tsa_engine.datasets.base import Progress

MAX_ROWS = 100_000_000
_METHODS = "two-stage, two-stage-light, image-cnn or tri-ssae"


def add_commands(commands: common.Commands) -> None:
    parser = common.add_command(commands, "dataset", dataset, "Simulate labelled cases.")
    parser.add_argument(
        "--features", default="snapshot", metavar="SET", help="snapshot (the default), window or section"
    )
    parser.add_argument("--count", type=int, default=1000, metavar="N", help="how many rows (default: 1000)")
    _add_seed(parser, "rows")

    parser = common.add_command(
        commands, "train", train, "Train a model, put it in use and print its scores."
    )
    parser.add_argument("method", metavar="METHOD", help=_METHODS)
    _add_size(parser)
    _add_seed(parser, "model")
    common.add_list_options(parser)
    own_table.add_train_options(parser)

    parser = common.add_command(
        commands, "predict", predict, "Give each row of a data set a model's verdict."
    )
    parser.add_argument("method", metavar="METHOD", help=_METHODS)
    parser.add_argument("file", type=Path, metavar="FILE", help="a data set, or for image-cnn a recording")
    parser.add_argument("--model", metavar="ID", help="a stored model (default: the one that fits the file)")
    common.add_list_options(parser)

    parser = common.add_command(commands, "prepare", prepare, "Train every model that a grid lacks.")
    _add_size(parser)
    parser.add_argument(
        "--budget", type=common.number, metavar="MINUTES", help="shrink or skip models to finish in this time"
    )
    parser.add_argument("--estimate", action="store_true", help="only print the plan and its time")
    common.add_list_options(parser)


def _add_size(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--size", choices=("quick", "full"), default="quick", help="how much to learn from (default: quick)"
    )


def _add_seed(parser: argparse.ArgumentParser, result: str) -> None:
    parser.add_argument(
        "--seed", type=_seed, default=0, help=f"the same seed gives the same {result} (default: 0)"
    )


def _seed(text: str) -> int:
    from tsa_engine.datasets.base import MAX_SEED

    if not (text.isdecimal() and int(text) <= MAX_SEED):
        raise argparse.ArgumentTypeError(f"it must be a whole number from 0 to {MAX_SEED:,}")
    return int(text)


def dataset(arguments: argparse.Namespace) -> Iterator[pd.DataFrame]:
    from tsa_engine.datasets.base import Datasets, feature_set

    if not 1 <= arguments.count <= MAX_ROWS:
        raise tsa.InputError(f"--count is {arguments.count}; it must lie between 1 and {MAX_ROWS:,}.")
    features, study = feature_set(arguments.features), common.chosen_study(arguments)
    columns = [*(feature.name for feature in features.features(study.grid)), "label", "operating_point"]
    with progress_shown() as progress:
        for frame in Datasets(study).stream(features, arguments.count, arguments.seed, progress):
            yield frame[columns]


def train(arguments: argparse.Namespace) -> pd.DataFrame:
    import pandas as pd

    from tsa_engine.workspace import Workspace, preparation

    if own_table.is_asked_for(arguments):
        return own_table.train(arguments)
    study = common.chosen_study(arguments)
    with progress_shown() as progress:
        version = preparation.train(
            Workspace.open(), study, arguments.method, arguments.size, arguments.seed, progress
        )
    common.report(f"Version {version.id} is now in use for {version.grid}: {version.data}.")
    return pd.DataFrame(version.scores["headline"])


def predict(arguments: argparse.Namespace) -> pd.DataFrame:
    from tsa_engine.training import method
    from tsa_engine.workspace import Workspace
    from tsa_engine.workspace.judges import judge_of
    from tsa_engine.workspace.own_tables import NO_GRID

    judge, workspace, table = judge_of(arguments.method), Workspace.open(), tsa.read_table(arguments.file)
    models = workspace.models
    version = (
        models.version(arguments.model) if arguments.model else own_table.fitting_version(arguments, table)
    )
    if version and version.method != arguments.method:
        raise tsa.InputError(f"Model {version.id} is a {version.method} model, not {arguments.method}.")
    if version and version.grid == NO_GRID:
        return own_table.predict(version, table)
    study = common.chosen_study(arguments)
    if version is None:
        return judge(workspace, fitting_model(study, arguments.method), study, table)
    if not version.fits(study.fingerprint):
        raise tsa.InputError(f"Model {version.id} was made for {version.grid}, with other data or settings.")
    common.report(f"Using the {version.size} {version.method} model {version.id}, trained {version.created}.")
    return judge(workspace, models.load(version, method(version.method).load), study, table)


def prepare(arguments: argparse.Namespace) -> pd.DataFrame:
    import pandas as pd

    from tsa_engine.workspace import Workspace, preparation
    from tsa_engine.workspace.planning import DEMO, duration_text

    budget_s = preparation.budget_seconds(arguments.budget)
    workspace, study = Workspace.open(), common.chosen_study(arguments)
    name = study.grid.name
    if name in workspace.grid_titles() and workspace.study(name).fingerprint != study.fingerprint:
        common.report("The dashboard will not use these models until tsa grids set puts this study in force.")
    steps = preparation.plan(workspace, study, arguments.size, budget_s)
    if any(step.effort for step in steps):
        common.report(f"This should take about {duration_text(sum(step.seconds for step in steps))}.")
    if arguments.estimate:
        rows = [(step.name, str(step.effort or ""), round(step.seconds), step.reason) for step in steps]
        return pd.DataFrame(rows, columns=["method", "size", "seconds", "skipped"])
    with progress_shown() as progress:
        reasons = preparation.prepare(workspace, study, arguments.size, progress, budget_s)
    parts = []
    for name, effort in preparation.efforts_in_use(workspace, study).items():
        version = effort and name != DEMO and workspace.models.current(name, study.fingerprint)
        card = vars(version) if version else {"method": name, "grid": study.grid.name}
        parts.append(card | {"size": str(effort or ""), "skipped": reasons.get(name, "")})
    columns = ["method", "id", "grid", "size", "seed", "created", "data", "skipped"]
    return pd.DataFrame(parts, columns=columns).astype({"seed": "Int64"})


def fitting_model(study: tsa.Study, name: str) -> Any:
    """The model in use for the study. If none fits, this says so and trains a quick one."""
    from tsa_engine.workspace import Workspace, preparation

    workspace, grid = Workspace.open(), study.grid.name
    version = workspace.models.current(name, study.fingerprint)
    if version is None:
        preparation.check_brief(workspace, study, name)
        common.report(
            f"The stored {name} model for {grid} is stale: it was made for other data. Training a quick one."
            if workspace.models.versions(name, grid)
            else f"There is no {name} model for {grid} yet. Training a quick one."
        )
        with progress_shown() as progress:
            version = preparation.train(workspace, study, name, progress=progress)
    common.report(f"Using the {version.size} {name} model {version.id}, trained {version.created}.")
    return preparation.current_model(workspace, study, name)


@contextmanager
def progress_shown() -> Iterator[Progress]:
    """One bar on standard error, which takes the name and the length of each step in turn."""
    with common.progress_bar(1, "") as bar:
        bar.bar_format, bar.miniters = "{desc} {percentage:3.0f}%|{bar}| {elapsed}", 0

        def progress(done: int, total: int, message: str) -> None:
            bar.desc, bar.total, bar.n = message, max(total, 1), done
            bar.update(0)

        yield progress
        bar.n = bar.total
