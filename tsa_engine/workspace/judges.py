"""The registry of methods that give verdicts on a table, each with what it needs from the workspace."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import pandas as pd

from tsa_engine.assessment import estimates
from tsa_engine.errors import InputError
from tsa_engine.formats.tables import Table
from tsa_engine.simulation.study import Study
from tsa_engine.training import method
from tsa_engine.workspace.channel_maps import kept_map
from tsa_engine.workspace.workspace import Workspace

Judge = Callable[[Workspace, Any, Study, Table], pd.DataFrame]


def _of_snapshots(_workspace: Workspace, model: Any, study: Study, table: Table) -> pd.DataFrame:
    return method("two-stage").predict(model, study, table)


def _of_windows(workspace: Workspace, model: Any, study: Study, table: Table) -> pd.DataFrame:
    return method("image-cnn").predict(model, study, table, kept_map(workspace, study.grid))


def _of_scenarios(_workspace: Workspace, model: Any, study: Study, table: Table) -> pd.DataFrame:
    return estimates.predict(model, study, table)


JUDGES: dict[str, Judge] = {
    "two-stage": _of_snapshots,
    "two-stage-light": _of_snapshots,
    "image-cnn": _of_windows,
    "tri-ssae": _of_scenarios,
}


def judge_of(name: str) -> Judge:
    method(name)
    if name not in JUDGES:
        raise InputError(f"{name} gives no verdicts on a table. Choose one of: {', '.join(JUDGES)}.")
    return JUDGES[name]
