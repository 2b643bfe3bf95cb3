"""Paying for a model's first use (its libraries, its files and its Tree-SHAP tables) before anybody asks."""

from __future__ import annotations

import time
from contextlib import suppress

from tsa_engine.assessment.explanation import explain_fault
from tsa_engine.errors import InputError
from tsa_engine.learning.oblivious_shap import explainer_of
from tsa_engine.simulation.study import Study
from tsa_engine.training import PREPARED
from tsa_engine.workspace.live.feed import started_feeds
from tsa_engine.workspace.preparation import current_model
from tsa_engine.workspace.workspace import Workspace

PAUSE_S = 2.0  # between looks, and before the first, so that the first page has the processor to itself


def warm_models(workspace: Workspace, study: Study) -> None:
    """A damaged model is passed over: the page that needs it says so."""
    for name in PREPARED:
        with suppress(InputError):
            model = current_model(workspace, study, name)
            if model and name == "margin":
                explainer_of(model.regressor)
            elif model and name == "two-stage":
                for stage in model.estimator.stages_:
                    explainer_of(stage)
                explain_fault(model, study, study.contingencies[0])


def keep_models_warm(workspace: Workspace, usual_grid: str) -> None:
    """For a thread of the server. It follows the models in use for that grid and for those with a feed."""
    warmed = 0
    while True:
        time.sleep(PAUSE_S)
        if (revision := workspace.models.revision()) != warmed:
            warmed = revision
            for grid_name in {usual_grid, *started_feeds(workspace)}:
                with suppress(InputError):
                    warm_models(workspace, workspace.study(grid_name))
