import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tsa_engine as tsa
from components.results_query import rows_for
from components.trend import trend_figure
from tsa_engine.workspace import Workspace, batches, estimates
from tsa_engine.workspace.workspace import assess_batch


class StopError(Exception):
    pass


def assess_until(workspace, batch, stop=lambda done, message: False):
    def progress(done, _total, message):
        if stop(done, message):
            raise StopError

    assess_batch.run(workspace.folder, progress, "ieee9", batch.id)


@pytest.fixture(scope="module")
def batch(screened, study):
    return screened.generate(study.grid, 50, 99)


def test_estimates_come_first_and_the_simulator_replaces_each(screened, study, monkeypatch):
    monkeypatch.setattr(estimates, "_ROWS_A_FILE", 128)
    monkeypatch.setattr("tsa_engine.assessment.verdicts.points_a_chunk", lambda _study: 32)
    table = tsa.scenario_frame(study.grid, tsa.sample_points(study.grid, 300, 8)).astype(object)
    table.loc[[5, 200], "load_5_p_mw"] = "x", 9000
    batch = screened.upload(study.grid, table.to_csv(index=False).encode(), "points.csv")

    with pytest.raises(StopError):
        assess_until(screened, batch, lambda _, message: message.startswith("Estimates are shown"))
    first = screened.results(study, batch.id, estimates=True)
    assert first.verdict[[5, 200]].tolist() == ["invalid", "pending"]
    assert set(first.decided_by.drop([5, 200])) == {"model"}
    assert set(screened.results(study, batch.id).verdict) == {"pending", "invalid"}
    assert screened.export(study, batch.id).decided_by.tolist() == first.decided_by.tolist()
    request = {"filterModel": {}, "sortModel": [], "startRow": 0, "endRow": 1}
    (row,) = rows_for(first, batch.id, request)["rows"]
    assert (row["decided_by"], row["estimate"]) == ("Model estimate", True)
    names = {trace.get("name") for trace in trend_figure(screened.verdicts(study, batch.id), "")["data"]}
    assert "Secure, estimate" in names and "Secure" not in names
    other = tsa.Study(study.grid, settings=tsa.Settings(clearing_s=0.2))
    assert set(screened.results(other, batch.id, estimates=True).verdict) == {"pending"}

    with pytest.raises(StopError):
        assess_until(screened, batch, lambda done, _: done > 150)
    part = screened.results(study, batch.id, estimates=True)
    assert set(first.verdict[part.decided_by == "model"]) == {"secure"}

    assess_until(screened, batch)
    expected = tsa.assess(study, batch.points(0, 300)).drop(5)
    for workspace in (screened, Workspace(screened.folder)):  # the second reads the estimates last
        final = workspace.results(study, batch.id, estimates=True).drop(5)
        pd.testing.assert_frame_equal(final[list(expected)], expected)


def test_a_model_that_arrives_late_is_used(screened, study, screen, monkeypatch):
    answers = iter([None, screen])
    monkeypatch.setattr("tsa_engine.workspace.workspace.screening_model", lambda *_: next(answers))
    batch = screened.generate(study.grid, 200, 9)
    with pytest.raises(StopError):
        assess_until(screened, batch, lambda _, message: message.startswith("Estimates are shown"))
    decided_by = screened.results(study, batch.id, estimates=True).decided_by
    assert decided_by.tolist() == ["simulation"] * 64 + ["model"] * 136


@given(st.lists(st.integers(0, 49), min_size=1, unique=True))
def test_scattered_rows_come_in_the_order_asked_for(batch, rows):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(batches, "_SLAB_ROWS", 16)
        assert np.array_equal(batch.take(np.array(rows)).load_p_mw, batch.points(0, 50).load_p_mw[rows])
