"""How close the nearest section is, and the ten-band task.

    python -m benchmarks.accuracy.similar_sections [quick] [full] [bands]

Labelled sections are taken from the workspace, or simulated into it.
"""

import sys
import time

import numpy as np
import pandas as pd

from tsa_engine import Study, load_grid, solve_power_flow
from tsa_engine.datasets.base import TEST_SEED, TRAINING_SEED, quiet
from tsa_engine.datasets.demo_days import demo_days
from tsa_engine.datasets.section import FEATURES, label_sections, measure_sections
from tsa_engine.training import Request, section_bands, section_encoder
from tsa_engine.training.section_encoder import closeness, inputs, nearest, standardised
from tsa_engine.workspace import Workspace
from tsa_engine.workspace.preparation import datasets

SEEDS = {"quick": (0, 1, 2), "full": (0,), "bands": (0, 1, 2)}
SAMPLED_HISTORY, SAMPLED_QUERIES = 2880, 1024
DAY_QUERIES = 100
# The history's days, and the days that the queries come from. Days 400 to 499 served to choose settings.
DAYS = {"A month of the demo": ((0, 30), (30, 90)), "A year of the demo": ((0, 365), (500, 730))}


def main():
    study = Study(load_grid("ieee39"))
    data = datasets(Workspace.open(), study)
    for part in sys.argv[1:] or SEEDS:
        size = "full" if part == "bands" else part
        requests = [Request(study, size, seed, data, quiet, lambda _name: None) for seed in SEEDS[part]]
        (report_bands if part == "bands" else report_closeness)(requests)


def report_closeness(requests):
    study, data = requests[0].study, requests[0].datasets
    started_s = time.process_time()
    encoders = [section_encoder.train(request).model for request in requests]
    cost_s = (time.process_time() - started_s) / len(requests)
    print(f"\n{requests[0].size} encoder, {len(requests)} seeds, {cost_s:.0f} core-seconds each\n")
    print("| History | Search | CCT, ms | Ratio (target 0.5) | Worst CCT, ms | Unit outputs, MW |")
    print("|---|---|---|---|---|---|")

    # These follow the quick encoder's training sections, and are among the full one's.
    skipped = section_encoder.SECTIONS["quick"]
    pool = data.frame(FEATURES, skipped + SAMPLED_HISTORY, TRAINING_SEED, balanced=False)[skipped:]
    queries = data.frame(FEATURES, SAMPLED_QUERIES, TEST_SEED, balanced=False)
    compare("Sampled points", study, encoders, queries, pool, lambda rows: pool.iloc[rows])
    for title, (history_days, query_days) in DAYS.items():
        points, later = (demo_days(study.grid, *days)[1] for days in (history_days, query_days))
        queries = label_sections(
            study, later[np.random.default_rng(0).choice(len(later), DAY_QUERIES, False)]
        )
        known = measure_sections(study.grid, points, solve_power_flow(study.grid, points))
        compare(title, study, encoders, queries, known, labeller(study, points))


def labeller(study, points):
    """Labels the rows that are asked for, each once."""
    done = {}

    def label(rows):
        if missing := sorted(set(rows) - set(done)):
            frame = label_sections(study, points[missing])
            done.update({missing[row]: frame[k : k + 1] for k, row in enumerate(frame["operating_point"])})
        return pd.concat([done[row] for row in rows])

    return label


def compare(title, study, encoders, queries, known, label):
    grid = study.grid

    def gaps(query_vectors, known_vectors):
        return list(closeness(grid, queries, label(nearest(query_vectors, known_vectors))).values())

    raw = np.array([gaps(*standardised(inputs(grid, queries), inputs(grid, known)))])
    ours = np.array([gaps(one.encode(grid, queries), one.encode(grid, known)) for one in encoders])
    for name, table in (("Raw features", raw), ("Embedding", ours)):
        cct, worst, outputs = (spread(column, ".1f") for column in table.T)
        ratio = spread(table[:, 0] / raw[0, 0], ".2f")
        print(f"| {title} | {name} | {cct} | {ratio} | {worst} | {outputs} |", flush=True)


def report_bands(requests):
    runs = [section_bands.train(request).scores for request in requests]
    print(f"\nTen bands, {len(runs)} seeds. Weights: {runs[0]['weights']}\n")
    print("| Model | Right band, % (target 95) | Within one band, % | Training, core-seconds (target 120) |")
    print("|---|---|---|---|")
    for name, rows in pd.DataFrame([row for run in runs for row in run["headline"]]).groupby(
        "model", sort=False
    ):
        right, near = spread(100 * rows["accuracy"], ".1f"), 100 * rows["within_one_band"].mean()
        print(f"| {name} | {right} | {near:.1f} | {rows['training_cpu_s'].mean():.1f} |", flush=True)


def spread(values, form):
    """The mean, and the range if there are several."""
    return f"{values.mean():{form}}" + (
        f" ({min(values):{form}} to {max(values):{form}})" * (len(values) > 1)
    )


if __name__ == "__main__":
    main()
