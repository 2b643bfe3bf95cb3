import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn.base import clone
from sklearn.datasets import make_circles
from sklearn.metrics import adjusted_rand_score

from tsa_engine.learning.genetic import GeneticSelector
from tsa_engine.learning.levels import LevelClassifier, merge_into_levels
from tsa_engine.learning.subspaces import NOISE, SubspaceClustering, residual

SEEDS = range(100, 103)


def disc(rng, count, centre, radius):
    angle, reach = rng.uniform(0, 2 * np.pi, count), radius * np.sqrt(rng.random(count))
    return np.column_stack([reach * np.cos(angle), reach * np.sin(angle)]) + centre


def assert_found(labels, truth):
    clustered = labels != NOISE
    assert clustered.mean() > 0.9
    assert adjusted_rand_score(truth[clustered], labels[clustered]) > 0.95


def bands(count, seed):
    X = np.random.default_rng(seed).random((count, 2))
    return X, np.digitize(X[:, 0] + 0.3 * X[:, 1], [0.45, 0.85])


def test_residual_by_hand():
    # n = 30, n* = 10, m = 20, c = 20 * 0.8 / 2 = 8
    assert residual(np.array(30), np.array(0.1), 100) == pytest.approx(20 / 8**0.5)
    assert residual(np.array(10), np.array(0.1), 100) == 0


@pytest.mark.parametrize("seed", SEEDS)
def test_a_ring_inside_a_ring(seed):
    X, truth = make_circles(1000, noise=0.03, factor=0.5, random_state=seed)
    found = SubspaceClustering(random_state=seed).fit(X)
    assert_found(found.labels_, truth)
    assert 0.3 < found.boundary_.mean() < 0.8


@pytest.mark.parametrize("seed", SEEDS)
def test_a_small_cluster_beside_a_large_one(seed):
    rng = np.random.default_rng(seed)
    X = np.vstack([disc(rng, 1000, (0, 0), 1), disc(rng, 30, (1.6, 1), 0.15)])
    labels = SubspaceClustering(random_state=seed).fit_predict(X)
    assert_found(labels, np.repeat([0, 1], [1000, 30]))
    assert set(labels[1000:]) <= {1, NOISE} and (labels[1000:] == 1).sum() >= 20  # its rim can be noise


@pytest.mark.parametrize("seed", SEEDS)
def test_scattered_noise_neither_joins_nor_makes_clusters(seed):
    rng = np.random.default_rng(seed)
    X = np.vstack([rng.normal(centre, 0.04, (400, 2)) for centre in (0.3, 0.7)] + [rng.random((150, 2))])
    labels = SubspaceClustering(random_state=seed).fit_predict(X)
    assert_found(labels[:800], np.repeat([0, 1], 400))
    assert labels.max() == 1
    assert (labels[800:] == NOISE).mean() > 0.7


@pytest.mark.parametrize("seed", SEEDS)
def test_later_batches_add_a_cluster_and_then_bridge_two(seed):
    rng = np.random.default_rng(seed)
    found = SubspaceClustering().fit(np.vstack([disc(rng, 300, centre, 0.1) for centre in ((0, 0), (1, 1))]))
    seeds, radii = found.box_seeds_.copy(), found.box_radii_.copy()

    found.partial_fit(disc(rng, 200, (1.3, 0), 0.1))
    assert_found(found.labels_, np.repeat([0, 1, 2], [300, 300, 200]))
    found.partial_fit(np.linspace(0, 1, 500)[:, None] + rng.normal(0, 0.01, (500, 2)))
    assert_found(found.labels_, np.repeat([0, 0, 1, 0], [300, 300, 200, 500]))

    assert found.box_seeds_[: len(seeds)].tolist() == seeds.tolist()
    assert found.box_radii_[: len(seeds)].tolist() == radii.tolist()
    assert (found.box_seeds_[len(seeds) :] >= 600).all()


def test_boxes_grown_within_a_class_hold_no_other():
    X, y = bands(600, 0)
    found = SubspaceClustering(np.array([1, 0.3])).fit(X, y)
    low, high = found.box_corners()
    inside = ((low[:, None] - 1e-12 <= X) & (high[:, None] + 1e-12 >= X)).all(axis=2)
    assert inside.sum(axis=1).min() >= 2
    assert not (inside & (y != y[found.box_seeds_, None])).any()


def test_levels_come_from_boundary_samples_alone():
    (X, y), (unseen, truth) = bands(1500, 0), bands(1000, 1)
    rule = clone(LevelClassifier(np.array([1, 0.3]))).fit(X, y)
    assert rule.score(unseen, truth) > 0.96
    assert rule.boundary_.mean() < 0.85
    before = rule.predict(unseen)
    rule.levels_[~rule.boundary_] = 0
    assert (rule.predict(unseen) == before).all()


def test_a_low_neighbour_rules_high_out():
    rule = LevelClassifier().fit(np.arange(5.0)[:, None], np.array([2, 2, 2, 2, 0]))
    assert rule.predict([[0.0]]).tolist() == [1]


def test_the_unsupervised_form_merges_clusters_into_levels():
    rng = np.random.default_rng(0)
    centres = np.array([(0, 0), (0, 1), (1, 0), (1, 1)])
    X, y = np.vstack([disc(rng, 100, centre, 0.1) for centre in centres]), np.repeat([0, 0, 1, 2], 100)
    y[::10] = 1
    rule = LevelClassifier(supervised=False).fit(X, y)
    assert rule.clustering_.labels_.max() == 3
    assert rule.predict(centres).tolist() == [0, 0, 1, 2]
    assert merge_into_levels(np.array([0, 0, 0, NOISE]), np.array([2, 2, 1, 0])).tolist() == [2, 2, 2, 0]


def test_added_samples_teach_as_much_as_a_refit_and_survive_storage():
    (X, y), (unseen, truth) = bands(1500, 0), bands(2000, 1)
    rule = LevelClassifier().fit(X[:60], y[:60])
    at_first = rule.score(unseen, truth)
    for rows in np.array_split(np.arange(60, 1500), 5):
        rule = LevelClassifier().restore(rule.arrays()).partial_fit(X[rows], y[rows])
    assert at_first + 0.03 < rule.score(unseen, truth)
    assert rule.score(unseen, truth) > LevelClassifier().fit(X, y).score(unseen, truth) - 0.01


def test_far_points_are_not_covered_until_samples_come():
    rule = LevelClassifier().fit(*bands(300, 0))
    assert rule.covers([[0.5, 0.5], [3, 3]]).tolist() == [True, False]
    rule.partial_fit(np.array([[3, 3.01]]), np.array([2]))
    assert rule.covers([[3, 3], [2, 2]]).tolist() == [True, False]


@given(st.data(), st.integers(2, 40), st.integers(1, 4), st.booleans())
def test_duplicates_constants_and_empty_levels(data, count, width, supervised):
    X = data.draw(arrays(float, (count, width), elements=st.sampled_from([0.0, 1.0, 7.5])))
    y = data.draw(arrays(int, count, elements=st.sampled_from([0, 2])))
    selector = GeneticSelector(population=4, generations=2).fit(X, y)
    keys = selector.transform(X)
    rule = LevelClassifier(selector.weights_, supervised).fit(keys, y).partial_fit(keys[:1], y[:1])
    assert set(rule.predict(keys)) <= set(range(y.min(), y.max() + 1))
    assert rule.covers(keys).all()


def test_selection_finds_the_features_that_matter():
    X = np.random.default_rng(0).random((400, 30))
    X[:, 0], X[:, 20] = 1, -100 * X[:, 7]
    selector = GeneticSelector(generations=10).fit(X, np.exp(3 * X[:, 7] + X[:, 12]))
    assert selector.features_[:2].tolist() == [7, 12]
    assert selector.weights_[1] < 0.8 and (selector.weights_[2:] < 0.1).all()
    assert len(selector.features_) <= 5 and not {0, 20} & set(selector.features_)
