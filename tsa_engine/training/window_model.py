"""The image classifier as it is stored and used: the network, its thresholds and its guard."""

from __future__ import annotations

import json
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Self

import numpy as np

from tsa_engine.datasets.recorded import Window
from tsa_engine.learning.guard import RangeGuard
from tsa_engine.learning.image_cnn import ImageCnn
from tsa_engine.learning.scoring import Thresholds

UNFAMILIAR = "The measurements are unlike any that the model was trained on."
TOO_CLOSE = "The case is too near the stability limit for the model to call."


@dataclass(frozen=True, eq=False)
class Judged:
    p_unstable: np.ndarray
    verdict: np.ndarray
    message: np.ndarray  # why it is `uncertain`


@dataclass(frozen=True, eq=False)
class WindowModel:
    network: ImageCnn
    guard: RangeGuard  # on the network's inputs
    exact: Thresholds  # for simulated images
    field: Thresholds  # for recordings, down to the slowest and noisiest that are accepted

    def judge(self, images: np.ndarray, recorded: bool = False) -> Judged:
        """Images are (case, channel, instant)."""
        inputs = self.network.inputs(images)
        p_unstable = self.network.probability(inputs)
        verdict = (self.field if recorded else self.exact).verdicts(p_unstable)
        unfamiliar = self.guard.outside(inputs.reshape(len(inputs), -1))
        message = np.select([unfamiliar, verdict == "uncertain"], [UNFAMILIAR, TOO_CLOSE], "")
        return Judged(p_unstable, np.where(unfamiliar, "uncertain", verdict), message)

    def judge_window(self, window: Window) -> tuple[str, float | None, str]:
        """A recording's verdict, P(unstable) and message. The probability is None if there is no image."""
        if window.image is None:
            return "uncertain", None, window.problem
        judged = self.judge(window.image[None], recorded=not window.exact)
        verdict, message = (
            ("uncertain", window.problem) if window.problem else (judged.verdict[0], judged.message[0])
        )
        if window.lost_at_s is not None:
            shown = f"The recording itself shows synchronism lost at {window.lost_at_s:.2f} s."
            verdict, message = (
                "unstable",
                shown if verdict == "unstable" else f"{shown} The model did not foresee it.",
            )
        return str(verdict), float(judged.p_unstable[0]), str(message)

    def save(self, folder: Path) -> None:
        self.network.save(folder / "network.safetensors")
        limits = {"guard": self.guard.to_json(), "exact": astuple(self.exact), "field": astuple(self.field)}
        (folder / "limits.json").write_text(json.dumps(limits), "utf-8")

    @classmethod
    def load(cls, folder: Path) -> Self:
        limits = json.loads((folder / "limits.json").read_text("utf-8"))
        return cls(
            ImageCnn.load(folder / "network.safetensors"),
            RangeGuard.from_json(limits["guard"]),
            Thresholds(*limits["exact"]),
            Thresholds(*limits["field"]),
        )
