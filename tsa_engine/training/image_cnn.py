"""Training the image classifier on a grid's fault windows, and asking it about a table."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tsa_engine.compiled import thread_count
from tsa_engine.datasets import pmu
from tsa_engine.datasets.base import TEST_SEED, TRAINING_SEED, Progress
from tsa_engine.datasets.cases import FAULTS_A_POINT
from tsa_engine.datasets.recorded import UNCLEARED, clears, cut_window
from tsa_engine.datasets.window import Layout, holds_windows, layout_of, read_windows
from tsa_engine.errors import InputError
from tsa_engine.formats.channel_maps import ChannelMap
from tsa_engine.formats.recordings import recording_from_table
from tsa_engine.formats.tables import Table
from tsa_engine.grid.network import Grid
from tsa_engine.learning.image_cnn import ImageCnn
from tsa_engine.learning.scoring import score
from tsa_engine.simulation.study import Study
from tsa_engine.training import Effort, Request, Trained, check_outcomes
from tsa_engine.training.pace import Demand, balanced_draws
from tsa_engine.training.window_cases import calibrate, simulate_examples, unseen_traces
from tsa_engine.training.window_model import WindowModel

NAME = "image-cnn"
TITLE = "Image CNN"
RULE_DEG = 130  # the plain rule that scores are set beside
CALIBRATION_SEED = TRAINING_SEED + 500_000_000
_USUAL_CHANNELS = 60  # a larger grid gets fewer cases, in the same memory
_FEWEST_CASES = 4000
MOST_CHANNELS = 675  # beyond which that memory holds fewer


@dataclass(frozen=True)
class Plan:
    cases: int
    calibration: int
    test: int
    bypass_width: int
    conv_steps: int
    steps: int


PLANS = {
    "quick": Plan(45_000, 8_000, 4_000, 96, 400, 1200),
    "full": Plan(750_000, 50_000, 40_000, 160, 2500, 18_000),
}


def check_channels(grid: Grid) -> None:
    if (rows := len(layout_of(grid).rows)) > MOST_CHANNELS:
        raise InputError(f"An image of this grid has {rows:,} channels; the method takes {MOST_CHANNELS:,}.")


def plan_for(study: Study, effort: Effort) -> Plan:
    check_channels(study.grid)
    plan, rows = PLANS[effort.size], len(layout_of(study.grid).rows)
    fitting = plan.cases * _USUAL_CHANNELS // max(rows, _USUAL_CHANNELS)
    cases = min(fitting, max(effort.of(plan.cases), _FEWEST_CASES))
    return replace(plan, cases=cases, calibration=effort.of(plan.calibration), test=effort.of(plan.test))


def demand(study: Study, effort: Effort) -> Demand:
    plan, width = plan_for(study, effort), len(layout_of(study.grid).rows) / _USUAL_CHANNELS
    unseen = balanced_draws(plan.calibration + plan.test)
    images = plan.cases + 4 * plan.calibration + 2 * plan.test
    fit_s = 5 + width * (images * 5e-5 + plan.conv_steps * 1e-2 + plan.steps * 2e-3)
    return Demand(6 * plan.cases + unseen, (plan.cases + unseen) / FAULTS_A_POINT, fit_s=fit_s)


def train(request: Request) -> Trained:
    study, plan, progress = request.study, plan_for(request.study, request.effort), request.progress
    layout = layout_of(study.grid)
    network = ImageCnn(
        bypass_width=plan.bypass_width,
        conv_steps=plan.conv_steps,
        steps=plan.steps,
        threads=thread_count(),
        seed=request.seed,
    )
    model = learn(study, layout, network, plan.cases, plan.calibration, request.seed, progress)
    data = f"{plan.cases:,} simulated faults, most near their CCT; calibrated on {plan.calibration:,} more"
    scores = {"headline": examine(model, study, layout, plan.test, progress)}
    return Trained(model, [row.name for row in layout.rows], data, scores)


def learn(
    study: Study,
    layout: Layout,
    network: ImageCnn,
    count: int,
    calibration: int,
    seed: int,
    progress: Progress,
) -> WindowModel:
    """Simulate cases, fit the network to them, and calibrate it on others."""
    examples = simulate_examples(study, layout, network, count, TRAINING_SEED + seed, progress)
    check_outcomes(examples.unstable > 0.5)
    network.fit_inputs(examples.inputs, examples.unstable, examples.margin, progress)
    thresholds = calibrate(study, layout, network, calibration, CALIBRATION_SEED + seed, progress)
    return WindowModel(network, examples.guard, *thresholds)


def examine(
    model: WindowModel, study: Study, layout: Layout, count: int, progress: Progress
) -> list[dict[str, Any]]:
    """Scores on the test cases as simulated and as a slow, noisy PMU sees them, beside a plain rule."""
    rng, noise = np.random.default_rng(TEST_SEED), pmu.noise_of(study.grid, layout)
    parts = []
    for traces, frame in unseen_traces(
        study, layout, count, TEST_SEED, lambda a, b, _: progress(a, b, "Scoring")
    ):
        images = traces.images()
        exact = model.judge(images)
        field = model.judge(pmu.frame_images(pmu.frames(traces, 30, noise, rng)), recorded=True)
        rule = spread_deg(layout, images) > RULE_DEG
        parts.append(
            (
                frame.label == "unstable",
                exact.p_unstable,
                exact.verdict,
                field.p_unstable,
                field.verdict,
                rule,
            )
        )
    unstable, p_exact, exact_verdict, p_field, field_verdict, rule = map(
        np.concatenate, zip(*parts, strict=True)
    )
    return [
        {"model": TITLE, "test": "Unseen cases", **score(p_exact, unstable, exact_verdict)},
        {
            "model": TITLE,
            "test": "Noisy PMUs, 30 Hz",
            **score(p_field, unstable, field_verdict),
        },
        {"model": f"Rule: angles {RULE_DEG}° apart", "test": "Unseen cases", **score(rule * 1.0, unstable)},
    ]


def spread_deg(layout: Layout, images: np.ndarray) -> np.ndarray:
    """The widest angle between two machines as each window ends."""
    angles_deg = images[:, layout.region == "delta", -1]
    return angles_deg.max(axis=1, initial=0) - angles_deg.min(axis=1, initial=0)


def load(folder: Path) -> WindowModel:
    return WindowModel.load(folder)


def predict(model: WindowModel, study: Study, table: Table, kept: ChannelMap | None = None) -> pd.DataFrame:
    """A verdict for each row of a `window` data set, or one for a recording, whose columns `kept` maps."""
    if not holds_windows(table):
        window = cut_window(study.grid, recording_from_table(table), kept or {})
        verdict, p_unstable, why = model.judge_window(window)
        row = {"verdict": verdict, "p_unstable": p_unstable, "decided_by": "model"}
        return pd.DataFrame([row | {"fault_at_s": window.fault_at_s, "message": why}])
    images, message = read_windows(study.grid, table)
    images = np.where(np.isnan(images), model.network.scaling_["mean"], images)
    judged = model.judge(images)
    message[(message == "") & ~clears(layout_of(study.grid), images)] = UNCLEARED
    return pd.DataFrame(
        {
            "verdict": np.where(message == "", judged.verdict, "uncertain"),
            "p_unstable": judged.p_unstable,
            "decided_by": "model",
            "message": np.where(message == "", judged.message, message),
        }
    )
