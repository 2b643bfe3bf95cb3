from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=25)
settings.load_profile("seeded")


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
