import pytest

from tsa_engine import History, Study
from tsa_engine.datasets.base import Datasets
from tsa_engine.training import Request, section_encoder
from tsa_engine.workspace import Workspace, demo


@pytest.fixture(scope="session")
def study9(ieee9):
    return Study(ieee9)


@pytest.fixture(scope="session")
def trained_encoder(study9):
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(section_encoder.SECTIONS, "quick", 512)
        patch.setitem(
            section_encoder.NETWORKS, "quick", {"hidden": (32, 16), "steps": 600, "pretrain_steps": 20}
        )
        return section_encoder.train(Request(study9, "quick", 0, Datasets(study9), lambda *_: None, None))


@pytest.fixture
def history(study9, tmp_path, monkeypatch):
    """An empty history of the 9-bus grid, in the workspace that commands use. Its demo is three days long."""
    monkeypatch.setenv("TSA_WORKSPACE", str(tmp_path / "workspace"))
    monkeypatch.setitem(demo.DAYS, "quick", 3)
    return History(study9, Workspace.open())


@pytest.fixture
def add_encoder(history, trained_encoder):
    def add(trained=trained_encoder):
        place = {"grid": "ieee9", "fingerprint": history.study.fingerprint}
        return history.workspace.models.add("section-encoder", trained, **place, size="quick", seed=0)

    return add
