"""The margin regressor's error on unseen points, and whether its explanations name the right unit."""

import argparse
import time

import numpy as np
import pandas as pd

import tsa_engine as tsa
from tsa_engine.datasets.base import TEST_SEED, TRAINING_SEED, point_of, quiet
from tsa_engine.datasets.section import FEATURES
from tsa_engine.training import Request, margin
from tsa_engine.workspace import Workspace, preparation

TEST_POINTS = 2048
ADVISED_POINTS = 100
LOWERED_MW = 30


def markdown(rows: list[dict]) -> str:
    lines = [list(rows[0]), ["---"] * len(rows[0]), *(row.values() for row in rows)]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines) + "\n"


def blame_confirmed(model: margin.MarginModel, study: tsa.Study, test: pd.DataFrame) -> str:
    """On points short of margin: how often the simulator finds more once the most blamed unit is lowered."""
    short = test[(test.case_margin_s < study.settings.marginal_s) & (model.doubts(test) == "")]
    outputs = {f"gen_{label}_p_mw": unit for unit, label in enumerate(study.grid.unit_labels)}
    points = []
    for number in short.operating_point[:ADVISED_POINTS]:
        point = point_of(study.grid, TEST_SEED, number)
        shares = tsa.explain_margin(model, study, point).table.contribution
        unit = outputs[shares[shares.index.isin(outputs)].idxmin()]
        point.unit_p_mw[0] += LOWERED_MW / (len(outputs) - 1)
        point.unit_p_mw[0, unit] -= LOWERED_MW * len(outputs) / (len(outputs) - 1)
        points.append(point)
    after_s = tsa.assess(study, tsa.OperatingPoints.concatenate(points)).margin_s.to_numpy()
    gain_ms = 1000 * (after_s - short.case_margin_s[:ADVISED_POINTS].to_numpy())
    return f"{(gain_ms > 0).sum()} of {len(points)}, by a median {np.nanmedian(gain_ms):.0f} ms"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", choices=list(margin.PLANS), default="quick")
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    study, plan = tsa.Study(tsa.load_grid("ieee39")), margin.PLANS[arguments.size]
    datasets = preparation.datasets(Workspace.open(), study)
    sections = datasets.frame(FEATURES, plan.points, TRAINING_SEED, balanced=False)
    test = datasets.frame(FEATURES, TEST_POINTS, TEST_SEED, balanced=False)
    rows = []
    for seed in range(arguments.seeds):
        request, start = Request(study, arguments.size, seed, datasets, quiet, print), time.process_time()
        model = margin.train_on(request, sections, plan).model
        print(f"Seed {seed}: trained in {time.process_time() - start:.1f} CPU s")
        rows += [{"seed": seed, **row} for row in margin.score_margins(model, sections, test)]
    print(markdown(rows))
    confirmed = blame_confirmed(model, study, test)
    print(f"Lowering the most blamed unit by {LOWERED_MW} MW gains margin in {confirmed}")


if __name__ == "__main__":
    main()
