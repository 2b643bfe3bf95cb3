import pytest

from tsa_engine.training import tri_ssae
from tsa_engine.workspace import Workspace, preparation

TINY = tri_ssae.Plan(768, 200, 128, 256, (32,), (48, 48), 800, 0.3)


@pytest.fixture(scope="package")
def trained(tmp_path_factory):
    """A workspace with a small screening model for ieee9."""
    workspace = Workspace.open(tmp_path_factory.mktemp("screening"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(tri_ssae.PLANS, "quick", TINY)
        preparation.train(workspace, workspace.study("ieee9"), tri_ssae.NAME)
    yield workspace
    workspace.jobs.stop_workers()


@pytest.fixture(scope="package")
def study(trained):
    return trained.study("ieee9")


@pytest.fixture(scope="package")
def screen(trained, study):
    return preparation.current_model(trained, study, tri_ssae.NAME)
