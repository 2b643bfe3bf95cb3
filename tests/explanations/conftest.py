import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def cases():
    """A labelled table in which `angle` and `speed` decide, each with a little noise."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(300, 3)).round(4), columns=["angle", "speed", "noise"])
    unstable = frame.angle + 0.5 * frame.speed + rng.normal(0, 0.1, len(frame)) > 0.3
    return frame.assign(outcome=np.where(unstable, "unstable", "stable"))
