import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, logit
from scipy.stats import norm

from tsa_engine.learning.scoring import Thresholds, score, split_by_group


@given(st.lists(st.integers(0, 40), min_size=1), st.integers(0, 99))
def test_a_split_uses_every_row_once_and_no_group_twice(groups, seed):
    groups = np.array(groups)
    parts = split_by_group(groups, (0.7, 0.15, 0.15), seed)
    assert sorted(np.concatenate(parts)) == list(range(len(groups)))
    assert sum(len(set(groups[part])) for part in parts) == len(set(groups))
    assert all(map(np.array_equal, parts, split_by_group(groups, (0.7, 0.15, 0.15), seed)))


def test_a_split_has_the_shares_asked_for():
    assert list(map(len, split_by_group(np.arange(1000) // 10, (6, 2, 2), 0))) == [600, 200, 200]


def test_calibrated_rates_hold_nine_times_in_ten():
    rng, unstable, rates = np.random.default_rng(0), np.arange(20_000) < 10_000, []
    for _ in range(200):
        thresholds = Thresholds.calibrate(expit(rng.normal(np.where(unstable, 2, -2))), unstable)
        rates.append(
            [norm.cdf(logit(thresholds.stable_below), 2), norm.sf(logit(thresholds.unstable_from), -2)]
        )
    assert ((np.array(rates) <= [0.001, 0.005]).mean(axis=0) >= 0.87).all()
    assert (np.mean(rates, axis=0) > [0.0004, 0.003]).all()  # and they are not needlessly strict


def test_with_no_unstable_case_to_calibrate_on_nothing_is_stable():
    thresholds = Thresholds.calibrate(np.array([0.1, 0.2]), np.array([False, False]))
    assert thresholds.verdicts(np.array([0.0, np.nan])).tolist() == ["uncertain", "uncertain"]


def test_scores_count_each_kind_of_error():
    p, unstable = np.array([0.05, 0.3, 0.95, 0.95, 0.05]), np.array([True, True, True, False, False])
    scores = score(p, unstable, Thresholds(0.1, 0.9).verdicts(p))
    assert [scores[k] for k in ("accuracy", "missed", "false_alarms", "uncertain")] == [0.4, 1 / 3, 0.5, 0.2]
