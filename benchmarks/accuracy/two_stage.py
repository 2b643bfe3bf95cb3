"""The two-stage models' accuracy on ieee39-wind. Give the seeds as arguments (default: 0 1 2).

Full-size models are taken from the workspace, and trained into it where a seed has none.
"""

import sys
from collections.abc import Sequence

import numpy as np
import pandas as pd

import tsa_engine as tsa
from tsa_engine.datasets.snapshot import paper_cases
from tsa_engine.learning.scoring import score, split_by_group
from tsa_engine.learning.two_stage import TwoStageCatBoost
from tsa_engine.training import two_stage
from tsa_engine.workspace import Workspace, preparation
from tsa_engine.workspace.models import ModelVersion

METHODS = {"two-stage": "Two stages", "two-stage-light": "Light model"}
RATES = {
    "accuracy": "errors",
    "missed": "missed_cases",
    "false_alarms": "false_alarm_cases",
    "uncertain": "uncertain_cases",
}


def full_version(workspace: Workspace, study: tsa.Study, name: str, seed: int) -> ModelVersion:
    for version in workspace.models.versions(name, study.grid.name):
        if (version.fingerprint, version.size, version.seed) == (study.fingerprint, "full", seed):
            return version
    return preparation.train(workspace, study, name, "full", seed)


def replicated(paper: pd.DataFrame, seed: int) -> list[dict]:
    """As the paper does it: its own cases alone, split by row, with 15% for the test."""
    X = paper.loc[:, :"lines_out"].to_numpy()
    unstable = (paper.label == "unstable").to_numpy()
    known, test = split_by_group(np.arange(len(X)), (0.85, 0.15), seed)
    model = TwoStageCatBoost(random_state=seed).fit(X[known], unstable[known])
    decisions, where = model.decide(X[test]), {"test": "Paper's cases alone, split by row"}
    return [
        {
            "model": "Two stages",
            **where,
            **score(decisions.p_unstable, unstable[test], model.verdicts(X[test])),
        },
        {"model": "Two stages, stage one alone", **where, **score(decisions.p_stage_one, unstable[test])},
    ]


def print_scores(rows: list[dict]) -> None:
    """The mean of each rate, with the range of its count over the seeds."""
    print("| Model | Test | Cases | Seeds | Accuracy (errors) | Missed | False alarms | Uncertain |")
    print("|---|---|--:|--:|--:|--:|--:|--:|")
    table = pd.DataFrame(rows).replace({"model": {r" over \d+°": ""}}, regex=True)
    for (name, test), runs in table.groupby(["model", "test"], sort=False):
        cells = []
        for rate, count in RATES.items():
            ends = sorted({runs[count].min(), runs[count].max()})
            cells.append(f"{runs[rate].mean():.2%} ({' to '.join(f'{end:,}' for end in ends)})")
        print(f"| {name} | {test} | {runs.cases.max():,} | {len(runs)} | {' | '.join(cells)} |")


def main(seeds: Sequence[int] = (0, 1, 2)) -> None:
    workspace, study = Workspace.open(), tsa.Study(tsa.load_grid("ieee39-wind"))
    paper, rows = paper_cases(study), []
    unstable = (paper.label == "unstable").to_numpy()
    for seed in seeds:
        for name, title in METHODS.items():
            version = full_version(workspace, study, name, seed)
            judged = workspace.models.load(version, two_stage.load).judge(study.grid, paper)
            rows += version.scores["headline"]
            rows.append(
                {
                    "model": title,
                    "test": "Paper's cases",
                    **score(judged.p_unstable, unstable, judged.verdict),
                }
            )
    for seed in range(3):
        rows += replicated(paper, seed)
    print_scores(rows)
    print(f"\nThe paper's cases: {len(paper):,}, of which {unstable.sum():,} are unstable.")
    print("Targets: unseen 99.0% with 0.1% missed and 5% uncertain; the paper's cases 99.2%.")
    print("The light model may lose 0.55 points, and noise or missing channels 1 point.")


if __name__ == "__main__":
    main([int(seed) for seed in sys.argv[1:]] or (0, 1, 2))
