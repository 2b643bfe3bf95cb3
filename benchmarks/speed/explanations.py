"""One explanation's CPU time, with the workspace's models of ieee39. Quick ones are trained if there are none."""

import statistics
import time
from collections.abc import Callable
from functools import partial

import tsa_engine as tsa
from tsa_engine.learning.tree_shap import tree_shap
from tsa_engine.workspace import Workspace, preparation

TARGET_MS = 50


def median_ms(work: Callable[[], object], repeats: int = 11) -> float:
    times_s = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        times_s.append(time.process_time() - start)
    return 1000 * statistics.median(times_s)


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
        whole_ms = median_ms(lambda explain=explain: explain().sentences)
        own_ms, shap_ms = map(
            median_ms, (partial(tree_shap, trees, x), partial(TreeExplainer(trees).shap_values, x))
        )
        print(
            f"| {title} | {trees.tree_count_} | {whole_ms:.0f} | {TARGET_MS} | {own_ms:.0f} | {shap_ms:.0f} |"
        )


if __name__ == "__main__":
    main()
