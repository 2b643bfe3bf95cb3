import weakref
from dataclasses import replace
from types import SimpleNamespace

import pytest

import tsa_engine as tsa
from pages import engine
from tsa_engine.training import Trained, bus40_experiment
from tsa_engine.workspace import Workspace, demo, planning, preparation
from tsa_engine.workspace.online import UPDATES


@pytest.fixture
def workspace(tmp_path):
    return Workspace.open(tmp_path)


@pytest.fixture
def study(ieee9):
    return tsa.Study(ieee9)


@pytest.fixture(autouse=True)
def methods(monkeypatch):
    """Two methods whose model is a line of text."""

    def train(request):
        request.progress(1, 2, "Half way")
        text = f"{request.size} {request.seed}"
        return Trained(SimpleNamespace(save=lambda folder: (folder / "model").write_text(text)), [], text, {})

    methods = {
        name: SimpleNamespace(TITLE=name, train=train, load=lambda folder: (folder / "model").read_text())
        for name in ("first", "second")
    }
    monkeypatch.setattr(preparation, "PREPARED", tuple(methods))
    monkeypatch.setattr(preparation, "method", methods.get)
    monkeypatch.setattr(planning, "method", methods.get)
    monkeypatch.setitem(demo.DAYS, "quick", 1)
    monkeypatch.setitem(demo.DAYS, "full", 2)
    return methods


def test_the_newest_version_is_used_until_another_is_restored(workspace, study):
    old, new = (preparation.train(workspace, study, "first", seed=seed) for seed in (1, 2))
    revision = workspace.models.revision()
    assert preparation.current_model(workspace, study, "first") == "quick 2"
    workspace.models.activate(old.id)
    assert preparation.current_model(workspace, study, "first") == "quick 1"
    assert workspace.models.versions("first", "ieee9") == [new, old]
    assert workspace.models.revision() > revision


def test_a_stale_model_is_never_handed_out(workspace, study):
    preparation.train(workspace, study, "first")
    changed = tsa.Study(study.grid, settings=tsa.Settings(horizon_s=6))
    assert preparation.current_model(workspace, changed, "first") is None


def test_a_damaged_model_is_refused(workspace, study):
    version = preparation.train(workspace, study, "first")
    (workspace.folder / "models" / version.id / "model").write_text("quick 9")
    with pytest.raises(tsa.InputError, match="damaged"):
        preparation.current_model(workspace, study, "first")


def test_an_interrupted_training_leaves_nothing(workspace, study, methods):
    def save(folder):
        (folder / "half").touch()
        raise KeyboardInterrupt

    methods["first"].train = lambda _: Trained(SimpleNamespace(save=save), [], "", {})
    with pytest.raises(KeyboardInterrupt):
        preparation.train(workspace, study, "first")
    assert workspace.models.versions("first", "ieee9") == []
    assert list((workspace.folder / "models").iterdir()) == []


def test_prepare_trains_only_what_is_missing_and_keeps_full_models(workspace, study):
    preparation.train(workspace, study, "first", "full")
    assert not preparation.is_prepared(workspace, study)
    for size, second in (("quick", "quick 0"), ("full", "full 0"), ("quick", "full 0")):
        preparation.prepare(workspace, study, size)
        assert preparation.current_model(workspace, study, "second") == second
    assert len(workspace.models.versions("first", "ieee9")) == 1
    assert preparation.is_prepared(workspace, study)


def test_one_method_failing_does_not_hold_up_the_next(workspace, study, methods):
    def refuse(_):
        raise tsa.InputError("Too few cases.")

    methods["first"].train = refuse
    assert preparation.prepare(workspace, study) == {"first": "Too few cases."}
    assert preparation.current_model(workspace, study, "second") == "quick 0"


def test_the_dashboard_prepares_once_and_respects_a_cancellation(workspace, monkeypatch):
    sent = []
    monkeypatch.setattr(engine, "workspace", lambda: workspace)
    monkeypatch.setattr(workspace.jobs, "_send", lambda job_id, _priority: sent.append(job_id))
    monkeypatch.setenv("TSA_PREPARE", "0")
    engine.prepare_models("ieee9")
    assert sent == []

    monkeypatch.delenv("TSA_PREPARE")
    engine.prepare_models("ieee9")
    engine.prepare_models("ieee9")
    workspace.jobs.cancel(sent[0])
    engine.prepare_models("ieee9")
    assert len(sent) == 1
    engine.prepare_models("ieee9", retry=True)
    assert len(sent) == 2


@pytest.mark.parametrize(
    "name",
    ["two-stage", "two-stage-light", "image-cnn", UPDATES, bus40_experiment.NAME, "margin", "tri-ssae"],
)
def test_only_a_post_fault_model_outlives_an_edit_of_the_list(workspace, study, name):
    trained = Trained(SimpleNamespace(save=lambda folder: None), [], "", {})
    version = workspace.models.add(
        name, trained, grid="ieee9", fingerprint=study.fingerprint, size="quick", seed=0
    )
    edited = tsa.Study(study.grid, study.contingencies[:2], tsa.Settings(clearing_s=0.1, marginal_s=0.03))
    kept = None if name in ("margin", "tri-ssae") else version
    assert workspace.models.current(name, edited.fingerprint) == kept
    for other in (
        tsa.Study(study.grid, None, tsa.Settings(horizon_s=3)),
        tsa.Study(replace(study.grid, f_hz=50)),
    ):
        assert workspace.models.current(name, other.fingerprint) is None


def test_replaced_versions_leave_memory(workspace, study):
    def load(folder):
        return {folder}  # a set can be referred to weakly

    versions = [preparation.train(workspace, study, "first", seed=seed) for seed in range(4)]
    loaded = [weakref.ref(workspace.models.load(version, load)) for version in versions]
    assert [model() is not None for model in loaded] == [False, False, True, True]
    assert workspace.models.load(versions[-1], load) is loaded[-1]()
