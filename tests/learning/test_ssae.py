import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone

from tsa_engine.learning.familiarity import Familiarity
from tsa_engine.learning.ssae import SSAE, SSAEClassifier, SSAERegressor
from tsa_engine.learning.tri_training import TriTrainingClassifier, TriTrainingRegressor, most_disputed

SMALL = {"hidden": (16, 8), "pretrain_steps": 20, "steps": 150, "learning_rate": 0.02}
rng = np.random.default_rng(0)
CAUSES = rng.normal(size=(600, 3))
X = 100 + 20 * CAUSES @ rng.normal(size=(3, 12))
WORDS = np.where(CAUSES[:, 0] > 0, "unstable", "stable")


def test_the_sparsity_term_sets_the_firing_rate():
    def rate(weight):
        encoder = SSAE((16,), sparsity=0.05, sparsity_weight=weight, pretrain_steps=300, learning_rate=0.05)
        return encoder.pretrain(X).transform(X).mean()

    assert rate(20.0) == pytest.approx(0.05, abs=0.02)
    assert rate(0.0) > 0.2


def test_a_classifier_learns_repeats_itself_and_runs_without_torch(tmp_path):
    model = SSAEClassifier(**SMALL).fit(X[:200], WORDS[:200], unlabelled=X[200:])
    assert model.score(X[200:], WORDS[200:]) > 0.95
    assert model.transform(X).shape == (600, 8)
    again = clone(model).fit(X[:200], WORDS[:200], unlabelled=X[200:])
    assert np.array_equal(again.predict_proba(X), model.predict_proba(X))

    model.save(tmp_path / "model")
    np.save(tmp_path / "x.npy", X[:20])
    script = (
        "import sys, numpy; from tsa_engine.learning.ssae import SSAEClassifier as C; "
        "print(*C.load(sys.argv[1]).predict(numpy.load(sys.argv[2])), 'torch' in sys.modules)"
    )
    command = [sys.executable, "-c", script, tmp_path / "model", tmp_path / "x.npy"]
    assert subprocess.check_output(command, text=True).split() == [*model.predict(X[:20]), "False"]


def test_three_regressors_pass_over_unknown_targets_and_survive_saving(tmp_path):
    y = np.where(np.random.default_rng(1).random(CAUSES.shape) < 0.4, np.nan, CAUSES + 5)
    model = TriTrainingRegressor(SSAERegressor(**SMALL, activation="silu")).fit(X, y)
    assert abs(model.predict(X) - CAUSES - 5).mean() < 0.1
    spread = [model.predict_each(rows).std(axis=0).mean() for rows in (X, X[:, ::-1] * 2)]
    assert spread[1] > 5 * spread[0] > 0
    model.save(tmp_path)
    assert np.array_equal(TriTrainingRegressor.load(tmp_path).predict_each(X), model.predict_each(X))


def test_each_network_is_given_only_what_the_other_two_are_sure_of():
    network = SSAEClassifier(**SMALL | {"steps": 60})
    before = TriTrainingClassifier(network, rounds=0).fit(X[:60], WORDS[:60], X[60:])
    model = TriTrainingClassifier(network, rounds=1).fit(X[:60], WORDS[:60], X[60:])
    p_unstable = np.array([member.predict_proba(X[60:])[:, 1] for member in before.members_])
    for member, labels in enumerate(model.pseudo_labels_[0]):
        others = np.delete(p_unstable, member, axis=0)
        expected = np.select([(others > 0.95).all(axis=0), (others < 0.05).all(axis=0)], [1, 0], -1)
        assert np.array_equal(labels, expected)
    assert (model.pseudo_labels_ >= 0).mean() > 0.3
    assert model.score(X[60:], WORDS[60:]) > 0.9


@given(st.integers(0, 1000), st.integers(2, 50))
def test_disputed_rows_are_distinct_and_lead_with_doubt_and_spread(seed, count):
    readings = np.random.default_rng(seed).normal(5, 0.1, (3, 50, 2))
    readings[:, 7, 1], readings[:, 9, 0] = [-0.1, 0, 0.1], [10, 20, 30]
    chosen = most_disputed(readings, count)
    assert len(set(chosen)) == count
    assert chosen[:2].tolist() == [7, 9]


def test_ordinary_values_in_a_new_combination_are_unfamiliar():
    switches = np.ones((600, 3))
    switches[:50, 0] = switches[50:100, 1] = switches[100:105, 2] = 0
    x, switch = np.hstack([X, switches]), np.arange(15) >= 12
    known = Familiarity.from_json(Familiarity.fit(x, switch, ~switch, barred=x[[50]]).to_json())
    assert known.new_pattern(x[[0, 50, 100, 200]]).tolist() == [False, True, True, False]
    assert known.out_of_range(x).mean() < 0.01
    shuffled = np.hstack([np.random.default_rng(2).permuted(X, axis=0), switches])
    assert not known.ranges.outside(shuffled).any()
    assert known.out_of_range(shuffled).all()
