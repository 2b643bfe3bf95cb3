"""Training the screening model: three autoencoders with a CCT head for each contingency."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from tsa_engine.datasets import section
from tsa_engine.datasets.base import TEST_SEED, TRAINING_SEED, Progress, quiet
from tsa_engine.errors import InputError
from tsa_engine.formats.scenario_columns import quantities
from tsa_engine.grid.points import OperatingPoints
from tsa_engine.grid.powerflow import solve_power_flow
from tsa_engine.learning.familiarity import Familiarity
from tsa_engine.learning.scoring import score, split_by_group
from tsa_engine.simulation.sampling import sample_points
from tsa_engine.simulation.study import Study
from tsa_engine.training import Effort, Request, Trained
from tsa_engine.training.pace import RUNS_TO_LABEL, Demand

if TYPE_CHECKING:
    from tsa_engine.learning.ssae import SSAERegressor
    from tsa_engine.learning.tri_training import TriTrainingRegressor
    from tsa_engine.training.screen import Screen

NAME, TITLE = "tri-ssae", "Tri-training SSAE"
_POOL_SEED = TRAINING_SEED + 500_000_000
_POINTS_A_CHUNK = 256


@dataclass(frozen=True)
class Plan:
    sections: int  # sampled at random, the calibration ones among them
    calibration: int
    test: int
    unlabelled: int
    asked: tuple[int, ...]  # how many of the unlabelled are simulated after each round
    hidden: tuple[int, ...]
    steps: int
    weight_decay: float

    def at(self, effort: Effort) -> Plan:
        """The calibration and test sets keep at least their quick size: the model's promises rest on them."""
        calibration, test = (
            max(effort.of(count), min(count, 256)) for count in (self.calibration, self.test)
        )
        return replace(
            self,
            sections=calibration + effort.of_sections(self.sections - self.calibration),
            calibration=calibration,
            test=test,
            unlabelled=effort.of(self.unlabelled),
            asked=tuple(map(effort.of, self.asked)),
        )


PLANS = {
    "quick": Plan(1536, 256, 256, 2048, (), (96, 96, 96), 3000, 0.5),
    "full": Plan(14_336, 3072, 2048, 40_960, (768, 768), (160, 160, 160), 14_000, 0.1),
}


def network(hidden: Sequence[int], steps: int, weight_decay: float, seed: int) -> SSAERegressor:
    """On one thread, since matrices this small gain little from more."""
    from tsa_engine.learning.ssae import SSAERegressor

    return SSAERegressor(
        hidden,
        "silu",
        pretrain_steps=100,
        steps=steps,
        weight_decay=weight_decay,
        learning_rate=0.006,
        seed=seed,
    )


def learn(
    study: Study,
    template: SSAERegressor,
    labelled: pd.DataFrame,
    unlabelled: np.ndarray,
    asked: Sequence[int],
    simulate: Callable[[np.ndarray], pd.DataFrame],
    progress: Progress = quiet,
) -> tuple[TriTrainingRegressor, pd.DataFrame]:
    """The three networks, and the sections that they learned from.

    After each short round, `simulate` is given the positions of the unlabelled rows that they dispute most.
    """
    from sklearn.base import clone

    from tsa_engine.learning.tri_training import TriTrainingRegressor, most_disputed
    from tsa_engine.training.screen import least_headroom, targets

    networks, waiting = TriTrainingRegressor(clone(template), warm_start=True), np.arange(len(unlabelled))
    for count in (*asked, 0):
        networks.set_params(network__steps=template.steps // 4 if count else template.steps)
        values, weights = targets(study, labelled)
        networks.fit(section.section_inputs(study.grid, labelled), values, unlabelled, weights, progress)
        if count:
            chosen = most_disputed(least_headroom(study, networks, unlabelled[waiting]), count)
            labelled = pd.concat([labelled, simulate(waiting[chosen])], ignore_index=True)
            waiting = np.delete(waiting, chosen)
    return networks, labelled


def demand(study: Study, effort: Effort) -> Demand:
    plan = PLANS[effort.size].at(effort)
    weights = plan.hidden[0] * (len(section.section_features(study.grid)) + 4 * len(study.faults))
    fit_s = plan.steps * (1 + len(plan.asked) / 4) * (3e-3 + 2e-8 * weights)
    own_runs = (plan.test + sum(plan.asked)) * len(study.faults) * RUNS_TO_LABEL
    return Demand(own_runs, plan.unlabelled, plan.sections, fit_s)


def train(request: Request) -> Trained:
    from tsa_engine.training.screen import Screen, voltage_trouble

    study, grid, progress = request.study, request.study.grid, request.progress
    plan = PLANS[request.size].at(request.effort)
    if not study.contingencies:
        raise InputError("The contingency list is empty, so there is nothing to learn.")
    sections = request.datasets.frame(
        section.FEATURES, plan.sections, TRAINING_SEED, progress, balanced=False
    )
    shares = (plan.sections - plan.calibration, plan.calibration)
    sampled, held_out = (
        sections.iloc[rows]
        for rows in split_by_group(sections.operating_point.to_numpy(), shares, request.seed)
    )
    pool = sample_points(grid, plan.unlabelled, _POOL_SEED + request.seed)
    unlabelled = section.measure_sections(grid, pool, solve_power_flow(grid, pool))

    def simulate(rows: np.ndarray) -> pd.DataFrame:
        parts = []
        for start in range(0, len(rows), _POINTS_A_CHUNK):
            progress(start, len(rows), "Simulating where the networks disagree")
            parts.append(section.label_sections(study, pool[rows[start : start + _POINTS_A_CHUNK]]))
        return pd.concat(parts)

    template = network(plan.hidden, plan.steps, plan.weight_decay, request.seed)
    networks, taught = learn(study, template, sampled, unlabelled.to_numpy(), plan.asked, simulate, progress)
    settings = {quantity.name: quantity for quantity in quantities(grid).values()}
    is_setting = unlabelled.columns.isin(settings)
    switch = unlabelled.columns.isin([name for name, quantity in settings.items() if quantity.is_switch])
    # One outage has too few points to show where its voltages give way, so the simulator keeps such outages.
    seen = pd.concat([taught, held_out])
    low = section.section_inputs(study.grid, seen[voltage_trouble(study, seen)])
    barred = low[(low[:, switch] != _base_section(study).to_numpy()[switch]).any(axis=1)]
    # Disputed points are not typical ones, so only the sampled ones say what is familiar.
    familiarity = Familiarity.fit(
        section.section_inputs(study.grid, sampled), switch, is_setting & ~switch, barred
    )
    screen = Screen.calibrate(study, networks, familiarity, held_out)

    test = request.datasets.frame(section.FEATURES, plan.test, TEST_SEED, progress, balanced=False)
    disputed = f" and {len(taught) - len(sampled):,} that the networks disputed" if plan.asked else ""
    data = f"{len(sampled):,} simulated operating points{disputed}; calibrated on {len(held_out):,} more"
    return Trained(screen, list(unlabelled.columns), data, examine(study, screen, test))


def _base_section(study: Study) -> pd.Series:
    base = OperatingPoints.base(study.grid)
    return section.measure_sections(study.grid, base, solve_power_flow(study.grid, base)).iloc[0]


def examine(study: Study, screen: Screen, test: pd.DataFrame) -> dict[str, Any]:
    """Scores on labelled sections that played no part in training."""
    from tsa_engine.training.screen import VERDICTS

    reading = screen.read(study, test)
    said, true = np.array(VERDICTS)[reading.verdict], test.case_verdict.to_numpy()
    cct_s = reading.margin_s + study.faults.clearing_s[reading.worst]
    error_ms = 1000 * abs(cct_s - test.case_cct_s.to_numpy())
    outage = (
        (test.filter(like="_in_service") != _base_section(study).filter(like="_in_service"))
        .any(axis=1)
        .to_numpy()
    )
    scores = score(reading.p_unstable, true == "insecure", reading.label)
    screening = {
        "cct_error_ms": float(error_ms.mean()),
        "cct_error_intact_ms": float(error_ms[~outage].sum() / max((~outage).sum(), 1)),
        "cct_error_outage_ms": float(error_ms[outage].sum() / max(outage.sum(), 1)),
        "decided": float(reading.sure.mean()),
        "wrong_decisions": int((reading.sure & (said != true)).sum()),
        "false_secure": int((reading.sure & (said == "secure") & (true != "secure")).sum()),
    }
    return {
        "headline": [
            {"model": TITLE, "test": "Unseen points", **scores, "cct_error_ms": screening["cct_error_ms"]}
        ],
        **screening,
    }


def load(folder: Path) -> Screen:
    from tsa_engine.training.screen import Screen

    return Screen.load(folder)
