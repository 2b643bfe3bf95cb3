"""Commands on the grids in the workspace: `import` and `grids`."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

import tsa_engine as tsa
from tsa_engine.cli import common

if TYPE_CHECKING:
    import pandas as pd

    from tsa_engine.workspace.grid_files import ImportRecord
    from tsa_engine.workspace.grids import Grids

_CHANGES = ("faults", "area", "min_kv", "clearing", "marginal", "horizon")


def add_commands(commands: common.Commands) -> None:
    parser = common.add_command(commands, "import", import_grid, "Check a grid's files, and keep the grid.")
    parser.add_argument(
        "file", type=Path, nargs="?", metavar="FILE", help="PSS/E RAW, MATPOWER .m or pandapower JSON"
    )
    parser.add_argument("--name", help="what to call the grid (default: the file's name)")
    parser.add_argument("--replace", action="store_true", help="take the place of the grid with that name")
    parser.add_argument(
        "--template", action="store_true", help="only print a blank machine table for the network"
    )

    parser = common.add_command(commands, "grids", grids, "List the grids, or look at or change one.")
    parser.add_argument(
        "action", nargs="?", choices=_ACTIONS, default="list", metavar="ACTION", help=", ".join(_ACTIONS)
    )
    common.add_list_options(parser)
    common.add_marginal_option(parser)
    parser.add_argument(
        "--horizon", type=common.number, metavar="SECONDS", help="how long synchronism must hold"
    )
    parser.add_argument("--yes", action="store_true", help="confirms delete")


def import_grid(arguments: argparse.Namespace) -> pd.DataFrame:
    from tsa_engine.assessment.grid_import import machine_template
    from tsa_engine.formats.tables.reader import read_file
    from tsa_engine.workspace.importing import import_files

    if (arguments.file is None) == (arguments.grid is None):
        raise tsa.InputError("Give the network file once: tsa import FILE --dynamics FILE [--name NAME].")
    network = Path(arguments.file or arguments.grid)
    if arguments.template:
        return machine_template(read_file(network, network.name), network.name)
    study = import_files(
        network,
        arguments.dynamics,
        arguments.name,
        approximate=arguments.approximate,
        replacing=arguments.replace,
    )
    arguments.grid, arguments.dynamics = study.grid.name, None
    common.report(f"Imported as {study.grid.name}. Use it with --grid {study.grid.name}.")
    if arguments.area or arguments.min_kv is not None:
        _set(arguments)
    return _report(arguments)


def grids(arguments: argparse.Namespace) -> pd.DataFrame:
    if arguments.action in ("set", "reset", "undo", "delete", "report", "voltages") and arguments.dynamics:
        raise tsa.InputError("A grid's dynamic data are changed by importing it again, with --replace.")
    if arguments.action not in ("set", "faults") and _asks_for_change(arguments):
        raise tsa.InputError("To change a grid's list or settings, use tsa grids set.")
    return _ACTIONS[arguments.action](arguments)


def _asks_for_change(arguments: argparse.Namespace) -> bool:
    return any(getattr(arguments, name, None) not in (None, []) for name in _CHANGES)


def _store() -> Grids:
    from tsa_engine.workspace import Workspace

    return Workspace.open().grids


def _name(arguments: argparse.Namespace) -> str:
    if arguments.grid is None:
        raise tsa.InputError("Say which grid, with --grid NAME.")
    return _store().study(arguments.grid).grid.name


def _list(_arguments: argparse.Namespace) -> pd.DataFrame:
    return _summaries(list(_store().titles()))


def _summaries(names: list[str]) -> pd.DataFrame:
    import pandas as pd

    rows = []
    for name in names:
        try:
            study, record = _store().study(name), _store().record(name)
        except tsa.InputError as error:
            common.report(f"{name} is left out: {error}")
            continue
        grid = study.grid
        rows.append(
            {"grid": name, "source": " + ".join(record.files.values()) if record else "built in"}
            | {"buses": len(grid.buses.number), "branches": len(grid.branch_labels)}
            | {"units": len(grid.unit_labels), "contingencies": len(study.contingencies)}
            | vars(study.settings)
            | {"approximations": len(grid.approximations)}
        )
    return pd.DataFrame(rows)


def _record(arguments: argparse.Namespace) -> ImportRecord:
    record = _store().record(_name(arguments))
    if record is None:
        raise tsa.InputError(f"{arguments.grid} is built in, so it has no import report.")
    common.chosen_grid(arguments)
    return record


def _report(arguments: argparse.Namespace) -> pd.DataFrame:
    import pandas as pd

    rows = []
    for item, value in _record(arguments).report.items():
        if isinstance(value, dict):
            rows += [(f"{item}: {name}", count) for name, count in value.items()]
        elif item != "voltages":
            rows += [(item, each) for each in (value if isinstance(value, list) else [value]) if each != ""]
    return pd.DataFrame([(item, str(value)) for item, value in rows], columns=["item", "value"])


def _voltages(arguments: argparse.Namespace) -> pd.DataFrame:
    import pandas as pd

    return pd.DataFrame(_record(arguments).report["voltages"], columns=["bus", "stored_pu", "solved_pu"])


def _models(arguments: argparse.Namespace) -> pd.DataFrame:
    from tsa_engine.assessment.grid_tables import model_values

    return model_values(common.chosen_grid(arguments))


def _faults(arguments: argparse.Namespace) -> pd.DataFrame:
    from tsa_engine.assessment.grid_tables import contingency_table

    return contingency_table(common.chosen_study(arguments).contingencies)


def _set(arguments: argparse.Namespace) -> pd.DataFrame:
    name = _name(arguments)
    if not _asks_for_change(arguments):
        raise tsa.InputError("Give --faults, --area, --min-kv, --clearing, --marginal or --horizon.")
    _store().edit(name, lambda study: common.with_options(study, arguments))
    return _summaries([name])


def _reset(arguments: argparse.Namespace) -> pd.DataFrame:
    _store().edit(name := _name(arguments), lambda study: tsa.Study(study.grid))
    return _summaries([name])


def _undo(arguments: argparse.Namespace) -> pd.DataFrame:
    _store().undo(name := _name(arguments))
    return _summaries([name])


def _delete(arguments: argparse.Namespace) -> pd.DataFrame:
    if not (arguments.yes and arguments.grid):
        raise tsa.InputError("This removes a grid's files, list and settings. Give --grid NAME and --yes.")
    _store().delete(arguments.grid)
    return _list(arguments)


_ACTIONS = {
    "list": _list,
    "report": _report,
    "voltages": _voltages,
    "models": _models,
    "faults": _faults,
    "set": _set,
    "reset": _reset,
    "undo": _undo,
    "delete": _delete,
}
