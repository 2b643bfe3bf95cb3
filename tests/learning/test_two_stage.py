import numpy as np
import pandas as pd
import pytest
from catboost import Pool
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from tsa_engine.errors import InputError
from tsa_engine.learning.baselines import best_threshold
from tsa_engine.learning.guard import RangeGuard
from tsa_engine.learning.imputation import GaussianImputer
from tsa_engine.learning.tree_shap import tree_shap
from tsa_engine.learning.two_stage import TwoStageCatBoost


def cases(count, seed):
    X = pd.DataFrame(np.random.default_rng(seed).normal(size=(count, 3)), columns=["a", "b", "c"])
    return X, np.where(X.a + X.b**2 > 1, "unstable", "stable")


@pytest.fixture(scope="module")
def fitted():
    def more(wanted):
        X, y = cases(10_000, 1)
        rows = wanted(X.to_numpy(np.float32))
        return X.to_numpy()[rows], y[rows]

    return TwoStageCatBoost(12, 100).fit(*cases(3000, 0), more=more)


def test_stage_two_decides_the_band_and_lowers_the_error(fitted):
    X, y = cases(5000, 2)
    decisions, (low, high) = fitted.decide(X), fitted.band_
    inside = (decisions.p_stage_one > low) & (decisions.p_stage_one < high)
    assert (decisions.stage == inside).all()
    assert (decisions.p_unstable == decisions.p_stage_one)[~inside].all()
    first_errors = ((decisions.p_stage_one >= 0.5) != (y == "unstable")).mean()
    assert 1 - fitted.score(X, y) < 0.7 * first_errors


def test_saved_models_and_reordered_columns_give_the_same_answers(fitted, tmp_path):
    X, _ = cases(200, 3)
    fitted.save(tmp_path)
    loaded = TwoStageCatBoost.load(tmp_path)
    assert (loaded.predict_proba(X[["c", "a", "b"]]) == fitted.predict_proba(X)).all()
    assert (loaded.verdicts(X) == fitted.verdicts(X)).all()
    with pytest.raises(InputError, match="columns too: b"):
        loaded.predict(X[["a", "c"]])
    with pytest.raises(NotFittedError):
        clone(fitted).predict(X)


def test_inputs_unlike_the_training_data_are_uncertain(fitted):
    rows = [[-2, 0, 0], [-2, 0, 50], [-2, 0, np.inf], [-2, np.nan, np.nan], [2, 2, 0]]
    assert fitted.verdicts(rows).tolist() == ["stable", "uncertain", "uncertain", "uncertain", "unstable"]


def test_contributions_are_catboosts_own_and_sum_to_the_output(fitted):
    X = cases(40, 4)[0].to_numpy(np.float32)
    X[::5, 1] = np.nan
    for stage in fitted.stages_:
        assert tree_shap(stage, X) == pytest.approx(stage.get_feature_importance(Pool(X), type="ShapValues"))
    assert fitted.contributions(X).sum(axis=1) == pytest.approx(fitted.decide(X).log_odds)


def test_a_raising_progress_stops_the_fit_with_its_own_error():
    def cancel(*_):
        raise KeyError("cancelled")

    with pytest.raises(KeyError):
        TwoStageCatBoost().fit(*cases(200, 0), progress=cancel)


def test_data_that_cannot_be_learned_from_are_refused():
    X, y = cases(200, 0)
    for arguments, words in (
        ((X, ["stable"] * 200), "two outcomes"),
        ((X[:20], y[:20]), "at least 50 rows"),
        ((X, y, np.arange(200) % 2), "too few groups"),
        ((X * 0, y), "No input column varies"),
    ):
        with pytest.raises(InputError, match=words):
            TwoStageCatBoost().fit(*arguments)


@given(st.integers(0, 1000), st.floats(1e-3, 1e6))
def test_the_guard_passes_its_own_data_and_stops_far_values(seed, scale):
    X = (scale * np.random.default_rng(seed).normal(size=(30, 4))).astype(np.float32)
    guard = RangeGuard.from_json(RangeGuard.fit(X).to_json())
    assert not guard.outside(X).any()
    assert guard.outside(X + np.float32([0, 0, 20 * scale, 0])).all()


@given(st.integers(0, 1000))
def test_redundant_columns_are_recovered_and_known_cells_kept(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(300, 2)) @ rng.normal(size=(2, 16)) + 5
    blank = rng.random(X.shape) < 0.1
    filled = GaussianImputer.fit(X).transform(np.where(blank, np.nan, X))
    assert (filled == X)[~blank].all()
    assert filled == pytest.approx(X, abs=0.01)


def test_the_plain_rule_finds_the_best_threshold():
    assert best_threshold(np.array([5.0, 1, 2, 3, 4]), np.array([True, False, False, False, True])) == 3
