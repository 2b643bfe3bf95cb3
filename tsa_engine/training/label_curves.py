"""How accurate each way of screening is for a given number of simulated labels."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from tsa_engine.compiled import thread_count
from tsa_engine.datasets import section
from tsa_engine.datasets.base import TEST_SEED, TRAINING_SEED, Datasets, Progress, quiet
from tsa_engine.errors import InputError
from tsa_engine.learning.scoring import score
from tsa_engine.simulation.study import Study
from tsa_engine.training import Request, Trained, tri_ssae

if TYPE_CHECKING:
    from tsa_engine.learning.ssae import SSAEClassifier, SSAERegressor
    from tsa_engine.learning.tri_training import TriTrainingClassifier, TriTrainingRegressor

NAME = "label-curves"
SSAE_ALONE, TRI_TRAINING = "SSAE alone", "Tri-training"
CCT_HEADS, CCT_HEADS_ASKING = "CCT heads", "CCT heads, choosing labels"
CATBOOST, LINEAR = "CatBoost", "Linear model"
_ASKING_ROUNDS = 3


@dataclass(frozen=True)
class Plan:
    pool: int  # sections that give the labels; the rest of them are the unlabelled ones
    test: int
    labels: tuple[int, ...]
    steps: int  # of a network with CCT heads; a classifier needs a third as many


PLANS = {
    "quick": Plan(1536, 768, (50, 100, 300, 700), 1200),
    "full": Plan(4096, 2048, (50, 100, 300, 1000, 2000), 2400),
}


@dataclass(eq=False)
class Trial:
    """Each contender learns the same `labelled` sections, and says which of the `test` ones are insecure."""

    study: Study
    labelled: pd.DataFrame
    others: pd.DataFrame  # their labels are read only when simulation is asked for, and to score purity
    test: pd.DataFrame
    steps: int
    seed: int

    def inputs(self, sections: pd.DataFrame) -> np.ndarray:
        return section.section_inputs(self.study.grid, sections)

    def classifier(self) -> SSAEClassifier:
        from tsa_engine.learning.ssae import SSAEClassifier

        return SSAEClassifier((96, 96), pretrain_steps=100, steps=self.steps // 3, seed=self.seed)

    def regressor(self) -> SSAERegressor:
        return tri_ssae.network((96, 96), self.steps, 1.0, self.seed)

    def classify(self, model: Any, **unlabelled: np.ndarray) -> np.ndarray:
        model.fit(self.inputs(self.labelled), unstable(self.labelled), **unlabelled)
        return model.predict(self.inputs(self.test)).astype(bool)

    def by_heads(self, networks: TriTrainingRegressor | SSAERegressor) -> np.ndarray:
        from tsa_engine.training.screen import headroom

        return np.hstack(headroom(self.study, networks.predict(self.inputs(self.test)))).min(axis=1) < 0

    @cached_property
    def tri_trained(self) -> TriTrainingClassifier:
        from tsa_engine.learning.tri_training import TriTrainingClassifier

        x, unlabelled = self.inputs(self.labelled), self.inputs(self.others)
        return TriTrainingClassifier(self.classifier()).fit(x, unstable(self.labelled), unlabelled)

    def with_heads(self, asking: bool) -> TriTrainingRegressor:
        """With `asking`, half of the labels are given up for as many that the networks choose."""
        asked = (len(self.labelled) // (2 * _ASKING_ROUNDS),) * _ASKING_ROUNDS if asking else ()
        kept = self.labelled.iloc[: len(self.labelled) - sum(asked)]
        unlabelled = self.inputs(self.others)
        return tri_ssae.learn(self.study, self.regressor(), kept, unlabelled, asked, self.others.take)[0]

    def rounds(self) -> list[dict[str, float]]:
        """The pseudo-labels that one network gained in each round, and the share of them that is right."""
        rows = []
        for number, given in enumerate(self.tri_trained.pseudo_labels_, 1):
            taken, right = (given >= 0).sum(), (given == unstable(self.others)).sum()
            rows.append(
                {"round": number, "count": float(taken / len(given)), "purity": float(right / max(taken, 1))}
            )
        return rows


def unstable(sections: pd.DataFrame) -> np.ndarray:
    return (sections.label == "unstable").to_numpy()


def _catboost(trial: Trial) -> np.ndarray:
    from catboost import CatBoostClassifier

    settings = {"depth": 4, "border_count": 32, "rsm": 0.3, "silent": True, "allow_writing_files": False}
    model = CatBoostClassifier(300, 0.08, random_seed=trial.seed, thread_count=thread_count(), **settings)
    return trial.classify(model.set_params(class_names=[False, True]))


def _linear(trial: Trial) -> np.ndarray:
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    return trial.classify(make_pipeline(StandardScaler(), LogisticRegression(C=0.3, max_iter=1000)))


Contender = Callable[[Trial], np.ndarray]
CONTENDERS: dict[str, Contender] = {
    LINEAR: _linear,
    CATBOOST: _catboost,
    SSAE_ALONE: lambda trial: trial.classify(trial.classifier(), unlabelled=trial.inputs(trial.others)),
    TRI_TRAINING: lambda trial: trial.tri_trained.predict(trial.inputs(trial.test)),
    CCT_HEADS: lambda trial: trial.by_heads(trial.with_heads(asking=False)),
    CCT_HEADS_ASKING: lambda trial: trial.by_heads(trial.with_heads(asking=True)),
}


def trials(datasets: Datasets, plan: Plan, seed: int, progress: Progress = quiet) -> list[Trial]:
    """One for each number of labels at which both classes occur. A larger set includes the smaller."""
    pool = datasets.frame(section.FEATURES, plan.pool, TRAINING_SEED, progress, balanced=False)
    test = datasets.frame(section.FEATURES, plan.test, TEST_SEED, progress, balanced=False)
    pool = pool.sample(frac=1, random_state=seed)
    counts = [count for count in plan.labels if pool.label[:count].nunique() == 2]
    if not counts:
        raise InputError(
            "Almost every point on this grid has the same label, so there is nothing to compare."
        )
    return [Trial(datasets.study, pool[:count], pool[count:], test, plan.steps, seed) for count in counts]


@dataclass(frozen=True)
class Curves:
    table: pd.DataFrame

    def save(self, folder: Path) -> None:
        self.table.to_parquet(folder / "curves.parquet")


def compare(request: Request) -> Trained:
    """`scores["headline"]` has a row for each contender and number of labels."""
    plan, rounds = PLANS[request.size], []
    rows: list[dict[str, Any]] = []
    chosen = trials(request.datasets, plan, request.seed, request.progress)
    for trial in chosen:
        labels = len(trial.labelled)
        for name, contender in CONTENDERS.items():
            request.progress(len(rows), len(chosen) * len(CONTENDERS), f"{name}, {labels:,} labels")
            rows.append(
                {"model": name, "labels": labels, **score(1.0 * contender(trial), unstable(trial.test))}
            )
        rounds += [{"labels": labels, **row} for row in trial.rounds()]
    data = (
        f"Labels drawn from {plan.pool:,} simulated operating points, the rest unlabelled; "
        f"scored on {plan.test:,} unseen ones"
    )
    return Trained(Curves(pd.DataFrame(rows)), [], data, {"headline": rows, "rounds": rounds})
