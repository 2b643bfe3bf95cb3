from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tsa_engine as tsa
from components.contributions import importance_figure, waterfall_figure
from tsa_engine.assessment.explanation import explain_row
from tsa_engine.datasets.labelled import Roles, labelled_cases
from tsa_engine.formats.tables import table_from_frame
from tsa_engine.learning.tree_shap import tree_shap
from tsa_engine.training import margin, own_table
from tsa_engine.workspace.preparation import current_model
from tsa_engine.workspace.shap_samples import fault_sample


@pytest.fixture(scope="module")
def models(explained_workspace):
    study = explained_workspace.study("ieee9")
    return study, *(current_model(explained_workspace, study, name) for name in ("margin", "two-stage"))


def drawn_total(explanation):
    """Where the waterfall's last step ends."""
    trace = waterfall_figure(explanation)["data"][0]
    return sum(x for x, measure in zip(trace["x"], trace["measure"], strict=True) if measure != "total")


@given(seed=st.integers(0, 1000))
def test_a_margins_contributions_sum_to_the_estimate(models, seed):
    study, model, _ = models
    found = tsa.explain_margin(model, study, tsa.sample_points(study.grid, 1, seed))
    assert found.base + found.contributions.sum() == pytest.approx(found.output, abs=1e-6)
    assert drawn_total(found) == pytest.approx(found.output, abs=1e-6)


def test_a_faults_contributions_sum_to_the_deciding_stages_output(models):
    study, _, model = models
    stages = set()
    for clearing_s in np.linspace(0.02, 0.5, 25):
        found = tsa.explain_fault(model, study, replace(study.contingencies[5], clearing_s=clearing_s))
        raw = model.estimator.stages_[found.stage - 1].predict(found.values, "RawFormulaVal")
        assert found.base + found.contributions.sum() == pytest.approx(raw, abs=1e-6)
        assert drawn_total(found) == pytest.approx(np.log(found.p_unstable / (1 - found.p_unstable)))
        assert "log-odds" in found.scale.title.lower()
        assert not found.causes.reading.str.contains("Leading machine").any()
        stages.add(found.stage)
    assert stages == {1, 2}


def test_one_row_gets_the_shares_that_it_has_in_the_stored_sample(models):
    sample, regressor = models[1].sample, models[1].regressor
    alone = tree_shap(regressor, sample.values[3:4].to_numpy())[0, :-1]
    assert alone == pytest.approx(sample.contributions.loc[3].to_numpy())


def test_a_unit_run_hard_takes_the_blame(models):
    study, model, _ = models
    point = tsa.OperatingPoints.base(study.grid)
    point.unit_p_mw[0, 1] *= 1.25
    found = tsa.explain_margin(model, study, point)
    worst = found.table.contribution.idxmin()
    assert (worst, found.table.controllable[worst]) == ("gen_2_p_mw", True)
    assert "below average, mainly because unit 2 output is 204 MW" in found.sentences[0]
    assert min(found.by_element("unit"), key=found.by_element("unit").get) == 1


def test_the_margin_model_sees_causes_alone(ieee39):
    assert {f.name.partition("_")[0] for f in margin.causes(ieee39)} == {"load", "gen", "line", "demand"}


def test_unfamiliar_points_are_doubted(models):
    study, model, _ = models
    usual, light, outage = (tsa.OperatingPoints.base(study.grid) for _ in range(3))
    light.load_p_mw[:] *= 0.2
    outage.branch_on[0, study.grid.branches.is_line.argmax()] = False
    doubts = [tsa.explain_margin(model, study, point).doubt for point in (usual, light, outage)]
    assert (doubts[0], "unlike" in doubts[1], "outages" in doubts[2]) == ("", True, True)


def test_the_fault_sample_is_stored_once(explained_workspace):
    study = explained_workspace.study("ieee9")
    version = explained_workspace.models.current("two-stage", study.fingerprint)
    first, again = (fault_sample(explained_workspace, study, version) for _ in range(2))
    assert list(first.values) == version.features
    assert again.contributions.equals(first.contributions)


def test_a_row_is_explained_in_its_own_column_names(cases):
    cases = cases.rename(columns={"angle": "<b>Angle</b>, x"})
    model = own_table.train("two-stage", labelled_cases(table_from_frame(cases), Roles("outcome"))).model
    found = explain_row(model, cases.loc[cases.iloc[:, 0].idxmax()])
    assert found.sentences[0].startswith("The model says unstable, mainly because <b>Angle</b>, x is")
    assert drawn_total(found) == pytest.approx(found.output)
    for drawn in (waterfall_figure(found), importance_figure(found, model.sample)):
        assert not any("<b>Angle" in label for label in drawn["layout"]["yaxis"]["ticktext"])
