"""Long lists are judged a slice at a time, and say the same as in one go."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tsa_engine import OperatingPoints, Study, assess, load_grid, rank_contingencies, sample_points
from tsa_engine.assessment.sweep import sweep
from tsa_engine.simulation import slices

SAME = ["verdict", "reason", "margin_s", "cct_s", "slack_mw", "violations"]


@settings(max_examples=8)
@given(seed=st.integers(0, 10_000))
def test_a_sweep_ends_with_the_verdict_and_ranking_and_is_never_secure_before(seed):
    study = Study(load_grid("ieee39"))
    point = sample_points(study.grid, 1, seed, outage_share=0.5)

    states = list(sweep(study, point))

    whole = assess(study, point).iloc[0]
    assert [states[-1].verdict[name] for name in SAME] == whole[SAME].tolist()
    assert [state.done for state in states] == [False] * (len(states) - 1) + [True]
    pd.testing.assert_frame_equal(states[-1].ranking, rank_contingencies(study, point), check_dtype=False)
    early = {state.verdict["verdict"] for state in states if state.simulated < state.listed}
    assert "pending" in early and early <= {"pending", "insecure"}
    assert "insecure" not in early or whole.verdict == "insecure"


def test_the_base_case_is_proven_insecure_by_its_first_slice(ieee39):
    first = next(state for state in sweep(Study(ieee39), OperatingPoints.base(ieee39)) if state.simulated)
    assert first.simulated == 16
    assert (first.verdict["verdict"], first.verdict["cct_s"]) == ("insecure", pytest.approx(0.071, abs=0.002))


def test_a_point_with_no_solution_is_done_at_once(ieee39):
    point = OperatingPoints.base(ieee39)
    point.load_p_mw[:] *= 5
    (state,) = sweep(Study(ieee39), point)
    assert state.done and state.verdict["verdict"] == "no_solution"


def test_a_long_list_gets_the_verdicts_of_a_short_one(ieee39, monkeypatch):
    study, points = Study(ieee39), sample_points(ieee39, 24, seed=5, outage_share=0.5)
    expected, ranking = assess(study, points), rank_contingencies(study)
    monkeypatch.setattr(slices, "_MOST_SLICE", 16)
    assert slices.is_long(study)

    table = assess(study, points)

    pd.testing.assert_frame_equal(table[SAME], expected[SAME])
    secure = expected.verdict == "secure"
    assert secure.any() and table.message[secure].equals(expected.message[secure])
    pd.testing.assert_frame_equal(rank_contingencies(study), ranking)


def test_the_likeliest_trouble_includes_the_worst(ieee39):
    study = Study(ieee39)
    order = slices.likeliest_first(study, study.start())
    assert sorted(order) == list(range(70))
    assert rank_contingencies(study).cct_s.idxmin() in order[:16]
    assert np.concatenate(list(slices.growing_slices(study, order))).tolist() == order.tolist()
