import pytest

from tsa_engine.training import image_cnn
from tsa_engine.workspace import Workspace, preparation

TINY = image_cnn.Plan(4000, 600, 300, 48, 30, 200)


@pytest.fixture(scope="package")
def trained(tmp_path_factory):
    """A workspace with a small image classifier for ieee9."""
    workspace = Workspace.open(tmp_path_factory.mktemp("windows"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(image_cnn.PLANS, "quick", TINY)
        preparation.train(workspace, workspace.study("ieee9"), image_cnn.NAME)
        yield workspace


@pytest.fixture(scope="package")
def study(trained):
    return trained.study("ieee9")


@pytest.fixture(scope="package")
def model(trained, study):
    return preparation.current_model(trained, study, image_cnn.NAME)
