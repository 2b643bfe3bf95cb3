import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tsa_engine.learning.contrast import contrasts, neighbours_apart, separability
from tsa_engine.learning.tsne import Projection, TsneMap

SECOND = np.arange(150) >= 100


@pytest.fixture(scope="module")
def blobs():
    vectors = np.random.default_rng(0).normal(size=(150, 8)) - 6 * SECOND[:, None]
    return TsneMap.fit(vectors, np.arange(150), SECOND)


def test_separate_classes_lie_apart_with_the_marked_one_on_the_right(blobs):
    assert blobs.places[~SECOND, 0].max() < blobs.places[SECOND, 0].min()
    assert separability(blobs.neighbours, SECOND * 1.0) == 1


def test_a_new_row_joins_its_like_and_moves_nothing(blobs):
    before = blobs.places.copy()
    for row in (3, 120):
        gaps = np.linalg.norm(blobs.places - blobs.place(blobs.vectors[row] + 0.01), axis=1)
        assert row in np.argsort(gaps)[:10]
    assert (blobs.places == before).all()
    assert not blobs.is_remote(blobs.vectors[3] + 0.01)
    assert blobs.is_remote(blobs.vectors[3] + 50)


@pytest.mark.parametrize("rows", [np.ones((20, 3)), np.repeat([[0.0], [1.0]], 10, axis=0)])
def test_identical_rows_and_a_single_column_still_give_a_map(rows):
    vectors = Projection.fit(rows, True).transform(rows)
    drawn = TsneMap.fit(vectors, np.zeros(20), np.zeros(20, bool))
    assert np.isfinite(drawn.places).all()
    assert np.isfinite(drawn.place(vectors[0])).all()


@given(st.floats(1e-6, 1e12), st.integers(0, 99))
def test_a_columns_unit_and_blanks_do_not_distort_distances(unit, seed):
    rows = np.random.default_rng(seed).normal(size=(30, 4))
    rows[0, 1] = rows[:, 3] = np.nan
    plain, scaled = (Projection.fit(x, True).transform(x) for x in (rows, rows * [unit, 1, 1, 1]))
    assert plain @ plain.T == pytest.approx(scaled @ scaled.T, abs=1e-3)


def test_near_copies_and_a_rare_class_do_not_flatter_separability():
    rng, groups = np.random.default_rng(0), np.repeat(np.arange(400), 12)
    vectors = rng.normal(size=(400, 3))[groups] + rng.normal(0, 1e-3, (len(groups), 3))
    classes = (rng.random(400) < 0.2)[groups] * 1.0
    neighbours = neighbours_apart(vectors, groups)
    assert (groups[neighbours] != groups[:, None]).all()
    assert separability(neighbours, classes) == pytest.approx(0.5, abs=0.08)
    assert separability(neighbours, np.where(classes == 1, np.nan, 0)) is None


def test_contrasts_name_what_differs_once():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(2000, 3)), columns=["a", "b", "noise"])
    table = table.assign(copy=2 * table.a, constant=7.0, blank=np.nan)
    found = contrasts(table, (table.a - 0.5 * table.b > 0.5).to_numpy(), 5)
    assert list(found.index) in (["a", "b"], ["copy", "b"])
    assert np.sign(found["shift"]).tolist() == [1, -1]
    assert contrasts(table, np.ones(2000, bool), 5).empty
