from pathlib import Path

import pytest

from tsa_engine.workspace import Workspace
from tsa_engine.workspace.importing import import_files

HERE = Path(__file__).parent


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    monkeypatch.setenv("TSA_WORKSPACE", str(tmp_path / "workspace"))
    return Workspace.open()


@pytest.fixture
def valley(workspace):
    return import_files(HERE / "valley.raw", HERE / "valley.dyr")
