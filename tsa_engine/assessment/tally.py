"""From the findings of a point's contingencies to its verdict, in one go or a slice at a time."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tsa_engine.simulation.aftermath import FOLLOW_TO_S
from tsa_engine.simulation.runs import RETRY_REFINEMENT
from tsa_engine.simulation.screening import VERDICT_AND_REASON, Finding, Screening
from tsa_engine.simulation.slices import growing_slices, is_long, likeliest_first, part_of
from tsa_engine.simulation.study import Study
from tsa_engine.simulation.system import Starts


@dataclass(frozen=True)
class Tally:
    """The worst that some of a point's contingencies show."""

    judged: int = 0
    finding: Finding = Finding.NOT_APPLICABLE
    badness: float = -math.inf  # orders equal findings
    deciding: str = ""
    message: str = ""
    # Of the contingency with the least margin.
    worst: str = ""
    margin_s: float = math.nan
    cct_s: float = math.nan

    def __add__(self, other: Tally) -> Tally:
        deciding = max(self, other, key=lambda tally: (tally.finding, tally.badness))
        least = other if math.isnan(self.margin_s) or other.margin_s < self.margin_s else self
        return replace(
            deciding,
            judged=self.judged + other.judged,
            worst=least.worst,
            margin_s=least.margin_s,
            cct_s=least.cct_s,
        )

    @property
    def row(self) -> dict[str, Any]:
        """The verdict's columns, if these were all the contingencies."""
        verdict, reason = VERDICT_AND_REASON[self.finding]
        scope = f"Stability only, {self.judged} {'contingency' if self.judged == 1 else 'contingencies'}."
        return {
            "verdict": verdict,
            "reason": reason,
            "message": self.message or scope,
            "deciding_contingency": self.deciding,
            "worst_contingency": self.worst,
            "margin_s": self.margin_s,
            "cct_s": self.cct_s,
        }


_NONE_APPLIES = Tally(message="Every contingency of the list is on a line or bus that is out.")


def tally_points(study: Study, starts: Starts) -> list[Tally]:
    if not study.contingencies:
        return [Tally(message="The contingency list is empty.")] * len(starts)
    if is_long(study):
        each = (starts[point] for point in range(len(starts)))
        return [list(tally_slices(study, one, likeliest_first(study, one)))[-1][2] for one in each]
    return _screen(study, starts)[0]


def tally_slices(
    study: Study, starts: Starts, order: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray, Tally]]:
    """On one point: each slice's positions in the list, their findings, and the tally so far."""
    total = _NONE_APPLIES
    for rows in growing_slices(study, order):
        tallies, findings = _screen(part_of(study, rows), starts, total.margin_s)
        total += tallies[0]
        yield rows, findings[0], total


def _screen(
    study: Study, starts: Starts, known_margin_s: float = math.nan, refine: int = 1
) -> tuple[list[Tally], np.ndarray]:
    screening = Screening(study, starts, False, refine, known_margin_s)
    findings = screening.by_point(screening.findings)
    tallies = _summarise(screening, findings)
    again = (findings == Finding.FAILED).any(axis=1).nonzero()[0]
    if refine == 1 and len(again):
        retried, findings[again] = _screen(study, starts[again], known_margin_s, RETRY_REFINEMENT)
        for point, tally in zip(again, retried, strict=True):
            tallies[point] = tally
    return tallies, findings


def _summarise(screening: Screening, findings: np.ndarray) -> list[Tally]:
    contingencies = screening.study.contingencies
    # Among equal findings, the worst is the one that shows its kind of trouble most.
    badness = {
        Finding.UNDAMPED: np.where(screening.run.lost, 1e9 - screening.run.lost_at_s, screening.growth),
        Finding.LOW_VOLTAGE: -screening.lowest_vm_pu.min(axis=1),
        Finding.ISLANDING: screening.run.cut_off_mw.max(axis=1),
    }
    margins_s = screening.margin_s
    least_margin = np.nan_to_num(-margins_s, nan=-1e9)
    tallies = []
    for point, (found, margin_s) in enumerate(zip(findings, screening.by_point(margins_s), strict=True)):
        finding, first = Finding(found.max()), point * len(contingencies)
        if finding == Finding.NOT_APPLICABLE:
            tallies.append(_NONE_APPLIES)
            continue
        scores = badness.get(finding, least_margin)[first : first + len(found)]
        deciding = int(np.where(found == finding, scores, -np.inf).argmax())
        name, judged = contingencies[deciding].name, int((found != Finding.NOT_APPLICABLE).sum())
        tally = Tally(
            judged, finding, scores[deciding], name, _message(screening, finding, first + deciding, name)
        )
        if not np.isnan(margin_s).all():
            worst = np.nanargmin(margin_s)
            cct_s = screening.search.held_ms[first + worst].clip(0) / 1000
            tally = replace(tally, worst=contingencies[worst].name, margin_s=margin_s[worst], cct_s=cct_s)
        tallies.append(tally)
    return tallies


def _message(screening: Screening, finding: Finding, fault: int, name: str) -> str:
    run, lost_ms = screening.run, screening.search.lost_ms[fault]
    clearing = f"the protection takes {1000 * screening.faults.clearing_s[fault]:g} ms"
    match finding:
        case Finding.NEGATIVE_MARGIN if lost_ms == 0:
            return f"{name}: opening the line loses synchronism even with no fault."
        case Finding.NEGATIVE_MARGIN | Finding.SMALL_MARGIN:
            return f"{name}: a fault of {lost_ms} ms loses synchronism, and {clearing}."
        case Finding.UNDAMPED if run.lost[fault]:
            return f"{name}: the swing grows, and synchronism is lost after {run.lost_at_s[fault]:.1f} s."
        case Finding.UNDAMPED:
            return f"{name}: the swing is not dying out {FOLLOW_TO_S:g} s after the fault."
        case Finding.LOW_VOLTAGE:
            vm_pu = screening.lowest_vm_pu[fault]
            bus = screening.study.grid.buses.number[vm_pu.argmin()]
            return f"{name}: the voltage at bus {bus} does not recover above {vm_pu.min():.3f} pu."
        case Finding.FAILED:
            return f"{name}: the simulation failed, even with shorter steps."
        case Finding.ISLANDING:
            generation_mw, load_mw = run.cut_off_mw[fault]
            return (
                f"{name}: with this point's outages, it cuts off {generation_mw:.0f} MW of generation "
                f"and {load_mw:.0f} MW of load."
            )
    return ""
