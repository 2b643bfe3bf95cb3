import pytest

from tsa_engine.training import tri_ssae
from tsa_engine.workspace import preparation


@pytest.fixture(scope="module")
def study(screened):
    return screened.study("ieee9")


@pytest.fixture(scope="module")
def screen(screened, study):
    return preparation.current_model(screened, study, tri_ssae.NAME)
