import time

import pytest

from tsa_engine.workspace import Workspace


@pytest.fixture
def workspace(tmp_path):
    workspace = Workspace(tmp_path)
    yield workspace
    workspace.jobs.stop_workers()


@pytest.fixture
def until():
    """Wait for a condition, and give its value. The limit only ends a test that would hang."""

    def wait(condition):
        limit = time.monotonic() + 240
        while not (value := condition()):
            assert time.monotonic() < limit
            time.sleep(0.02)
        return value

    return wait
