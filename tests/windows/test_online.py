from dataclasses import replace

import numpy as np
import pytest

from components.online import batches_figure
from tsa_engine.datasets.base import Datasets
from tsa_engine.datasets.window import FEATURES, layout_of
from tsa_engine.errors import InputError
from tsa_engine.formats.tables import table_from_frame
from tsa_engine.grid.bus40 import with_bus_40
from tsa_engine.learning.image_cnn import ImageCnn
from tsa_engine.learning.online import UpdateSettings, clearly_better, update_online
from tsa_engine.simulation.study import Study
from tsa_engine.training import bus40_experiment, image_cnn
from tsa_engine.training.window_update import NewCases
from tsa_engine.workspace.online import new_cases, update_model

SETTINGS = UpdateSettings(200, 600)


@pytest.fixture(scope="module")
def frame(study):
    return Datasets(study).frame(FEATURES, 1000, 2)


@pytest.fixture(scope="module")
def stricter(study, frame):
    """Cases from a world in which every fault over 120 ms is lost."""
    cases = NewCases.simulated(study.grid, frame, frame.operating_point)
    return replace(cases, unstable=cases.unstable | (frame.case_clearing_s > 0.12).to_numpy())


@pytest.fixture
def in_use(trained, study):
    first = trained.models.current(image_cnn.NAME, study.fingerprint)
    yield lambda: trained.models.current(image_cnn.NAME, study.fingerprint).id
    trained.models.activate(first.id)


def test_a_better_model_is_promoted_and_the_old_one_can_be_restored(trained, study, model, stricter, in_use):
    old, before = in_use(), model.judge(stricter.images).p_unstable
    record = update_model(trained, study, stricter, SETTINGS).scores
    first, *_, last = record["steps"]
    assert first["retrained"]
    assert first["accuracy"] < 0.8 < last["accuracy"]
    assert record["promoted"]
    assert in_use() != old
    assert (model.judge(stricter.images).p_unstable == before).all()
    trained.models.activate(old)
    assert in_use() == old
    marked = [
        trace
        for trace in batches_figure([{"name": "", **record}], 0.97)["data"]
        if trace["name"] == "Retrained"
    ]
    assert marked[0]["x"][0] == 200


def test_a_model_that_is_no_better_is_not_promoted(trained, study, model, stricter, in_use):
    old, agreed = in_use(), replace(stricter, unstable=model.network.predict(stricter.images))
    record = update_model(trained, study, agreed, SETTINGS).scores
    assert (record["promoted"], in_use()) == (False, old)
    assert not any(step["retrained"] for step in record["steps"])


def test_a_crash_at_the_last_moment_leaves_the_old_model_in_use(
    trained, study, stricter, in_use, monkeypatch
):
    def crash(_network, path):
        path.write_bytes(b"half")
        raise OSError("No space left on device")

    old = in_use()
    monkeypatch.setattr(ImageCnn, "save", crash)
    with pytest.raises(OSError, match="No space"):
        update_model(trained, study, stricter, SETTINGS)
    assert in_use() == old


def test_held_out_cases_are_never_learned_from_and_an_old_network_is_retrained(model, stricter, monkeypatch):
    learned, held_out = [], stricter.held_out
    monkeypatch.setattr(ImageCnn, "fit", lambda _, images, _y: learned.append(images))
    settings = UpdateSettings(200, 400, floor=0, oldest=3)
    steps = [
        step
        for step, _ in update_online(model.network, stricter.images, stricter.unstable, held_out, settings)
    ]
    assert [step.retrained for step in steps] == [False, False, True, False, False]
    assert (learned[0] == stricter.images[200:600][~held_out[200:600]]).all()
    assert not set(stricter.group[held_out]) & set(stricter.group[~held_out])


def test_luck_is_not_better():
    wrong = np.arange(400)
    assert not clearly_better(wrong < 3, (wrong > 2) & (wrong < 5))
    assert clearly_better(wrong < 9, wrong < 2)


def test_uploaded_cases_are_checked(trained, study, frame):
    def read(given):
        return new_cases(trained, study, table_from_frame(given), 0, SETTINGS)

    assert (read(frame[:200]).unstable == (frame.label[:200] == "unstable")).all()
    for given, cause in (
        (frame[:200].assign(label=1), "Enter stable or unstable"),
        (frame[:200].drop(columns="label"), "not a labelled window data set"),
        (frame[:100], "takes K = 200"),
    ):
        with pytest.raises(InputError, match=cause):
            read(given)


@pytest.mark.parametrize("given", [(10, 2000, 0.97), (400, 300, 0.97), (None, 2000, 0.97), (400, 2000, 97)])
def test_bad_settings_are_refused(given):
    with pytest.raises(InputError):
        UpdateSettings(*given)


def test_bus_40_joins_a_grid_that_still_solves(ieee39, ieee9):
    changed = with_bus_40(ieee39)
    assert changed.branch_labels == [*ieee39.branch_labels, "4-40", "4-20", "4-27"]
    assert changed.unit_labels == [*ieee39.unit_labels, "40"]
    assert Study(changed).start().generation_mw[0, -1] == pytest.approx(changed.units.p_mw[-1])
    with pytest.raises(InputError, match="ieee39"):
        with_bus_40(ieee9)


def test_the_experiment_improves_a_copy(ieee39, monkeypatch):
    study, network = Study(ieee39), ImageCnn(bypass_width=16, conv_steps=1, steps=1)
    network.fit(
        np.random.default_rng(0).normal(size=(40, len(layout_of(ieee39).rows), 40)) * 100, np.ones(40)
    )
    weights = {name: value.copy() for name, value in network.weights_.items()}
    monkeypatch.setitem(bus40_experiment.PLANS, "quick", bus40_experiment.Plan(400, 150, 500, 60))
    monkeypatch.setattr(bus40_experiment, "PAIRS", ())
    rows = bus40_experiment.run(study, network, "quick", SETTINGS, lambda *_: None).scores["rows"]
    assert rows[-1]["held_out"]["accuracy"] > rows[0]["held_out"]["accuracy"] + 0.3
    assert all((weights[name] == value).all() for name, value in network.weights_.items())
