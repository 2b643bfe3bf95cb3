"""The paper's test of the online update: the grid gains a unit and two lines, and the model must follow."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from tsa_engine.compiled import thread_count
from tsa_engine.datasets.base import TEST_SEED, TRAINING_SEED, Progress
from tsa_engine.datasets.window import PAPER_LOADS, label_windows, layout_of, paper_cases
from tsa_engine.grid.bus40 import with_bus_40
from tsa_engine.learning.image_cnn import ImageCnn
from tsa_engine.learning.online import UpdateSettings, for_retraining
from tsa_engine.learning.scoring import score
from tsa_engine.simulation.study import Study
from tsa_engine.training import Size, Trained
from tsa_engine.training.window_cases import simulate_examples, unseen_traces
from tsa_engine.training.window_update import NewCases, NoModel, follow

NAME = "bus-40"
PAIRS = ((400, 2000), (200, 2000), (400, 1000), (800, 4000))
TESTS = {
    "held_out": "Changed grid, paper's kind",  # at load levels between those that arrived
    "unseen": "Changed grid, unseen cases",
    "old_grid": "Old grid, unseen cases",
}


@dataclass(frozen=True)
class Plan:
    stream: int  # at most this many of the paper's cases arrive
    test: int  # cases in each test, at most
    extra: int  # simulated after the online update
    steps: int


PLANS = {"quick": Plan(6000, 3000, 30_000, 700), "full": Plan(12_000, 10_000, 250_000, 6000)}


def run(study: Study, network: ImageCnn, size: Size, settings: UpdateSettings, progress: Progress) -> Trained:
    """The image keeps the old grid's channels. `network` is left as it is, and no new one is kept."""
    grid, plan, rng = study.grid, PLANS[size], np.random.default_rng(TRAINING_SEED)
    changed, layout = Study(with_bus_40(grid), settings=study.settings), layout_of(grid)

    def laid_out(loads: np.ndarray, count: int) -> NewCases:
        progress(0, 1, "Simulating the changed grid")
        cases = paper_cases(changed, loads)
        chosen = cases.faults[rng.permutation(len(cases.faults))[:count]]
        frame = label_windows(replace(cases, faults=chosen), grid)
        fault = frame.groupby(["operating_point", "case_branch", "case_position"]).ngroup()
        return NewCases.simulated(grid, frame, fault)

    def unseen(of: Study) -> tuple[np.ndarray, np.ndarray]:
        blocks = [
            (t.images(), frame) for t, frame in unseen_traces(of, layout, plan.test, TEST_SEED, progress)
        ]
        labels = pd.concat([frame.label for _, frame in blocks])
        return np.concatenate([images for images, _ in blocks]), (labels == "unstable").to_numpy()

    stream = laid_out(PAPER_LOADS, plan.stream)
    between = laid_out((PAPER_LOADS[1:] + PAPER_LOADS[:-1]) / 2, plan.test)
    tests = dict(
        zip(TESTS, [(between.images, between.unstable), unseen(changed), unseen(study)], strict=True)
    )

    def examined(name: str, model: ImageCnn) -> dict:
        progress(0, 1, "Scoring")
        scores = {key: score(model.predict_proba(x)[:, 1], y) for key, (x, y) in tests.items()}
        return {"model": name, **scores}

    rows, runs, updated = [examined("Before the update", network)], [], []
    for batch, memory in dict.fromkeys([(settings.batch, settings.memory), *PAIRS]):
        model, steps = follow(network, stream, UpdateSettings(batch, memory, settings.floor), progress)
        name = f"K = {batch:,}, N = {memory:,}"
        rows.append(examined(name, model) | {"retrainings": sum(step["retrained"] for step in steps)})
        runs.append({"name": name, "steps": steps})
        updated.append(model)

    final = for_retraining(updated[0], plan.steps, 512, 0.002)
    final.threads = thread_count()
    examples = simulate_examples(changed, layout, final, plan.extra, TRAINING_SEED + 40, progress)
    final.fit_inputs(examples.inputs, examples.unstable, examples.margin, progress)
    rows.append(examined(f"{runs[0]['name']}, then {plan.extra:,} extra cases", final))
    data = f"{len(stream.unstable):,} simulated cases of the changed grid"
    return Trained(NoModel(), [], data, {"rows": rows, "runs": runs, "floor": settings.floor})
