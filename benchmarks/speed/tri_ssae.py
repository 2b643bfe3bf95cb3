"""How soon a large upload shows its estimates, and what the quick screening model costs, in CPU seconds."""

import shutil
import tempfile
import time
from pathlib import Path

import tsa_engine as tsa
from benchmarks.tables import print_table
from tsa_engine.assessment.estimates import is_estimate
from tsa_engine.datasets import section
from tsa_engine.datasets.base import TEST_SEED, TRAINING_SEED
from tsa_engine.training import tri_ssae
from tsa_engine.workspace import Workspace, preparation
from tsa_engine.workspace.estimates import screening_model, store_estimates

POINTS = 100_000


def main() -> None:
    kept, plan = Workspace.open(), tri_ssae.PLANS["quick"]
    study = kept.study("ieee39")
    for count, seed in ((plan.sections, TRAINING_SEED), (plan.test, TEST_SEED)):
        preparation.datasets(kept, study).frame(section.FEATURES, count, seed, balanced=False)
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(kept.folder / "datasets", Path(folder) / "datasets")
        workspace, file = Workspace.open(folder), Path(folder) / "points.csv"
        tsa.write_table(tsa.scenario_frame(study.grid, tsa.sample_points(study.grid, POINTS, 1)), file)

        marks = [time.process_time()]
        preparation.train(workspace, study, tri_ssae.NAME)
        marks.append(time.process_time())
        batch = workspace.upload(study.grid, file.read_bytes(), file.name)
        marks.append(time.process_time())
        store_estimates(study, screening_model(workspace.models, study), batch, lambda _: None)
        marks.append(time.process_time())
        assert is_estimate(workspace.results(study, batch.id, estimates=True)).all()
        marks.append(time.process_time())
        size_mb = file.stat().st_size / 1e6
    steps = {
        "Train the quick model on stored sections": (0, 1, "25 s"),
        f"Read and store {POINTS:,} rows of CSV ({size_mb:.0f} MB)": (1, 2, ""),
        "Solve, estimate and store them": (2, 3, ""),
        "Load the table of estimates": (3, 4, ""),
        "From the upload to the last estimate": (1, 4, "20 s"),
    }
    rows = [
        [name, f"{marks[end] - marks[start]:.1f} s", target] for name, (start, end, target) in steps.items()
    ]
    print_table(["Step", "CPU time", "Target"], rows)


if __name__ == "__main__":
    main()
