"""The image classifier's online update on a grid: new cases in, and a better model or none out."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tsa_engine.datasets.base import Progress
from tsa_engine.datasets.window import holds_windows, read_windows, table_images
from tsa_engine.errors import InputError
from tsa_engine.formats.tables import Table, column_key
from tsa_engine.grid.network import Grid
from tsa_engine.learning.guard import RangeGuard
from tsa_engine.learning.image_cnn import ImageCnn
from tsa_engine.learning.online import UpdateSettings, update_online
from tsa_engine.learning.scoring import split_by_group

HELD_OUT_SHARE = 0.2


@dataclass(frozen=True, eq=False)
class NewCases:
    """In the order of their arrival."""

    source: str
    images: np.ndarray
    unstable: np.ndarray
    group: np.ndarray  # cases of one group are all learned from, or all held out

    @classmethod
    def simulated(cls, grid: Grid, frame: pd.DataFrame, group: pd.Series) -> NewCases:
        unstable = (frame.label == "unstable").to_numpy()
        return cls(f"{len(frame):,} simulated cases", table_images(grid, frame), unstable, group.to_numpy())

    @classmethod
    def read(cls, grid: Grid, table: Table) -> NewCases:
        """From a labelled `window` data set. Without `operating_point`, each row is a group of its own."""
        headers = {column_key(header): header for header in table.headers}
        if not holds_windows(table) or "label" not in headers:
            raise InputError(
                f"{table.name} is not a labelled window data set. It needs a row a case, with the columns "
                "that `tsa dataset --features window` writes."
            )
        images, messages = read_windows(grid, table)
        labels, problems = pd.Series(table.text(headers["label"])).str.lower(), table.problems()
        problems.add(
            headers["label"], ~labels.isin(["stable", "unstable"]).to_numpy(), "Enter stable or unstable."
        )
        if wrong := [message for message in (*messages, *problems.messages()) if message]:
            raise InputError(f"{table.name}: {' '.join(wrong[:3])} Faults in all: {len(wrong):,}.")
        point = headers.get(column_key("operating_point"))
        group = table.text(point) if point else np.arange(len(table))
        return cls(f"{len(table):,} cases of {table.name}", images, (labels == "unstable").to_numpy(), group)

    @property
    def held_out(self) -> np.ndarray:
        held = np.zeros(len(self.group), bool)
        held[split_by_group(self.group, (1 - HELD_OUT_SHARE, HELD_OUT_SHARE), 0)[1]] = True
        return held


class NoModel:
    """For a result that is filed like a model, so that it goes stale like one, but has only scores."""

    def save(self, folder: Path) -> None:
        pass


def follow(
    network: ImageCnn, cases: NewCases, settings: UpdateSettings, progress: Progress
) -> tuple[ImageCnn, list[dict[str, Any]]]:
    """The network after the last batch, and each batch's `Step`."""
    steps, latest = [], network
    message = f"Updating with K = {settings.batch:,} and N = {settings.memory:,}"
    progress(0, len(cases.unstable), message)
    for step, in_use in update_online(network, cases.images, cases.unstable, cases.held_out, settings):
        progress(step.cases, len(cases.unstable), message)
        steps.append(asdict(step))
        latest = in_use
    return latest, steps


def widened(guard: RangeGuard, network: ImageCnn, images: np.ndarray) -> RangeGuard:
    """The guard, opened to take in these images too."""
    new = RangeGuard.fit(network.inputs(images).reshape(len(images), -1))
    return RangeGuard(np.minimum(guard.low, new.low), np.maximum(guard.high, new.high), guard.most_blank)
