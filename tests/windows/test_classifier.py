import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tsa_engine.datasets.base import Datasets, point_of
from tsa_engine.datasets.cases import contingency_of
from tsa_engine.datasets.recorded import simulated_window
from tsa_engine.datasets.window import FEATURES, Traces, layout_of, table_images, window_features
from tsa_engine.errors import InputError
from tsa_engine.formats.tables import table_from_frame
from tsa_engine.grid.builtin import load_grid
from tsa_engine.grid.contingencies import Contingency
from tsa_engine.learning import cnn_layers
from tsa_engine.learning.image_cnn import LAYERS
from tsa_engine.learning.pca2d import TwoDPCA
from tsa_engine.training import image_cnn
from tsa_engine.training.window_model import UNFAMILIAR, WindowModel


@pytest.fixture(scope="module")
def frame(study):
    return Datasets(study).frame(FEATURES, 300, 1)


def test_the_image_is_the_papers(ieee39):
    names = [feature.name for feature in window_features(ieee39)]
    assert (len(names), names[0], names[-1]) == (58 * 40, "vm_1_pu_at_60ms", "pe_39_mw_at_450ms")
    assert len(layout_of(load_grid("ieee39-wind")).machines) == 5


def test_a_data_sets_image_is_that_of_the_fault_simulated_alone(study, frame):
    for row, image in list(zip(frame.itertuples(), table_images(study.grid, frame), strict=True))[::60]:
        fault = contingency_of(study.grid, row.case_branch, row.case_position, row.case_clearing_s)
        alone = simulated_window(study, fault, point_of(study.grid, 1, row.operating_point))
        assert alone.image == pytest.approx(image, abs=0.2, rel=2e-3)


@given(st.lists(st.floats(0.001, 1), min_size=2, max_size=9), st.floats(-3, 12))
def test_traces_are_joined_by_straight_lines(steps, at_s):
    time_s = np.cumsum([steps, steps[::-1]], axis=1)
    values = np.sin(5 * time_s)
    found = Traces(time_s, values[..., None]).at(np.array([at_s])).values.ravel()
    assert found == pytest.approx(
        [np.interp(at_s, *run) for run in zip(time_s, values, strict=True)], abs=1e-3
    )


def test_2d_pca_keeps_images_of_low_rank_whole_and_aligns_with_an_earlier_fit():
    rng = np.random.default_rng(0)
    basis = np.linalg.qr(rng.normal(size=(12, 3)))[0]
    first, second = rng.normal(size=(2, 200, 5, 3)) @ basis.T
    pca = TwoDPCA(3).fit(first)
    assert pca.transform(first) @ pca.axes_.T == pytest.approx(first, abs=1e-5)
    assert abs(TwoDPCA(3).fit(second).axes_ - pca.axes_).max() > 0.1
    assert TwoDPCA(3).fit(second, like=pca.axes_).axes_ == pytest.approx(pca.axes_, abs=1e-5)


def test_numpy_runs_what_torch_trains(model, study, frame):
    inputs = model.network.inputs(table_images(study.grid, frame[:9]))
    weights, x = {k: torch.tensor(v) for k, v in model.network.weights_.items()}, torch.tensor(inputs)
    seen = cnn_layers.convolve(weights, x)
    seen |= cnn_layers.decide(weights, seen["dense-64"], x)
    layers = model.network.activations(table_images(study.grid, frame[:9]))
    assert list(layers) == list(LAYERS)
    for name, expected in seen.items():
        assert layers[name] == pytest.approx(expected.reshape(9, -1).numpy(), abs=1e-3), name


def test_it_learns_and_survives_storage(model, study, frame, tmp_path):
    images = table_images(study.grid, frame)
    judged, unstable = model.judge(images), frame.label == "unstable"
    assert ((judged.p_unstable >= 0.5) == unstable).mean() > 0.95
    assert (judged.verdict[unstable] == "stable").mean() < 0.02
    model.save(tmp_path)
    assert (WindowModel.load(tmp_path).judge(images).p_unstable == judged.p_unstable).all()


def test_strange_images_are_uncertain(model, study, frame):
    judged = model.judge(table_images(study.grid, frame[:20]) * 30)
    assert (set(judged.verdict), set(judged.message)) == ({"uncertain"}, {UNFAMILIAR})


def test_a_fault_longer_than_any_it_knows_is_uncertain(model, study):
    window = simulated_window(study, Contingency(7, 5, 7, clearing_s=0.5))
    assert model.judge_window(window)[::2] == ("uncertain", "The model knows faults that last 30 to 300 ms.")


def test_a_bad_cell_costs_only_its_row(model, study, frame):
    spoiled = frame[:5].astype({"vm_4_pu_at_200ms": object})
    spoiled.loc[2, "vm_4_pu_at_200ms"] = "lost"
    clean, answers = (image_cnn.predict(model, study, table_from_frame(f)) for f in (frame[:5], spoiled))
    assert answers.verdict[2] == "uncertain"
    assert "vm_4_pu_at_200ms" in answers.message[2]
    assert answers.p_unstable.notna().all()
    assert answers.verdict.drop(2).equals(clean.verdict.drop(2))
    with pytest.raises(InputError, match="lacks 1 of the 560 window columns"):
        image_cnn.predict(model, study, table_from_frame(frame.drop(columns="vm_4_pu_at_200ms")))
