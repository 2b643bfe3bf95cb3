"""How far two classes have drawn apart, and which columns set some rows apart from the rest."""

from __future__ import annotations

import numpy as np
import pandas as pd

NEIGHBOURS = 10
_FOLDS = 5
_SAME_STORY = 0.75  # a correlation
_CANDIDATES = 200
_LEAST_SHIFT = 0.2


def neighbours_apart(vectors: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Each row's nearest rows in other folds of the groups, so that its own near copies do not count.

    With too few groups to fold, each row is a group.
    """
    from sklearn.neighbors import NearestNeighbors

    fold = np.unique(groups, return_inverse=True)[1] % _FOLDS
    if len(fold) - np.bincount(fold).max() < NEIGHBOURS:
        fold = np.arange(len(fold)) % _FOLDS
    neighbours = np.empty((len(vectors), NEIGHBOURS), np.int32)
    for k in np.unique(fold):
        others = (fold != k).nonzero()[0]
        search = NearestNeighbors(n_neighbors=NEIGHBOURS).fit(vectors[others])
        neighbours[fold == k] = others[search.kneighbors(vectors[fold == k], return_distance=False)]
    return neighbours


def separability(neighbours: np.ndarray, classes: np.ndarray) -> float | None:
    """The balanced accuracy of the neighbours' vote: 0.5 for mixed classes, and 1 for separate ones.

    `classes` holds 0, 1 or NaN. The vote is for 1 where that class is commoner than it is overall.
    None unless both classes are present.
    """
    votes = classes[neighbours]
    voters = np.isfinite(votes).sum(axis=1)
    second, first = (classes == 1) & (voters > 0), (classes == 0) & (voters > 0)
    if not (first.any() and second.any()):
        return None
    said = np.nansum(votes, axis=1) > voters * np.nanmean(classes)
    return float(said[second].mean() + 1 - said[first].mean()) / 2


def contrasts(table: pd.DataFrame, chosen: np.ndarray, most: int) -> pd.DataFrame:
    """The columns whose means differ most between the rows that `chosen` marks and the rest.

    `shift` is that difference in standard deviations. A column that repeats a listed one is passed over.
    """
    inside, outside, spread = table[chosen].mean(), table[~chosen].mean(), table.std()
    shift = (inside - outside) / spread.where(spread > 1e-6 * inside.abs())
    ranked = shift.abs()[shift.abs() >= _LEAST_SHIFT].nlargest(_CANDIDATES).index
    scores = ((table[ranked] - table[ranked].mean()) / spread[ranked]).fillna(0).to_numpy()
    kept: list[int] = []
    for column in range(len(ranked)):
        if len(kept) < most and (abs(scores[:, column] @ scores[:, kept]) < _SAME_STORY * len(table)).all():
            kept.append(column)
    return pd.DataFrame({"inside": inside, "outside": outside, "shift": shift}).loc[ranked[kept]]
