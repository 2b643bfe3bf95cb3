"""Tree-SHAP (Lundberg and others, 2020): a CatBoost model's output, shared out exactly among its inputs."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from tsa_engine.learning.oblivious_shap import explainer_of

if TYPE_CHECKING:
    from catboost import CatBoost

SAMPLE_CASES = 400
_FILES = ("shap_values.parquet", "shap_contributions.parquet")


def tree_shap(model: CatBoost, x: np.ndarray) -> np.ndarray:
    """Each row's contributions and then its base value, which add up to the model's raw output for it."""
    explain = explainer_of(model)
    return np.array([explain(row) for row in np.asarray(x)])


@dataclass(frozen=True, eq=False)
class ShapSample:
    """Held-out cases and their contributions, stored with a model to show what it relies on in general."""

    values: pd.DataFrame
    contributions: pd.DataFrame

    @classmethod
    def of(cls, cases: pd.DataFrame, explain: Callable[[np.ndarray], np.ndarray]) -> ShapSample:
        """From a random few of the cases. `explain` answers as `tree_shap` does."""
        values = cases.sample(min(len(cases), SAMPLE_CASES), random_state=0).reset_index(drop=True)
        return cls(values, pd.DataFrame(explain(values.to_numpy())[:, :-1], columns=values.columns))

    @cached_property
    def importance(self) -> pd.Series:
        """Mean absolute contribution by feature, largest first."""
        return self.contributions.abs().mean().sort_values(ascending=False, kind="stable")

    @cached_property
    def typical(self) -> pd.Series:
        return self.values.median()

    def save(self, folder: Path) -> None:
        for frame, name in zip((self.values, self.contributions), _FILES, strict=True):
            frame.to_parquet(folder / name)

    @classmethod
    def load(cls, folder: Path) -> ShapSample:
        return cls(*(pd.read_parquet(folder / name) for name in _FILES))
