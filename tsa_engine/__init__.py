"""The Swingwatch engine: grids, fault simulation and stability verdicts, with no user interface.

Each name is imported on first use, so that a command that needs none starts at once.
"""

import os
from importlib import import_module
from typing import TYPE_CHECKING

# The idle threads of OpenMP (torch) and OpenBLAS (NumPy) spin by default. Once anything else wants a core,
# they keep it from the thread that they wait for, and small matrices cost many times as much. Each library
# reads its setting as it loads.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")  # the least: 2^4 cycles

if TYPE_CHECKING:
    from tsa_engine.assessment.advice import advise as advise
    from tsa_engine.assessment.advice import advise_scenarios as advise_scenarios
    from tsa_engine.assessment.explanation import Explanation as Explanation
    from tsa_engine.assessment.explanation import explain_fault as explain_fault
    from tsa_engine.assessment.explanation import explain_margin as explain_margin
    from tsa_engine.assessment.explanation import explain_row as explain_row
    from tsa_engine.assessment.headroom import headroom as headroom
    from tsa_engine.assessment.levels import estimate_levels as estimate_levels
    from tsa_engine.assessment.levels import level_scenarios as level_scenarios
    from tsa_engine.assessment.ranking import rank_contingencies as rank_contingencies
    from tsa_engine.assessment.tables import assess_scenarios as assess_scenarios
    from tsa_engine.assessment.verdicts import assess as assess
    from tsa_engine.errors import InputError as InputError
    from tsa_engine.formats.contingencies import read_contingencies as read_contingencies
    from tsa_engine.formats.scenarios import Scenarios as Scenarios
    from tsa_engine.formats.scenarios import read_scenarios as read_scenarios
    from tsa_engine.formats.scenarios import scenario_frame as scenario_frame
    from tsa_engine.formats.scenarios import scenario_template as scenario_template
    from tsa_engine.formats.scenarios import scenarios_from_frame as scenarios_from_frame
    from tsa_engine.formats.tables import read_table as read_table
    from tsa_engine.formats.tables import write_table as write_table
    from tsa_engine.grid.builtin import load_grid as load_grid
    from tsa_engine.grid.contingencies import Contingency as Contingency
    from tsa_engine.grid.network import Grid as Grid
    from tsa_engine.grid.points import OperatingPoints as OperatingPoints
    from tsa_engine.grid.powerflow import solve_power_flow as solve_power_flow
    from tsa_engine.simulation.cluster import use_scheduler as use_scheduler
    from tsa_engine.simulation.sampling import sample_points as sample_points
    from tsa_engine.simulation.study import Settings as Settings
    from tsa_engine.simulation.study import Study as Study
    from tsa_engine.simulation.trajectory import Trajectory as Trajectory
    from tsa_engine.simulation.trajectory import simulate as simulate
    from tsa_engine.training.stability_map import build_map as build_map
    from tsa_engine.training.stability_map import extend_map as extend_map
    from tsa_engine.workspace.history import History as History
    from tsa_engine.workspace.importing import import_files as import_files
    from tsa_engine.workspace.importing import open_study as open_study
    from tsa_engine.workspace.live.feed import Feed as Feed
    from tsa_engine.workspace.live.report import point_report as point_report
    from tsa_engine.workspace.live.report import shift_report as shift_report
    from tsa_engine.workspace.similar import Filters as Filters
    from tsa_engine.workspace.similar_table import find_similar as find_similar
else:
    _MODULES = {
        "Contingency": "grid.contingencies",
        "Feed": "workspace.live.feed",
        "Filters": "workspace.similar",
        "Explanation": "assessment.explanation",
        "Grid": "grid.network",
        "History": "workspace.history",
        "InputError": "errors",
        "OperatingPoints": "grid.points",
        "Scenarios": "formats.scenarios",
        "Settings": "simulation.study",
        "Study": "simulation.study",
        "Trajectory": "simulation.trajectory",
        "advise": "assessment.advice",
        "advise_scenarios": "assessment.advice",
        "headroom": "assessment.headroom",
        "assess": "assessment.verdicts",
        "assess_scenarios": "assessment.tables",
        "build_map": "training.stability_map",
        "estimate_levels": "assessment.levels",
        "explain_fault": "assessment.explanation",
        "explain_margin": "assessment.explanation",
        "explain_row": "assessment.explanation",
        "extend_map": "training.stability_map",
        "find_similar": "workspace.similar_table",
        "import_files": "workspace.importing",
        "open_study": "workspace.importing",
        "level_scenarios": "assessment.levels",
        "load_grid": "grid.builtin",
        "point_report": "workspace.live.report",
        "rank_contingencies": "assessment.ranking",
        "read_contingencies": "formats.contingencies",
        "read_scenarios": "formats.scenarios",
        "read_table": "formats.tables",
        "sample_points": "simulation.sampling",
        "scenario_frame": "formats.scenarios",
        "scenario_template": "formats.scenarios",
        "scenarios_from_frame": "formats.scenarios",
        "shift_report": "workspace.live.report",
        "simulate": "simulation.trajectory",
        "solve_power_flow": "grid.powerflow",
        "use_scheduler": "simulation.cluster",
        "write_table": "formats.tables",
    }
    __all__ = list(_MODULES)

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
