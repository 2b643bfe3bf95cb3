import shutil

import pytest

from tsa_engine import Contingency, explain_fault, explain_margin
from tsa_engine.learning import oblivious_shap
from tsa_engine.workspace import Workspace
from tsa_engine.workspace.preparation import current_model
from tsa_engine.workspace.warming import warm_models


@pytest.fixture
def workspace(explained_workspace, tmp_path):
    """A copy, of which no model has been loaded."""
    return Workspace.open(shutil.copytree(explained_workspace.folder, tmp_path / "workspace"))


def test_a_warm_models_first_explanation_builds_no_tables(workspace, monkeypatch):
    study = workspace.study("ieee9")
    warm_models(workspace, study)
    monkeypatch.setattr(oblivious_shap, "ObliviousShap", None)
    assert explain_margin(current_model(workspace, study, "margin"), study).sentences
    assert explain_fault(current_model(workspace, study, "two-stage"), study, Contingency(7, 7, 8)).sentences


def test_a_damaged_model_does_not_keep_the_next_cold(workspace, monkeypatch):
    study = workspace.study("ieee9")
    damaged = workspace.models.current("two-stage", study.fingerprint)
    (workspace.folder / "models" / damaged.id / "stage-1.cbm").write_bytes(b"")
    warm_models(workspace, study)
    monkeypatch.setattr(oblivious_shap, "ObliviousShap", None)
    assert explain_margin(current_model(workspace, study, "margin"), study).sentences
