"""The screening model: what its three networks say of a section, and when that is sure enough to act on."""

from __future__ import annotations

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import stdtr

from tsa_engine.batch import Batch
from tsa_engine.datasets.section import section_inputs
from tsa_engine.learning.familiarity import Familiarity
from tsa_engine.learning.tri_training import TriTrainingRegressor
from tsa_engine.simulation.aftermath import undamped_ratio
from tsa_engine.simulation.screening import Finding
from tsa_engine.simulation.study import Study
from tsa_engine.training.topology import topology_of

# Heads: the logarithm of each contingency's CCT plus an offset, each one's swing growth, and one that
# says whether any ends in low voltage or cannot be simulated.
_CCT_OFFSET_S = 0.1
_GROWTH_RANGE = (0.3, 1.35)  # against the ratio from which a swing is undamped
_GROWTH_SCALE = 1.2
_NEAR_WORST_S, _NEAR_WORST_GROWTH = 0.02, 0.05  # heads this close to a point's worst count most
_LEAST_ERRORS = (0.001, 0.01, 0.02)  # of CCT in s, of growth, and of the voltage head
_TESTED_SHARE = 0.3

# A verdict is given if it holds by this many standard errors, and by `_ROOM` times as many as any wrong
# one did on the calibration points.
VERDICTS = ("secure", "marginal", "insecure")
_LEAST_SURENESS = ((6.0, 3.0, 3.0), (8.0, 4.0, 3.0))  # with everything in service, and with an outage
_ROOM = (2.0, 1.25, 1.25)
_DEGREES_OF_FREEDOM = 4  # errors have heavy tails


def _outcomes(study: Study, sections: pd.DataFrame) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The simulated margins, growths and low voltages, as (point, head). NaN where they are unknown."""
    cct_s, growth, findings = (
        sections[[pattern.format(k) for k in range(len(study.faults))]].to_numpy()
        for pattern in ("case_cct_{}_s", "case_growth_{}", "case_finding_{}")
    )
    unfollowed = (findings == Finding.NEGATIVE_MARGIN).any(axis=1, keepdims=True)
    growth = np.clip(growth / undamped_ratio(study), *_GROWTH_RANGE)
    low = np.isin(findings, (Finding.LOW_VOLTAGE, Finding.FAILED)).any(axis=1, keepdims=True)
    return cct_s - study.faults.clearing_s, np.where(unfollowed, np.nan, growth), low.astype(float)


def targets(study: Study, sections: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """What the heads are to learn from labelled sections, and how much each value counts."""
    margin_s, growth, low = _outcomes(study, sections)
    values = [np.log(margin_s + study.faults.clearing_s + _CCT_OFFSET_S), _GROWTH_SCALE * growth, low]
    weights = [
        1 + 10 * (margin_s < np.fmin.reduce(margin_s, axis=1, keepdims=True) + _NEAR_WORST_S),
        0.3 + 5 * (growth > growth.max(axis=1, keepdims=True) - _NEAR_WORST_GROWTH),
        1 + 30 * low,
    ]
    return np.hstack(values), np.hstack(weights)


def voltage_trouble(study: Study, sections: pd.DataFrame) -> np.ndarray:
    """Marks labelled sections that kept their margins but not their voltages."""
    return (_outcomes(study, sections)[2][:, 0] > 0) & (sections.case_margin_s.to_numpy() >= 0)


def headroom(study: Study, outputs: np.ndarray) -> list[np.ndarray]:
    """The heads as distances from trouble: margins in s, growths short of undamped, and the voltage's."""
    count = len(study.faults)
    cct, growth, low = np.split(outputs, [count, 2 * count], axis=-1)
    cct_s = np.clip(np.exp(np.minimum(cct, 1.0)) - _CCT_OFFSET_S, 0, 1)
    return [cct_s - study.faults.clearing_s, 1 - growth / _GROWTH_SCALE, 0.5 - low]


def least_headroom(study: Study, networks: TriTrainingRegressor, x: np.ndarray) -> np.ndarray:
    """Each network's least margin and least room for growth, as (member, point, 2)."""
    return np.stack([part.min(axis=2) for part in headroom(study, networks.predict_each(x))[:2]], axis=2)


@dataclass(frozen=True, eq=False)
class Reading(Batch):
    """One entry a point. The `clear_of` arrays are in standard errors, and negative when in that trouble."""

    worst: np.ndarray  # the contingency with the least margin
    margin_s: np.ndarray
    least_damped: np.ndarray  # a contingency
    clear_of_loss: np.ndarray
    clear_of_band: np.ndarray
    clear_of_growth: np.ndarray
    clear_of_low_voltage: np.ndarray
    islanding: np.ndarray  # a contingency that newly cuts something off, or -1
    needed: np.ndarray  # (point, verdict): the sureness from which each is given
    new_topology: np.ndarray
    out_of_range: np.ndarray

    @property
    def islands(self) -> np.ndarray:
        return self.islanding >= 0

    @property
    def finding(self) -> np.ndarray:
        """The likeliest, sure or not."""
        tests = {
            Finding.NEGATIVE_MARGIN: self.clear_of_loss < 0,
            Finding.UNDAMPED: self.clear_of_growth < 0,
            Finding.LOW_VOLTAGE: self.clear_of_low_voltage < 0,
            Finding.SMALL_MARGIN: self.clear_of_band < 0,
            Finding.ISLANDING: self.islands,
        }
        return np.select(list(tests.values()), list(tests), Finding.SECURE)

    @property
    def stability(self) -> np.ndarray:
        """How far the point is from being insecure for any reason."""
        return np.minimum.reduce([self.clear_of_loss, self.clear_of_growth, self.clear_of_low_voltage])

    @property
    def p_unstable(self) -> np.ndarray:
        return stdtr(_DEGREES_OF_FREEDOM, -self.stability)

    @property
    def verdict(self) -> np.ndarray:
        """The likeliest, as a position in `VERDICTS`."""
        return np.select([self.stability < 0, (self.clear_of_band < 0) | self.islands], [2, 1], 0)

    @property
    def sureness(self) -> np.ndarray:
        """By how many standard errors that verdict holds."""
        settled = (self.stability < 0) | self.islands
        return np.minimum(abs(self.stability), np.where(settled, np.inf, abs(self.clear_of_band)))

    @property
    def familiar(self) -> np.ndarray:
        return ~(self.new_topology | self.out_of_range)

    @property
    def sure(self) -> np.ndarray:
        return self.familiar & (self.sureness >= self.needed[np.arange(len(self)), self.verdict])

    @property
    def label(self) -> np.ndarray:
        """`unstable` if surely insecure, `stable` if surely not, or else `uncertain`."""
        tests = [self.stability >= self.needed[:, 0], -self.stability >= self.needed[:, 2]]
        return np.select([self.familiar & test for test in tests], ["stable", "unstable"], "uncertain")


@dataclass(frozen=True, eq=False)
class Screen:
    """`errors` and `needed` have a row for points with everything in service, and one for the rest."""

    fingerprint: str  # of the only study that it fits
    networks: TriTrainingRegressor
    familiarity: Familiarity
    errors: list[np.ndarray]  # each head's usual one, in the parts of `headroom`
    needed: np.ndarray

    def read(self, study: Study, sections: pd.DataFrame) -> Reading:
        """A head's standard error joins the usual error with the networks' disagreement on that head."""
        if study.fingerprint != self.fingerprint:
            raise ValueError("The model was trained for another grid, contingency list or settings.")
        x, topology = section_inputs(study.grid, sections), topology_of(study, sections)
        applies = topology.applies
        group, parts = _group(self.familiarity, x), headroom(study, self.networks.predict_each(x))
        errors = [
            np.sqrt(part.var(axis=0, ddof=1) + usual[group] ** 2)
            for part, usual in zip(parts, self.errors, strict=True)
        ]
        margin_s, damping = (np.where(applies, part.mean(axis=0), np.inf) for part in parts[:2])
        return Reading(
            worst=margin_s.argmin(axis=1),
            margin_s=margin_s.min(axis=1),
            least_damped=damping.argmin(axis=1),
            clear_of_loss=(margin_s / errors[0]).min(axis=1),
            clear_of_band=((margin_s - study.settings.marginal_s) / errors[0]).min(axis=1),
            clear_of_growth=(damping / errors[1]).min(axis=1),
            clear_of_low_voltage=(parts[2].mean(axis=0) / errors[2]).min(axis=1),
            islanding=topology.islanding,
            needed=self.needed[group],
            new_topology=self.familiarity.new_pattern(x) | ~applies.any(axis=1),
            out_of_range=self.familiarity.out_of_range(x),
        )

    @classmethod
    def calibrate(
        cls, study: Study, networks: TriTrainingRegressor, familiarity: Familiarity, sections: pd.DataFrame
    ) -> Self:
        """From labelled sections that the networks have not seen."""
        x = section_inputs(study.grid, sections)
        known, group = ~familiarity.new_pattern(x), _group(familiarity, x)
        groups = [known & (group == 0), known & (group == 1)]
        margin_s, growth, low = _outcomes(study, sections)
        said, true = headroom(study, networks.predict(x)), (margin_s, 1 - growth, 0.5 - low)
        errors = [
            np.maximum([_usual_errors(part[rows], truth[rows]) for rows in groups], least)
            for part, truth, least in zip(said, true, _LEAST_ERRORS, strict=True)
        ]
        screen = cls(study.fingerprint, networks, familiarity, errors, np.ones((2, len(VERDICTS))))

        reading = screen.read(study, sections)
        wrong = reading.familiar & (np.array(VERDICTS)[reading.verdict] != sections.case_verdict.to_numpy())
        boldest = [
            [reading.sureness[rows & wrong & (reading.verdict == k)].max(initial=0) for k in range(3)]
            for rows in groups
        ]
        return replace(screen, needed=np.maximum(np.multiply(boldest, _ROOM), _LEAST_SURENESS))

    def save(self, folder: Path) -> None:
        self.networks.save(folder)
        stored = {
            "fingerprint": self.fingerprint,
            "familiarity": self.familiarity.to_json(),
            "errors": [part.tolist() for part in self.errors],
            "needed": self.needed.tolist(),
        }
        (folder / "screen.json").write_text(json.dumps(stored), "utf-8")

    @classmethod
    def load(cls, folder: Path) -> Self:
        stored = json.loads((folder / "screen.json").read_text("utf-8"))
        return cls(
            stored["fingerprint"],
            TriTrainingRegressor.load(folder),
            Familiarity.from_json(stored["familiarity"]),
            [np.array(part) for part in stored["errors"]],
            np.array(stored["needed"]),
        )


def _group(familiarity: Familiarity, x: np.ndarray) -> np.ndarray:
    return (x[:, familiarity.switch] == 0).any(axis=1).astype(int)


def _usual_errors(said: np.ndarray, true: np.ndarray) -> np.ndarray:
    """Each head's mean error where it comes nearest to trouble; 1, which is never sure, if none is known."""
    tested = np.isfinite(true)
    rank = np.where(tested, said, np.inf).argsort(axis=0).argsort(axis=0)
    counted = rank < _TESTED_SHARE * tested.sum(axis=0)
    return np.ma.array(abs(said - true), mask=~counted).mean(axis=0).filled(1.0)
