"""Advice on sampled insecure points of `ieee39`, beside a slow optimiser that uses no sensitivities.

The optimiser is the best of three cross-entropy searches under the same limits and the same spare room. It is
never shown the advice, and its results are kept in the workspace.
`python -m benchmarks.accuracy.advice [POINTS [SEED]]`
"""

from __future__ import annotations

import json
import sys
import time

import numpy as np
import pandas as pd

from tsa_engine import OperatingPoints, Study, assess, load_grid, sample_points
from tsa_engine.assessment.advice import advise
from tsa_engine.assessment.redispatch import Redispatch
from tsa_engine.files import write_sealed
from tsa_engine.workspace import Workspace

SEED = 2027
GENERATIONS, DRAWN, SIMULATED, ELITE = 60, 256, 24, 8
FIRST_SPREADS_MW = (50.0, 150.0, 300.0)


def shortfall(problem: Redispatch, change_mw: np.ndarray, which: np.ndarray) -> np.ndarray:
    """As (candidate, contingency): 0 where the contingency is met, and more the further it is from that."""
    short = 10 + 10 / problem.lost_at_s(change_mw, which)
    holds = np.flatnonzero((short == 10).all(axis=1))
    short[short == 10] = 0
    if len(holds):
        short[holds] = np.maximum(-problem.late_room(change_mw[holds], which), 0)
    return short


def balanced(problem: Redispatch, change_mw: np.ndarray) -> np.ndarray:
    """Within the units' limits, and with the larger side scaled down to match the smaller."""
    change_mw = np.clip(change_mw, problem.low_mw, problem.high_mw)
    up, down = np.maximum(change_mw, 0), np.maximum(-change_mw, 0)
    raised, lowered = (side.sum(axis=1, keepdims=True) + 1e-9 for side in (up, down))
    return np.minimum(raised, lowered) * (up / raised - down / lowered)


def search_mw(problem: Redispatch, rng: np.random.Generator, spread_mw: float) -> float:
    """The least MW with which it made the point secure; infinite if it did not."""
    every, units = np.arange(len(problem.study.faults)), len(problem.p_mw)
    watched = shortfall(problem, np.zeros((1, units)), every)[0].argsort()[-2:]
    elite, elite_cost, best_mw = np.zeros((0, units)), np.zeros(0), np.inf
    mean, covariance = np.zeros(units), spread_mw**2 * np.eye(units)
    for _ in range(GENERATIONS):
        drawn = rng.multivariate_normal(mean, covariance, DRAWN)
        drawn = balanced(problem, np.where(abs(drawn) < rng.uniform(0, 15, (DRAWN, 1)), 0, drawn))
        moved_mw = abs(drawn).sum(axis=1) / 2
        steady = np.nan_to_num(np.maximum(-problem.steady_room(drawn), 0).sum(axis=1), nan=np.inf)
        # The steady limits are cheap, so only candidates that do well on them are simulated.
        chosen = np.argsort(steady + (moved_mw > 1.1 * best_mw), kind="stable")[:SIMULATED]
        short = shortfall(problem, drawn[chosen], watched).sum(axis=1) + steady[chosen]
        pool = np.vstack([elite, drawn[chosen]])
        cost = np.append(elite_cost, moved_mw[chosen] + np.where(short > 0, 1e4 + 1e3 * short, 0))
        order = cost.argsort()[:ELITE]
        elite, elite_cost = pool[order], cost[order]
        if elite_cost[0] < min(best_mw, 1e4):
            whole = shortfall(problem, elite[:1], every)[0]
            if whole.any():
                watched = np.union1d(watched, whole.argmax())
                elite_cost = elite_cost + 1e4 * (shortfall(problem, elite, watched).sum(axis=1) > 0)
            elif assess(problem.study, problem.points(elite[:1])).verdict[0] == "secure":
                best_mw = elite_cost[0]
        spread = (elite - mean).T @ (elite - mean) / len(elite)
        mean, covariance = elite.mean(axis=0), 0.6 * covariance + 0.4 * spread + np.eye(units)
    return best_mw


def thorough(study: Study, point: OperatingPoints, seed: tuple[int, int]) -> list[float]:
    """The optimiser's least MW and its CPU time."""
    path = Workspace.open().folder / "benchmarks" / f"optimiser-{study.fingerprint}-{seed[0]}-{seed[1]}.json"
    if not path.exists():
        began, problem, rng = time.process_time(), Redispatch(study, point), np.random.default_rng(seed)
        least_mw = min(search_mw(problem, rng, spread_mw) for spread_mw in FIRST_SPREADS_MW)
        write_sealed(path, json.dumps([least_mw, time.process_time() - began]).encode())
    return json.loads(path.read_text())


def main(count: int = 200, seed: int = SEED) -> None:
    study = Study(load_grid("ieee39"))
    points, rows = sample_points(study.grid, 10 * count, seed), []
    for k in range(len(points)):
        if len(rows) == count:
            break
        if assess(study, points[k]).verdict[0] != "insecure":
            continue
        began = time.process_time()
        advice = advise(study, points[k])
        cpu_s = time.process_time() - began
        # Where an outage lets a fault split the grid, no dispatch is secure.
        splits = advice.after.reason == "islanding"
        slow_mw, slow_s = (np.inf, 0.0) if splits else thorough(study, points[k], (seed, k))
        ours_mw = advice.moved_mw if advice.after.verdict == "secure" else np.inf
        rows.append((k, ours_mw, slow_mw, cpu_s, slow_s))
        print(*rows[-1], file=sys.stderr, flush=True)

    table = pd.DataFrame(rows, columns=["point", "ours_mw", "slow_mw", "ours_s", "slow_s"])
    possible = table[table.slow_mw < np.inf]
    both = possible[possible.ours_mw < np.inf]
    close = (possible.ours_mw <= 1.1 * possible.slow_mw).mean()
    print(f"| {len(table)} insecure points | Measured | Target |\n|---|---|---|")
    for what, measured, target in (
        ("Made secure by the advice", (table.ours_mw < np.inf).sum(), ""),
        ("Made secure by the optimiser", len(possible), ""),
        ("Of those, made secure by the advice", f"{len(both) / len(possible):.1%}", "95%"),
        ("Of those, made secure with at most 10% more MW", f"{close:.1%}", "95%"),
        (
            "MW moved against the optimiser's, in all",
            f"{both.ours_mw.sum() / both.slow_mw.sum():.2f}",
            "1.10",
        ),
        ("CPU time of the advice, median", f"{table.ours_s.median():.2f} s", "2 s"),
        ("CPU time of the advice, longest", f"{table.ours_s.max():.1f} s", ""),
        ("CPU time of the optimiser, median", f"{possible.slow_s.median():.1f} s", ""),
    ):
        print(f"| {what} | {measured} | {target} |")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
