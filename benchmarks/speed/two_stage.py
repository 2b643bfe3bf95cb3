"""How fast the two-stage model in use for ieee39-wind answers, and how long quick ones take to train.

Times are CPU seconds, summed over threads. `tsa train two-stage --grid ieee39-wind --size full` comes first.
"""

import tempfile
from functools import partial

import numpy as np

import tsa_engine as tsa
from benchmarks.clocks import median_s, timed
from tsa_engine.datasets.base import Datasets
from tsa_engine.datasets.channels import channels_of
from tsa_engine.datasets.snapshot import FEATURES
from tsa_engine.training.snapshot_model import channel_values
from tsa_engine.workspace import Workspace, preparation


def main() -> None:
    study = tsa.Study(tsa.load_grid("ieee39-wind"))
    grid, model = study.grid, preparation.current_model(Workspace.open(), study, "two-stage")
    if model is None:
        raise SystemExit("Train a two-stage model for ieee39-wind first.")
    frame = Datasets(study).frame(FEATURES, 2000, 0)
    values = channel_values(grid, frame)
    stage = model.judge(grid, values).stage
    many = np.tile(values, 50)
    blanked = channels_of(grid).with_blanks(many[:, :10_000], np.random.default_rng(0))

    print("| Work | CPU time | Target |\n|---|--:|--:|")
    for number in (1, 2):
        one = values[:, [(stage == number).argmax()]]
        seconds = median_s(partial(model.judge, grid, one), 200)
        print(f"| One verdict, decided by stage {number} | {1e3 * seconds:.2f} ms | 1 ms |")
    print(f"| 100,000 verdicts | {median_s(lambda: model.judge(grid, many), 3):.2f} s | 1 s |")
    print(
        f"| 10,000 verdicts, 10% of channels blank | {timed(lambda: model.judge(grid, blanked))[1]:.2f} s | |"
    )
    for number in (1, 2):
        row = model.inputs(grid, frame[stage == number][:1])
        seconds = median_s(partial(model.estimator.contributions, row))
        print(f"| One case's SHAP values, stage {number} | {1e3 * seconds:.0f} ms | 50 ms |")
    with tempfile.TemporaryDirectory() as folder:
        scratch = Workspace.open(folder)
        _, seconds = timed(lambda: preparation.train(scratch, study, "two-stage-light"))
    print(f"| Training both quick models, with baselines | {seconds:.0f} s | 50 s |")


if __name__ == "__main__":
    main()
