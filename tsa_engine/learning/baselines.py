"""The ordinary classifiers that the two-stage model is scored beside."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from tsa_engine.compiled import thread_count


def fit_baselines(
    X: np.ndarray, unstable: np.ndarray, rows: int, seed: int
) -> Iterator[tuple[str, int, Any]]:
    """Each baseline's name, the number of first rows that it learned from, and the fitted classifier.

    The slower a method, the smaller its share of `rows`.
    """
    from joblib import parallel_config
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler
    from sklearn.svm import SVC
    from sklearn.tree import DecisionTreeClassifier
    from xgboost import XGBClassifier

    common = {"n_jobs": thread_count(), "random_state": seed}
    trees = int(np.clip(rows // 100, 100, 400))
    boosted = XGBClassifier(
        n_estimators=trees, learning_rate=0.15, colsample_bytree=0.3, max_bin=64, **common
    )
    baselines = {
        "XGBoost": (boosted, 1),
        "Random forest": (RandomForestClassifier(60, min_samples_leaf=2, **common), 4),
        "SVM": (make_pipeline(StandardScaler(), SVC(C=30, cache_size=500)), 4),
        "Decision tree": (DecisionTreeClassifier(max_depth=10, min_samples_leaf=5, random_state=seed), 4),
    }
    for name, (classifier, divisor) in baselines.items():
        used = min(rows // divisor, len(X))
        with parallel_config("threading"):  # a job's process may not start others, even to predict
            classifier.fit(X[:used], unstable[:used])
            yield name, used, classifier


def best_threshold(values: np.ndarray, unstable: np.ndarray) -> float:
    """The plain rule "unstable above this value" that makes the fewest errors."""
    order = np.argsort(values)
    return float(values[order][np.cumsum(np.where(unstable[order], 1, -1)).argmin()])
