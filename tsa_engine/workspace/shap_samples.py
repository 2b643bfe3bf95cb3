"""The cases behind a fault model's global importance: simulated and explained once for each version."""

from __future__ import annotations

from filelock import FileLock

from tsa_engine.datasets.base import Datasets
from tsa_engine.datasets.snapshot import FEATURES
from tsa_engine.files import discard, is_sound_folder, partial_folder, seal_folder
from tsa_engine.learning.tree_shap import SAMPLE_CASES, ShapSample
from tsa_engine.simulation.study import Study
from tsa_engine.training.two_stage import load
from tsa_engine.workspace.models import ModelVersion
from tsa_engine.workspace.workspace import Workspace

_SEED = 0  # training data start at TRAINING_SEED


def fault_sample(workspace: Workspace, study: Study, version: ModelVersion) -> ShapSample:
    folder = workspace.folder / "explanations" / version.id
    folder.parent.mkdir(exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        if not is_sound_folder(folder):
            model = workspace.models.load(version, load)
            cases = model.inputs(study.grid, Datasets(study).frame(FEATURES, 4 * SAMPLE_CASES, _SEED))
            sample = ShapSample.of(cases, model.estimator.contributions)
            with partial_folder(folder.parent) as partial:
                sample.save(partial)
                seal_folder(partial)
                discard(folder)
                partial.rename(folder)
    return ShapSample.load(folder)
