import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=25)
settings.register_profile("long", deadline=None, database=None, max_examples=400)
settings.load_profile("seeded")

if "PYTEST_XDIST_WORKER" in os.environ:
    # The workers fill the cores already, and these pools spin while they wait.
    os.environ |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "OMP_WAIT_POLICY": "PASSIVE"}


def pytest_collection_modifyitems(items):
    """The slow files go first, so that the workers finish together."""
    items.sort(key=lambda item: item.path.parent.name not in ("browser", "workspace", "simulation"))


@pytest.fixture(scope="session", autouse=True)
def _own_workspace(tmp_path_factory):
    """Every command opens a workspace, which must never be the developer's."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TSA_WORKSPACE", str(tmp_path_factory.mktemp("default")))
        yield


@pytest.fixture(scope="session")
def shared():
    """Public files that are tested against in place and are no part of the project."""
    folder = Path(__file__).parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("the outside test files are absent")
    return folder


@pytest.fixture(scope="session")
def ieee39():
    from tsa_engine.grid.builtin import load_grid

    return load_grid("ieee39")


@pytest.fixture(scope="session")
def ieee9():
    from tsa_engine.grid.builtin import load_grid

    return load_grid("ieee9")


@pytest.fixture(scope="session")
def explained_workspace(tmp_path_factory):
    """A workspace with tiny margin and two-stage models of ieee9."""
    from tsa_engine.training import margin, two_stage
    from tsa_engine.workspace import Workspace, preparation

    workspace = Workspace.open(tmp_path_factory.mktemp("explained"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(margin.PLANS, "quick", margin.Plan(256, 200, 4))
        patch.setitem(two_stage.PLANS, "quick", two_stage.Plan(3000, 8000, 1000, 300, 200, 15, 80))
        for name in ("margin", "two-stage"):
            preparation.train(workspace, workspace.study("ieee9"), name)
    return workspace


@pytest.fixture(scope="session")
def screened(tmp_path_factory):
    """A workspace with a small screening model for ieee9."""
    from tsa_engine.training import tri_ssae
    from tsa_engine.workspace import Workspace, preparation

    workspace = Workspace.open(tmp_path_factory.mktemp("screening"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(tri_ssae.PLANS, "quick", tri_ssae.Plan(768, 200, 128, 256, (32,), (48, 48), 800, 0.3))
        preparation.train(workspace, workspace.study("ieee9"), tri_ssae.NAME)
    return workspace
