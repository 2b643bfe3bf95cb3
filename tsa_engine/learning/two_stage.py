"""Two-stage CatBoost, after Lan, Yao, Zhang, Liu and Qiu: a coarse model, and a fine one for its doubts."""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from scipy.special import expit, logit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from tsa_engine.compiled import free_threads, thread_count
from tsa_engine.errors import InputError
from tsa_engine.learning.guard import RangeGuard
from tsa_engine.learning.scoring import Thresholds, split_by_group
from tsa_engine.learning.tree_shap import tree_shap

if TYPE_CHECKING:
    from catboost import CatBoostClassifier, Pool

LEAST_ROWS = 50
_SHARES = (0.75, 0.1, 0.15)  # fitting, validation, calibration
_LEAST_BAND_ROWS = 40
# Stage two is trained around these shares of stage one's out-of-fold misses and false alarms.
_BAND_ERRORS = (0.997, 0.98)
_CORE_LOG_ODDS = 3.0  # further cases are thinned beyond this, where few are misjudged
_LEAST_KEPT = 0.2
_BAND_EDGES = 6  # tried at each end of the band
_NEARLY_BEST = 0.95

Progress = Callable[[int, int, str], None]
# Given a function that marks the rows worth labelling, returns further such rows and their labels.
MoreCases = Callable[[Callable[[np.ndarray], np.ndarray]], tuple[np.ndarray, np.ndarray]]


@dataclass(frozen=True, eq=False)
class Decisions:
    """One entry a row. `stage` is a position in `stages_`, and `log_odds` is that stage's raw output."""

    log_odds: np.ndarray
    stage: np.ndarray
    p_stage_one: np.ndarray

    @property
    def p_unstable(self) -> np.ndarray:
        return expit(self.log_odds)


class TwoStageCatBoost(ClassifierMixin, BaseEstimator):
    """A binary classifier. The later class in sorted order (True, or "unstable") is the unstable one.

    `fit` splits its rows by group into parts for fitting, for choosing the band and for calibrating.
    It leaves `stages_` (two CatBoost models, or one if a second did not help), `band_` (the range of stage
    one's P(unstable) that stage two decides), `thresholds_` and `guard_`. NaN is a blank.
    """

    def __init__(
        self,
        coarse_trees: int = 200,
        fine_trees: int = 400,
        depth: int = 6,
        folds: int = 3,
        random_state: int = 0,
    ) -> None:
        self.coarse_trees = coarse_trees
        self.fine_trees = fine_trees
        self.depth = depth
        self.folds = folds
        self.random_state = random_state

    def fit(
        self,
        X: Any,
        y: Any,
        groups: Any = None,
        *,
        more: MoreCases | None = None,
        progress: Progress | None = None,
    ) -> Self:
        """`more` supplies further cases near the boundary. `progress` may raise to stop the fit."""
        if hasattr(X, "columns"):
            self.feature_names_in_ = np.array(X.columns, object)
        X = np.asarray(X, np.float32)
        self.classes_, code = np.unique(y, return_inverse=True)
        if len(self.classes_) != 2:
            raise InputError(f"Training needs cases of two outcomes, and these have {len(self.classes_)}.")
        if len(X) < LEAST_ROWS:
            raise InputError(f"Training needs at least {LEAST_ROWS} rows, and there are {len(X)}.")
        unstable, groups = code == 1, np.arange(len(X)) if groups is None else np.asarray(groups)
        self.n_features_in_, self.guard_ = X.shape[1], RangeGuard.fit(X)
        fitting, validation, calibration = split_by_group(groups, _SHARES, self.random_state)
        if not (len(validation) and len(calibration)):
            raise InputError("There are too few groups to hold some out. Training needs at least 10.")

        def grow(X: np.ndarray, unstable: np.ndarray, trees: int, message: str) -> CatBoostClassifier:
            return boost(X, unstable, trees, self.depth, self.random_state, progress, message)

        out_of_fold = np.empty(len(fitting))
        for fold in split_by_group(groups[fitting], [1] * self.folds, self.random_state):
            rest = np.delete(fitting, fold)
            model = grow(X[rest], unstable[rest], self.coarse_trees, "Finding the doubtful cases")
            out_of_fold[fold] = log_odds(model, X[fitting[fold]])
        coarse = grow(X[fitting], unstable[fitting], self.coarse_trees, "Training stage one")
        self.stages_, self.band_ = [coarse], (0.5, 0.5)

        reach = _reach(out_of_fold, unstable[fitting])
        doubted = fitting[_within(out_of_fold, reach)]
        band_X, band_unstable = X[doubted], unstable[doubted]
        if more:
            rng = np.random.default_rng(self.random_state)
            more_X, more_y = more(lambda rows: _wanted(log_odds(coarse, rows), reach, rng))
            band_X = np.concatenate([band_X, more_X])
            band_unstable = np.concatenate([band_unstable, more_y == self.classes_[1]])
        self.band_rows_ = len(band_X)
        if np.bincount(band_unstable, minlength=2).min() >= _LEAST_BAND_ROWS / 2:
            fine = grow(band_X, band_unstable, self.fine_trees, "Training stage two")
            outputs = (log_odds(stage, X[validation]) for stage in (coarse, fine))
            low, high = _best_band(*outputs, unstable=unstable[validation], reach=reach)
            if low < high:
                self.stages_, self.band_ = [coarse, fine], (float(expit(low)), float(expit(high)))
        p_unstable = self.decide(X[calibration]).p_unstable
        self.thresholds_ = Thresholds.calibrate(p_unstable, unstable[calibration])
        return self

    def decide(self, X: Any) -> Decisions:
        """Each row's output, and the stage that gave it."""
        from catboost import Pool

        X = self._matrix(X)
        pool = Pool(X, thread_count=1)  # most of what a single verdict costs, so it serves both stages
        output = log_odds(self.stages_[0], pool)
        p_stage_one = expit(output)
        doubted = _within(output, logit(self.band_))
        if doubted.all() and len(X):
            output = log_odds(self.stages_[1], pool)
        elif doubted.any():
            output[doubted] = log_odds(self.stages_[1], X.T.compress(doubted, axis=1).T)
        return Decisions(output, doubted.astype(int), p_stage_one)

    def predict_proba(self, X: Any) -> np.ndarray:
        p_unstable = self.decide(X).p_unstable
        return np.column_stack([1 - p_unstable, p_unstable])

    def predict(self, X: Any) -> np.ndarray:
        """A class for every row, however doubtful."""
        unstable = self.decide(X).log_odds >= 0
        return self.classes_[unstable.astype(int)]

    def verdicts(self, X: Any) -> np.ndarray:
        """`stable`, `unstable`, or `uncertain` between the thresholds and outside the training data."""
        X = self._matrix(X)
        sure = self.thresholds_.verdicts(self.decide(X).p_unstable)
        return np.where(self.guard_.outside(X), "uncertain", sure)

    def contributions(self, X: Any) -> np.ndarray:
        """Tree-SHAP values of each row's deciding stage, then its base value. They sum to its log-odds."""
        X = self._matrix(X)
        stage, values = self.decide(X).stage, np.empty((len(X), X.shape[1] + 1))
        for number in np.unique(stage):
            rows = stage == number
            values[rows] = tree_shap(self.stages_[number], X[rows])
        return values

    def save(self, folder: Path) -> None:
        for number, stage in enumerate(self.stages_, 1):
            stage.save_model(str(folder / f"stage-{number}.cbm"))
        stored = {
            "parameters": self.get_params(),
            "classes": self.classes_.tolist(),
            "names": list(getattr(self, "feature_names_in_", [])),
            "stages": len(self.stages_),
            "band": self.band_,
            "band_rows": self.band_rows_,
            "thresholds": asdict(self.thresholds_),
            "guard": self.guard_.to_json(),
        }
        (folder / "two-stage.json").write_text(json.dumps(stored), "utf-8")

    @classmethod
    def load(cls, folder: Path) -> Self:
        from catboost import CatBoostClassifier

        stored = json.loads((folder / "two-stage.json").read_text("utf-8"))
        model = cls(**stored["parameters"])
        paths = [folder / f"stage-{number + 1}.cbm" for number in range(stored["stages"])]
        model.stages_ = [CatBoostClassifier().load_model(str(path)) for path in paths]
        model.classes_, model.band_ = np.array(stored["classes"]), tuple(stored["band"])
        model.band_rows_, model.thresholds_ = stored["band_rows"], Thresholds(**stored["thresholds"])
        model.guard_ = RangeGuard.from_json(stored["guard"])
        model.n_features_in_ = len(model.guard_.low)
        if stored["names"]:
            model.feature_names_in_ = np.array(stored["names"], object)
        return model

    def _matrix(self, X: Any) -> np.ndarray:
        """A table's columns are taken by name, if the model was fitted on a table."""
        if not hasattr(self, "stages_"):
            check_is_fitted(self, "stages_")
        if hasattr(X, "columns") and hasattr(self, "feature_names_in_"):
            if absent := [str(name) for name in self.feature_names_in_ if name not in X.columns]:
                raise InputError(f"The model needs these columns too: {', '.join(absent)}.")
            X = X[self.feature_names_in_]
        X = np.asarray(X, np.float32)
        if X.ndim != 2 or X.shape[1] != self.n_features_in_:
            raise InputError(f"The model takes rows of {self.n_features_in_} values, not shape {X.shape}.")
        return X


def boost(
    X: np.ndarray,
    unstable: np.ndarray,
    trees: int,
    depth: int,
    seed: int,
    progress: Progress | None = None,
    message: str = "",
) -> CatBoostClassifier:
    """One CatBoost model, with a learning rate that suits its number of trees."""
    from catboost import CatBoostClassifier

    if unstable.all() or not unstable.any():
        raise InputError("One outcome is too rare to learn from: a held-out part took all of its cases.")
    if not (np.fmax.reduce(X) > np.fmin.reduce(X)).any():
        raise InputError("No input column varies, so there is nothing to learn from.")
    reporter = Reporter(progress, trees, message)
    model = CatBoostClassifier(
        iterations=trees,
        depth=depth,
        learning_rate=min(0.3, 0.3 * (len(X) / 40 / trees) ** 0.4),
        rsm=min(1.0, max(0.05, 9 / X.shape[1])),
        border_count=96,
        l2_leaf_reg=min(20, len(X) / 500),
        bootstrap_type="No",
        leaf_estimation_iterations=2,
        random_strength=0.2,
        random_seed=seed,
        thread_count=thread_count(),
        logging_level="Silent",
        allow_writing_files=False,
    ).fit(X, unstable.astype(int), callbacks=[reporter])
    if reporter.stopped_by:
        raise reporter.stopped_by
    return model


def log_odds(model: CatBoostClassifier, X: np.ndarray | Pool) -> np.ndarray:
    threads = free_threads() if X.shape[0] > 1000 else 1
    return model.predict(X, prediction_type="RawFormulaVal", thread_count=threads)


@dataclass
class Reporter:
    """CatBoost wraps what a callback raises in an error of its own, so that is kept and raised afterwards."""

    progress: Progress | None
    trees: int
    message: str
    stopped_by: BaseException | None = None

    def after_iteration(self, info: Any) -> bool:
        try:
            if self.progress and info.iteration % 25 == 1:
                self.progress(info.iteration, self.trees, self.message)
        except BaseException as error:
            self.stopped_by = error
        return self.stopped_by is None


def _within(output: np.ndarray, band: tuple[float, float]) -> np.ndarray:
    return (output > band[0]) & (output < band[1])


def _reach(output: np.ndarray, unstable: np.ndarray) -> tuple[float, float]:
    """The range of log-odds that holds nearly all errors."""
    missed, false_alarms = -output[unstable & (output < 0)], output[~unstable & (output >= 0)]
    low, high = (
        max(float(np.quantile(np.append(errors, 1.0), share)), 1.0)
        for errors, share in zip((missed, false_alarms), _BAND_ERRORS, strict=True)
    )
    return -low, high


def _wanted(output: np.ndarray, reach: tuple[float, float], rng: np.random.Generator) -> np.ndarray:
    """The choice never looks at a label, so stage two's probabilities stay unbiased."""
    chance = np.maximum(np.exp(_CORE_LOG_ODDS - abs(output)), _LEAST_KEPT)
    return _within(output, reach) & (rng.random(len(output)) < chance)


def _best_band(*outputs: np.ndarray, unstable: np.ndarray, reach: tuple[float, float]) -> tuple[float, float]:
    """The widest band that lowers the log loss about as far as any; an empty one if none lowers it."""
    coarse, fine = (np.logaddexp(0, np.where(unstable, -output, output)) for output in outputs)
    bands = list(product(*(np.linspace(end, 0, _BAND_EDGES + 1).tolist() for end in reach)))
    gains = np.array([(coarse - fine)[_within(outputs[0], band)].sum() for band in bands])
    return bands[(gains >= _NEARLY_BEST * gains.max()).argmax()]
