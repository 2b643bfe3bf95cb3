"""The embedding in which similar sections are searched: an SSAE fine-tuned on every contingency's CCT.

After Wang, Lu, Cao and others, whose stacked autoencoder ends in ten bands of a similarity score.
"""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from safetensors.numpy import load_file, save_file

from tsa_engine.compiled import thread_count
from tsa_engine.datasets.base import TRAINING_SEED, Progress, quiet
from tsa_engine.datasets.section import CCT_CAP_MS, FEATURES, measure_sections, section_features
from tsa_engine.errors import InputError
from tsa_engine.grid.network import Grid
from tsa_engine.grid.points import OperatingPoints
from tsa_engine.grid.powerflow import solve_power_flow
from tsa_engine.simulation.study import Study
from tsa_engine.training import Effort, Request, Trained
from tsa_engine.training.pace import Demand

if TYPE_CHECKING:
    from tsa_engine.learning.ssae import SSAERegressor

TITLE = "Section encoder"
SECTIONS = {"quick": 1536, "full": 24_576}
NETWORKS: dict[str, dict[str, Any]] = {
    "quick": {"hidden": (128, 64), "steps": 4000, "batch_size": 64, "pretrain_steps": 100},
    "full": {"hidden": (256, 128), "steps": 12_000, "batch_size": 128},
}
DIMENSIONS = 32
WORST_WEIGHT = 0.5  # of the least CCT, beside the root mean square over all contingencies
OUTPUT_WEIGHT_MS = 70.0  # for unit outputs that differ by their mean maximum
_HELD_OUT_SHARE = 1 / 12
_MOST_QUERIES = 500


@dataclass(frozen=True, eq=False)
class SectionEncoder:
    """Distances between its vectors are in ms of CCT, with a little added for differences in dispatch.

    Dispatch keeps sections apart where the CCTs cannot: above their cap, or beyond what the network has seen.
    """

    network: SSAERegressor  # of each contingency's CCT in ms
    centre: np.ndarray
    axes: np.ndarray  # the principal axes of `_profile`

    @classmethod
    def fit(
        cls, grid: Grid, sections: pd.DataFrame, size: str, seed: int, progress: Progress = quiet
    ) -> SectionEncoder:
        from tsa_engine.learning.ssae import SSAERegressor

        network = SSAERegressor(activation="silu", threads=thread_count(), seed=seed, **NETWORKS[size])
        network.fit(inputs(grid, sections), ccts_ms(sections), progress=progress)
        profile = _profile(network, grid, sections)
        centre = profile.mean(axis=0)
        axes = np.linalg.svd(profile - centre, full_matrices=False).Vh[:DIMENSIONS]
        return cls(network, centre, np.ascontiguousarray(axes))

    def encode(self, grid: Grid, sections: pd.DataFrame) -> np.ndarray:
        return ((_profile(self.network, grid, sections) - self.centre) @ self.axes.T).astype(np.float32)

    def embed(self, grid: Grid, points: OperatingPoints) -> np.ndarray:
        """One vector a point; NaN where its power flow has no solution."""
        flow = solve_power_flow(grid, points)
        vectors = np.full((len(points), len(self.axes)), np.nan, np.float32)
        if flow.solved.any():
            vectors[flow.solved] = self.encode(
                grid, measure_sections(grid, points[flow.solved], flow[flow.solved])
            )
        return vectors

    def save(self, folder: Path) -> None:
        self.network.save(folder / "ssae.safetensors")
        save_file({"centre": self.centre, "axes": self.axes}, folder / "axes.safetensors")


def load(folder: Path) -> SectionEncoder:
    from tsa_engine.learning.ssae import SSAERegressor

    return SectionEncoder(
        SSAERegressor.load(folder / "ssae.safetensors"), **load_file(folder / "axes.safetensors")
    )


def demand(study: Study, effort: Effort) -> Demand:
    network = NETWORKS[effort.size]
    weights = network["hidden"][0] * (len(section_features(study.grid)) + len(study.faults))
    fit_s = network["steps"] * (1e-3 + 6e-9 * weights)
    return Demand(sections=effort.of_sections(SECTIONS[effort.size]), fit_s=fit_s)


def train(request: Request) -> Trained:
    """The scores are those of held-out sections, each searched for among the training sections."""
    grid, count = request.study.grid, request.effort.of_sections(SECTIONS[request.size])
    if not request.study.contingencies:
        raise InputError("The contingency list is empty, so there are no CCTs to learn.")
    sections = request.datasets.frame(FEATURES, count, TRAINING_SEED, request.progress, balanced=False)
    held_out = min(int(count * _HELD_OUT_SHARE), _MOST_QUERIES)
    known, queries = sections[:-held_out], sections[-held_out:]
    encoder = SectionEncoder.fit(grid, known, request.size, request.seed, request.progress)
    searches = {
        "SSAE embedding": (encoder.encode(grid, queries), encoder.encode(grid, known)),
        "Raw features": standardised(inputs(grid, queries), inputs(grid, known)),
    }
    headline = [
        {"Search": name, **closeness(grid, queries, known.iloc[nearest(*vectors)])}
        for name, vectors in searches.items()
    ]
    data = f"{len(known):,} simulated sections; {held_out} held out"
    return Trained(
        encoder, [feature.name for feature in section_features(grid)], data, {"headline": headline}
    )


def inputs(grid: Grid, sections: pd.DataFrame) -> np.ndarray:
    return sections.iloc[:, : len(section_features(grid))].to_numpy()


def ccts_ms(sections: pd.DataFrame) -> np.ndarray:
    """(section, contingency); NaN where the contingency does not apply."""
    return 1000 * sections.filter(regex=r"^case_cct_\d+_s$").to_numpy()


def standardised(queries: np.ndarray, known: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    from sklearn.preprocessing import StandardScaler

    scaler = StandardScaler().fit(known)
    return scaler.transform(queries), scaler.transform(known)


def nearest(queries: np.ndarray, known: np.ndarray) -> np.ndarray:
    from sklearn.metrics import pairwise_distances_argmin

    return pairwise_distances_argmin(queries, known)


def closeness(grid: Grid, queries: pd.DataFrame, matches: pd.DataFrame) -> dict[str, float]:
    """Mean absolute differences between labelled sections and their matches, row by row."""
    one, other = ccts_ms(queries), ccts_ms(matches)
    gaps = {
        "CCT difference, ms": one - other,
        "Worst CCT difference, ms": np.fmin.reduce(one, axis=1) - np.fmin.reduce(other, axis=1),
        "Unit output difference, MW": _outputs_mw(grid, queries) - _outputs_mw(grid, matches),
    }
    return {name: round(float(np.nanmean(abs(gap))), 1) for name, gap in gaps.items()}


def _outputs_mw(grid: Grid, sections: pd.DataFrame) -> np.ndarray:
    columns = [f.unit is not None and f.name.endswith("_p_mw") for f in section_features(grid)]
    return inputs(grid, sections)[:, columns]


def _profile(network: SSAERegressor, grid: Grid, sections: pd.DataFrame) -> np.ndarray:
    """Estimated CCTs, the least of them and the dispatch, scaled so that each part adds its mean square."""
    cct_ms = np.minimum(network.predict(inputs(grid, sections)), CCT_CAP_MS)
    outputs = _outputs_mw(grid, sections) / grid.units.p_max_mw.mean()
    parts = (cct_ms, WORST_WEIGHT * cct_ms.min(axis=1, keepdims=True), OUTPUT_WEIGHT_MS * outputs)
    return np.hstack([part / np.sqrt(part.shape[1]) for part in parts])
