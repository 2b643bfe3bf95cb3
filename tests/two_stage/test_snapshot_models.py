import io

import numpy as np
import pandas as pd
import pytest

import tsa_engine as tsa
from tsa_engine.cli import main
from tsa_engine.datasets import snapshot
from tsa_engine.datasets.base import Datasets, quiet
from tsa_engine.datasets.channels import channels_of
from tsa_engine.training import two_stage, two_stage_light
from tsa_engine.training.snapshot_cases import CaseSource
from tsa_engine.workspace import Workspace, preparation


@pytest.fixture(scope="module")
def study(ieee9):
    return tsa.Study(ieee9)


@pytest.fixture(scope="module")
def model(explained_workspace, study):
    return preparation.current_model(explained_workspace, study, "two-stage")


@pytest.fixture(scope="module")
def frame(study):
    return Datasets(study).frame(snapshot.FEATURES, 400, 1)


@pytest.fixture
def run(capfd, monkeypatch, tmp_path, explained_workspace):
    monkeypatch.setenv("TSA_WORKSPACE", str(explained_workspace.folder))
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        code, (out, err) = main([*arguments, "--grid", "ieee9"]), capfd.readouterr()
        return code, pd.read_csv(io.StringIO(out)) if out else None, err

    return run


def test_dataset_writes_the_same_rows_everywhere_and_no_outcome_but_the_label(run, study):
    options = ("dataset", "--count", "40", "--seed", "1")
    _, printed, _ = run(*options)
    names = [feature.name for feature in snapshot.snapshot_features(study.grid)]
    assert list(printed) == [*names, "label", "operating_point"]
    for name, read in (("d.csv", pd.read_csv), ("d.parquet", pd.read_parquet)):
        assert run(*options, "--out", name)[0] == 0
        pd.testing.assert_frame_equal(read(name), printed, check_dtype=False)


def test_a_data_set_that_fails_half_way_leaves_the_old_file(run, frame, monkeypatch, tmp_path):
    def stream(*_):
        yield frame
        raise tsa.InputError("It stopped.")

    (tmp_path / "d.parquet").write_text("old")
    monkeypatch.setattr(Datasets, "stream", stream)
    assert run("dataset", "--out", "d.parquet")[0] == 2
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("dataset", "--count", "0"), "between 1 and"),
        (("dataset", "--features", "image"), "snapshot, window, section"),
        (("train", "catboost"), "no method 'catboost'"),
        (("predict", "two-stage", "absent.csv"), "Cannot read"),
    ],
)
def test_bad_arguments_are_named(run, arguments, words):
    code, _, err = run(*arguments)
    assert code == 2
    assert words in err


def test_predict_reads_columns_by_name_and_needs_only_the_channels(run, study, frame):
    frame.to_csv("all.csv", index=False)
    frame[channels_of(study.grid).names[::-1]].to_parquet("channels.parquet")
    whole, bare = (run("predict", "two-stage", name)[1] for name in ("all.csv", "channels.parquet"))
    pd.testing.assert_frame_equal(whole, bare)
    assert ((whole.p_unstable >= 0.5) == (frame.label == "unstable")).mean() > 0.95

    frame.drop(columns="vm_5_pu").to_csv("short.csv", index=False)
    code, _, err = run("predict", "two-stage", "short.csv")
    assert code == 2
    assert "vm_5_pu" in err


def test_a_bad_cell_costs_only_its_row(run, frame):
    rows = frame[:3].astype({"vm_5_pu": object})
    rows.loc[1, "vm_5_pu"] = "n/a?"
    rows.to_csv("bad.csv", index=False)
    _, out, _ = run("predict", "two-stage", "bad.csv")
    assert (out.reason == "invalid").tolist() == [False, True, False]
    assert out.verdict[1] == "uncertain"
    assert "Row 3" in out.message[1]


def test_blanks_are_filled_before_anything_is_derived(model, study, frame):
    blanked = frame.mask(np.random.default_rng(0).random(frame.shape) < 0.1)
    assert np.isfinite(model.inputs(study.grid, blanked).to_numpy()).all()
    judged = model.judge(study.grid, blanked)
    assert ((judged.p_unstable >= 0.5) == (frame.label == "unstable")).mean() > 0.94


@pytest.mark.parametrize("change", [{"vm_5_pu": 230.0}, {"pe_2_mw": 1e30}, {"line_4_1_in_service": 0.0}])
def test_measurements_unlike_the_training_data_are_uncertain(model, study, frame, change):
    assert set(model.judge(study.grid, frame.assign(**change)).verdict) == {"uncertain"}


def test_a_fault_that_opens_no_line_is_a_topology_that_the_model_never_saw(model, study):
    judged = model.judge(study.grid, snapshot.measure_fault(study, tsa.Contingency(7, clearing_s=0.03)))
    assert (judged.verdict[0], judged.doubt[0]) == ("uncertain", "topology")


def test_an_empty_row_is_uncertain_and_still_has_a_probability(model, study, frame):
    judged = model.judge(study.grid, frame[channels_of(study.grid).names][:1] * np.nan)
    assert judged.verdict[0] == "uncertain"
    assert 0 <= judged.p_unstable[0] <= 1


def test_frozen_speed_channels_do_not_pass_for_a_calm_grid(model, study, frame):
    frozen = frame[frame.label == "unstable"].assign(slip_1_hz=0.0, slip_2_hz=0.0, slip_3_hz=0.0)
    assert (model.judge(study.grid, frozen).verdict == "stable").mean() < 0.02


def test_no_operating_point_is_drawn_twice(study):
    source = CaseSource(study, 0, quiet)
    first, second = (source.draw(1, "", lambda X: np.arange(len(X)) < 100) for _ in range(2))
    assert not set(first.operating_point) & set(second.operating_point)
    assert not set(first.features[:, 0]) & set(second.features[:, 0])


def test_predict_says_that_a_model_is_stale_and_trains_one(run, study, frame, model, monkeypatch, tmp_path):
    workspace = Workspace.open(tmp_path / "workspace")
    monkeypatch.setenv("TSA_WORKSPACE", str(workspace.folder))
    monkeypatch.setitem(two_stage_light.PLANS, "quick", two_stage.Plan(1, 1, 1, 100, 0, 15, 40))
    trained = two_stage.Trained(model, [], "", {})
    for name, fingerprint in (("two-stage", study.fingerprint), ("two-stage-light", "another")):
        workspace.models.add(name, trained, grid="ieee9", fingerprint=fingerprint, size="quick", seed=0)
    frame.to_parquet("d.parquet")
    _, out, err = run("predict", "two-stage-light", "d.parquet")
    assert "is stale" in err
    assert ((out.p_unstable >= 0.5) == (frame.label == "unstable")).mean() > 0.93
    light = workspace.models.current("two-stage-light", study.fingerprint)
    assert len(light.features) == 30
    assert set(light.features) < set(model.names(study.grid))
