"""Exact Tree-SHAP for one case at a time, many times quicker than CatBoost's own.

A CatBoost tree asks one question a level. So its expected output, for each of the 2^depth sets of levels
that might be known, comes from one pass up the tree, and its Shapley values are a fixed sum of those.
"""

from __future__ import annotations

import json
import tempfile
import weakref
from math import comb
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from catboost import CatBoost


class ObliviousShap:
    """Arrays have the tree as their last axis. Level 0 is next to the leaves."""

    def __init__(self, model: CatBoost) -> None:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "model.json"
            model.save_model(str(path), format="json")
            trees = json.loads(path.read_text("utf-8"))["oblivious_trees"]
        scale, bias = model.get_scale_and_bias()
        depth = max(1, *(len(tree["splits"] or ()) for tree in trees))
        # A shallower tree gains levels that send every case the same way.
        self._feature = np.zeros((depth, len(trees)), int)
        self._border = np.full((depth, len(trees)), np.inf, np.float32)
        self._leaves, weights = np.zeros((2, 2**depth, len(trees)))
        for k, tree in enumerate(trees):
            for level, split in enumerate(tree["splits"] or ()):
                self._feature[level, k], self._border[level, k] = (
                    split["float_feature_index"],
                    split["border"],
                )
            count = len(tree["leaf_values"])
            self._leaves[:count, k], weights[:count, k] = tree["leaf_values"], tree["leaf_weights"]
        self._leaves *= scale
        self._base = bias + ((self._leaves * weights).sum(axis=0) / weights.sum(axis=0)).sum()
        self._right_shares = []
        for _ in range(depth):
            right, weights = weights[1::2], weights[::2] + weights[1::2]
            self._right_shares.append((right / np.maximum(weights, 1e-30))[:, None])
        first_level = (self._feature[:, None] == self._feature).argmax(axis=1)
        patterns, pattern = np.unique(first_level.T, axis=0, return_inverse=True)
        self._sums = np.array([_shapley_sums(levels) for levels in patterns])[pattern]

    def __call__(self, case: np.ndarray) -> np.ndarray:
        """Each feature's contribution to the raw output, and then the base value."""
        goes_right = case.astype(np.float32)[self._feature] > self._border
        expected = self._leaves[:, None]  # (node, set of known levels, tree)
        for known, unknown in zip(goes_right, self._right_shares, strict=True):
            left, step = expected[::2], expected[1::2] - expected[::2]
            expected = np.concatenate([left + unknown * step, left + known * step], axis=1)
        shares = np.einsum("tls,ts->lt", self._sums, np.ascontiguousarray(expected[0].T))
        return np.append(np.bincount(self._feature.ravel(), shares.ravel(), len(case)), self._base)


_explainers: dict[int, ObliviousShap] = {}  # by `id`, as CatBoost models cannot be hashed


def explainer_of(model: CatBoost) -> ObliviousShap:
    """Built once for a fitted model, and dropped with it."""
    if id(model) not in _explainers:
        _explainers[id(model)] = ObliviousShap(model)
        weakref.finalize(model, _explainers.pop, id(model), None)
    return _explainers[id(model)]


def _shapley_sums(first_level: np.ndarray) -> np.ndarray:
    """Weights as (level, set of known levels). Levels on one feature are one player, paid at the first."""
    masks = {player: int((2 ** (first_level == player).nonzero()[0]).sum()) for player in set(first_level)}
    sums = np.zeros((len(first_level), 2 ** len(first_level)))
    for known in range(sums.shape[1]):
        if all(known & mask in (0, mask) for mask in masks.values()):
            absent = [player for player, mask in masks.items() if not known & mask]
            for player in absent:
                weight = 1 / (len(masks) * comb(len(masks) - 1, len(absent) - 1))
                sums[player, known | masks[player]] += weight
                sums[player, known] -= weight
    return sums
