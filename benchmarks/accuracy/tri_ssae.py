"""The screening model on `ieee39`: few labels, CCT error, and the safety of `--fast`.

Models and simulated points are kept in the workspace, and made only if it lacks them.
"""

from __future__ import annotations

import sys
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from benchmarks.tables import print_table
from tsa_engine import Study, assess, sample_points
from tsa_engine.assessment.estimates import BY_MODEL, estimate
from tsa_engine.datasets import section
from tsa_engine.datasets.base import TEST_SEED
from tsa_engine.learning.scoring import score
from tsa_engine.learning.tri_training import TriTrainingClassifier
from tsa_engine.training import Size, label_curves, tri_ssae
from tsa_engine.training.label_curves import Trial, unstable
from tsa_engine.training.screen import Screen, targets
from tsa_engine.workspace import Workspace, preparation

SEEDS = (0, 1, 2)
MODELS: tuple[tuple[Size, int], ...] = (("quick", 0), ("quick", 1), ("quick", 2), ("full", 0))
LABELS = 300
FRESH_SEED, FRESH_POINTS, FULLY_CHECKED = TEST_SEED + 1, 20_000, 2000
POINTS_A_FILE = 256


def bagged(trial: Trial) -> np.ndarray:
    model = TriTrainingClassifier(trial.classifier(), rounds=0)
    return trial.classify(model, unlabelled=trial.inputs(trial.others))


def softmax_on_our_network(trial: Trial) -> np.ndarray:
    model = trial.classifier().set_params(**trial.regressor().get_params())
    return trial.classify(model, unlabelled=trial.inputs(trial.others))


def one_network(trial: Trial, **settings: int) -> np.ndarray:
    values, weights = targets(trial.study, trial.labelled)
    network = trial.regressor().set_params(**settings)
    return trial.by_heads(
        network.fit(trial.inputs(trial.labelled), values, trial.inputs(trial.others), weights)
    )


def blind_to_outages(trial: Trial) -> np.ndarray:
    closed = dict.fromkeys(trial.test.filter(like="_in_service"), 1.0)
    parts = {name: getattr(trial, name).assign(**closed) for name in ("labelled", "others", "test")}
    return one_network(replace(trial, **parts))


def few_labels(workspace: Workspace, study: Study) -> None:
    known = label_curves.CONTENDERS
    contenders = {
        "Linear model": known[label_curves.LINEAR],
        "CatBoost": known[label_curves.CATBOOST],
        "SSAE alone": known[label_curves.SSAE_ALONE],
        "Three on bootstrap samples, voting": bagged,
        "The same with pseudo-labels: the published form": known[label_curves.TRI_TRAINING],
        "One SSAE with our activation and training, softmax": softmax_on_our_network,
        "CCT and growth heads in place of the softmax": blind_to_outages,
        "With outages as inputs": one_network,
        "The same without pre-training": lambda trial: one_network(trial, pretrain_steps=0),
        "Three networks: our form": known[label_curves.CCT_HEADS],
        "Our form, choosing half of its labels": known[label_curves.CCT_HEADS_ASKING],
    }
    plan = replace(label_curves.PLANS["full"], labels=(LABELS,))
    trials = [label_curves.trials(preparation.datasets(workspace, study), plan, seed)[0] for seed in SEEDS]
    scores = {
        name: pd.DataFrame([score(1.0 * contender(trial), unstable(trial.test)) for trial in trials])
        for name, contender in contenders.items()
    }
    print(f"{LABELS} labels, {plan.test:,} unseen points. Target: half of the error of the SSAE alone.\n")
    rows = []
    for name, got in scores.items():
        error = 1 - got.accuracy
        rows.append(
            [
                name,
                f"{error.mean():.1%} ({error.min():.1%} to {error.max():.1%})",
                f"{got.errors.sum() / scores['SSAE alone'].errors.sum():.2f}",
                f"{got.missed.mean():.1%} ({got.missed_cases.mean():.0f})",
                f"{got.false_alarms.mean():.1%} ({got.false_alarm_cases.mean():.0f})",
            ]
        )
    print_table(["Step", "Error, mean (range)", "Against SSAE alone", "Missed", "False alarms"], rows)
    rounds = pd.DataFrame([row for trial in trials for row in trial.rounds()]).groupby("round").mean()
    print_table(
        ["Round", "Pseudo-labels a network", "Right"],
        [[number, f"{count:,.0f}", f"{purity:.1%}"] for number, count, purity in rounds.itertuples()],
    )


def model(workspace: Workspace, study: Study, size: Size, seed: int) -> Screen:
    wanted = (study.fingerprint, size, seed)
    stored = workspace.models.versions("tri-ssae", study.grid.name)
    version = next((v for v in stored if (v.fingerprint, v.size, v.seed) == wanted), None)
    version = version or preparation.train(workspace, study, "tri-ssae", size, seed)
    return workspace.models.load(version, tri_ssae.load)


def cct_error(workspace: Workspace, study: Study) -> None:
    count = tri_ssae.PLANS["full"].test
    test = preparation.datasets(workspace, study).frame(section.FEATURES, count, TEST_SEED, balanced=False)
    print(f"Worst CCT on {count:,} unseen points. Target at full size: 3 ms.\n")
    rows = []
    for size, seed in MODELS:
        got = tri_ssae.examine(study, model(workspace, study, size, seed), test)
        errors = [f"{got[f'cct_error{part}_ms']:.2f} ms" for part in ("", "_intact", "_outage")]
        rates = got["headline"][0]
        counts = [rates["missed_cases"], rates["false_alarm_cases"], f"{rates['uncertain']:.1%}"]
        rows.append([f"{size}, seed {seed}", *errors, f"{rates['accuracy']:.2%}", *counts])
    headers = ["Model", "Mean error", "No outage", "With outages", "Accuracy"]
    print_table([*headers, "Missed", "False alarms", "Uncertain"], rows)


def fresh_verdicts(workspace: Workspace, study: Study, rows: np.ndarray) -> pd.DataFrame:
    """The simulator's verdicts on these of the fresh points."""
    points = sample_points(study.grid, FRESH_POINTS, FRESH_SEED)
    folder = workspace.folder / "benchmarks" / f"{study.fingerprint}-{FRESH_SEED}"
    folder.mkdir(parents=True, exist_ok=True)
    parts = [pd.read_parquet(path) for path in folder.iterdir()]
    missing = np.setdiff1d(rows, [row for part in parts for row in part.index])
    for start in range(0, len(missing), POINTS_A_FILE):
        chosen = missing[start : start + POINTS_A_FILE]
        parts.append(assess(study, points[chosen]).set_axis(chosen))
        parts[-1].to_parquet(folder / f"{chosen[0]}.parquet")
    return pd.concat(parts).loc[rows]


def safety(workspace: Workspace, study: Study) -> None:
    """Every point that a model calls secure is simulated, and so are the first points whatever it says."""
    points, rows = sample_points(study.grid, FRESH_POINTS, FRESH_SEED), []
    print(f"{FRESH_POINTS:,} fresh points. Targets: 80% decided, and no false secure.\n")
    for size, seed in MODELS:
        said = estimate(study, model(workspace, study, size, seed), points)
        decided = said[(said.decided_by == BY_MODEL) & (said.reason != BY_MODEL)]
        secure = decided[decided.verdict == "secure"]
        others = decided[(decided.verdict != "secure") & (decided.index < FULLY_CHECKED)]
        true = fresh_verdicts(workspace, study, secure.index.union(others.index).to_numpy())
        counts = [
            len(secure),
            (true.verdict[secure.index] != "secure").sum(),
            len(others),
            (true.verdict[others.index] != others.verdict).sum(),
        ]
        rows.append([f"{size}, seed {seed}", f"{len(decided) / len(said):.1%}", *(f"{n:,}" for n in counts)])
    headers = ["Model", "Decided by model", "Called secure", "Of them, not secure"]
    print_table([*headers, "Other verdicts checked", "Of them, wrong"], rows)


def main(parts: Sequence[str] = ()) -> None:
    workspace = Workspace.open()
    for part in (few_labels, cct_error, safety):
        if not parts or part.__name__ in parts:
            part(workspace, workspace.study("ieee39"))


if __name__ == "__main__":
    main(sys.argv[1:])
