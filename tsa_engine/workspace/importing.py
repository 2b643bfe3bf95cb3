"""From a user's files to a study: kept in the workspace under a name, or just for the moment."""

from __future__ import annotations

from dataclasses import asdict, replace
from pathlib import Path, PurePath

from tsa_engine.errors import InputError
from tsa_engine.formats.dyr import read_dyr
from tsa_engine.formats.tables.reader import read_file
from tsa_engine.grid.builtin import BUILT_IN, load_grid
from tsa_engine.simulation.approximations import fit_dynamics
from tsa_engine.simulation.study import Study
from tsa_engine.workspace.grid_files import GridFile, read_grid
from tsa_engine.workspace.grids import safe_name
from tsa_engine.workspace.workspace import Workspace

Source = GridFile | Path | str


def import_files(
    network: Source,
    dynamics: Source | None = None,
    name: str | None = None,
    *,
    approximate: bool = False,
    replacing: bool = False,
    workspace: Workspace | None = None,
) -> Study:
    """Check a grid and keep it with its files. Without `name`, it is named after the network file."""
    grids = (workspace or Workspace.open()).grids
    files = {"network": _read(network)} | ({"dynamics": _read(dynamics)} if dynamics else {})
    name = safe_name(name or PurePath(files["network"].name).stem)
    grids.check_name(name, replacing)
    imported = read_grid(files["network"], files.get("dynamics"), name, approximate)
    return grids.add(imported.grid, asdict(imported.report), files, replacing)


def open_study(
    grid: Path | str = "ieee39",
    dynamics: Path | str | None = None,
    *,
    approximate: bool = False,
    workspace: Workspace | None = None,
) -> Study:
    """The study in force for a grid's name, or the default study of a network file, which is not kept.

    With a name, `dynamics` takes the place of the grid's own.
    """
    grids, text = (workspace or Workspace.open()).grids, str(grid)
    if safe_name(text) not in grids.titles() or text.lower() != safe_name(text):
        if not (Path(grid).suffix or Path(grid).is_file()):
            return grids.study(text)  # which says what there is
        network = _read(grid)
        # No stored grid has a dot in its name, so the two never share a history.
        name = f"{safe_name(Path(grid).stem)}.{safe_name(Path(grid).suffix)}"
        return Study(read_grid(network, _read(dynamics) if dynamics else None, name, approximate).grid)
    name = safe_name(text)
    study = grids.study(name)
    if dynamics is None:
        return study
    if name in BUILT_IN and approximate:
        fitted = fit_dynamics(study.grid, read_dyr(dynamics))
        changed = replace(fitted.grid, approximations=tuple(map(str, fitted.approximations)))
    elif name in BUILT_IN:
        changed = load_grid(name, dynamics)
    else:
        changed = read_grid(grids.original(name, "network"), _read(dynamics), name, approximate).grid
    return Study(changed, study.contingencies, study.settings)


def _read(source: Source) -> GridFile:
    if isinstance(source, GridFile):
        return source
    if not Path(source).name:
        raise InputError(f"{source} is not a file.")
    return GridFile(Path(source).name, read_file(Path(source), Path(source).name))
