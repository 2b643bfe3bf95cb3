"""One explanation's CPU time, with the workspace's models of ieee39, or else with new quick ones."""

import time
from collections.abc import Callable
from functools import partial

import tsa_engine as tsa
from tsa_engine.learning.tree_shap import tree_shap
from tsa_engine.workspace import Workspace, preparation

TARGET_MS = 50


def mean_ms(work: Callable[[], object], repeats: int = 20) -> float:
    start = time.process_time()
    for _ in range(repeats):
        work()
    return 1000 * (time.process_time() - start) / repeats


def main() -> None:
    from shap import TreeExplainer

    workspace = Workspace.open()
    study = workspace.study("ieee39")
    models, sizes = {}, {}
    for name in ("margin", "two-stage"):
        version = workspace.models.current(name, study.fingerprint) or preparation.train(
            workspace, study, name
        )
        models[name], sizes[name] = preparation.current_model(workspace, study, name), version.size
    cases = {
        f"Margin, {sizes['margin']}": (
            partial(tsa.explain_margin, models["margin"], study),
            models["margin"].regressor,
        )
    }
    for clearing_ms in range(0, 500, 20):
        fault = tsa.Contingency(16, 16, 17, clearing_s=clearing_ms / 1000)
        explain = partial(tsa.explain_fault, models["two-stage"], study, fault)
        stage = explain().stage
        cases[f"Fault, stage {stage}, {sizes['two-stage']}"] = (
            explain,
            models["two-stage"].estimator.stages_[stage - 1],
        )

    print("| Explanation | Trees | Whole, ms | Target, ms | CatBoost's Tree-SHAP, ms | shap's, ms |")
    print("|---|---|---|---|---|---|")
    for title, (explain, trees) in cases.items():
        x = explain().values[None]
        whole_ms = mean_ms(lambda explain=explain: explain().sentences)
        own_ms, shap_ms = map(
            mean_ms, (partial(tree_shap, trees, x), partial(TreeExplainer(trees).shap_values, x))
        )
        print(
            f"| {title} | {trees.tree_count_} | {whole_ms:.0f} | {TARGET_MS} | {own_ms:.1f} | {shap_ms:.1f} |"
        )


if __name__ == "__main__":
    main()
