"""One explanation's CPU time, with the workspace's models of ieee39, or else with new quick ones.

Tree-SHAP's cost depends on the number and depth of trees alone, so full-size ones are grown on random data.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from catboost import CatBoostRegressor, Pool
from shap import TreeExplainer

import tsa_engine as tsa
from benchmarks.clocks import median_s, timed
from tsa_engine.learning.tree_shap import tree_shap
from tsa_engine.learning.two_stage import TwoStageCatBoost
from tsa_engine.training import margin, two_stage
from tsa_engine.workspace import Workspace, preparation

TARGET_MS = 50


def sentences(explain: Callable[[], tsa.Explanation]) -> object:
    return explain().sentences


def whole_explanations() -> None:
    workspace = Workspace.open()
    study = workspace.study("ieee39")
    print("| Explanation, with its sentences | Model | ms | Target, ms |\n|---|---|---|---|")
    for title, name, explain in (
        ("A margin", "margin", tsa.explain_margin),
        ("A fault", "two-stage", partial(tsa.explain_fault, fault=tsa.Contingency(2, 1, 2))),
    ):
        version = workspace.models.current(name, study.fingerprint) or preparation.train(
            workspace, study, name
        )
        work = partial(explain, preparation.current_model(workspace, study, name), study)
        print(f"| {title} | {version.size} | {1e3 * median_s(partial(sentences, work)):.0f} | {TARGET_MS} |")


def full_size_trees() -> None:
    print("\n| Tree-SHAP alone, ms | Trees | Ours, first call | Ours | CatBoost's | shap's |")
    print("|---|---|---|---|---|---|")
    x = np.random.default_rng(0).normal(size=(200, two_stage.INPUTS))
    for title, count, depth in (
        ("Margin, full size", margin.PLANS["full"].trees, margin.PLANS["full"].depth),
        ("Stage two, full size", two_stage.PLANS["full"].fine_trees, TwoStageCatBoost().depth),
    ):
        trees = CatBoostRegressor(
            count,
            0.001,
            depth,
            rsm=0.1,
            border_count=8,
            thread_count=1,
            silent=True,
            allow_writing_files=False,
        ).fit(x, x.sum(axis=1))
        ours = partial(tree_shap, trees, x[:1])
        first_ms = 1000 * timed(ours)[1]
        own = partial(trees.get_feature_importance, Pool(x[:1]), type="ShapValues", thread_count=1)
        shap = partial(TreeExplainer(trees).shap_values, x[:1])
        later = " | ".join(f"{1000 * median_s(way, 10):.0f}" for way in (ours, own, shap))
        print(f"| {title} | {count:,} | {first_ms:.0f} | {later} |")


def main() -> None:
    whole_explanations()
    full_size_trees()


if __name__ == "__main__":
    main()
