"""One point's verdict and ranking on a large grid, readable while they are being worked out."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from tsa_engine.assessment.ranking import rank_slice
from tsa_engine.assessment.tally import tally_slices
from tsa_engine.assessment.verdicts import PENDING, check_points, verdict_frame
from tsa_engine.grid.points import OperatingPoints
from tsa_engine.simulation.lanes import LANES
from tsa_engine.simulation.screening import Finding
from tsa_engine.simulation.slices import growing_slices, likeliest_first
from tsa_engine.simulation.study import Study

_RANKED_AT_ONCE = LANES  # of a slice's troubled contingencies; the rest wait for the verdict


@dataclass(frozen=True, eq=False)
class SoFar:
    """`verdict` is a row of `assess`. It is `pending` until the list is done or insecurity is proven."""

    verdict: dict[str, Any]
    listed: int
    simulated: int = 0
    ranked: int = 0
    ranking: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=["verdict"]))

    @property
    def done(self) -> bool:
        return self.ranked == self.listed


def sweep(study: Study, point: OperatingPoints) -> Iterator[SoFar]:
    """Ever fuller results: every contingency is judged, likeliest trouble first, and then every CCT found."""
    rows, ready, starts = check_points(study, point)

    def verdict_with(columns: dict[str, Any]) -> dict[str, Any]:
        return verdict_frame([rows[0] | columns]).iloc[0].to_dict()

    if not len(ready):
        yield SoFar(verdict_with({}), 0)
        return
    listed = len(study.contingencies)
    first = {"verdict": PENDING, "deciding_contingency": study.contingencies[0].name}
    state = SoFar(verdict_with(first | {"message": _scope(0, listed)}), listed)
    yield state
    order, unranked = likeliest_first(study, starts), np.ones(listed, bool)

    def ranked(positions: np.ndarray) -> SoFar:
        unranked[positions] = False
        parts = [part for part in (state.ranking, rank_slice(study, positions, starts)) if len(part)]
        ranking = pd.concat(parts).sort_index() if parts else state.ranking
        return replace(state, ranked=state.ranked + len(positions), ranking=ranking)

    for positions, findings, tally in tally_slices(study, starts, order):
        simulated, columns = state.simulated + len(positions), tally.row
        if simulated < listed and columns["verdict"] != "insecure":
            columns |= {"verdict": PENDING, "reason": "", "message": _scope(simulated, listed)}
            columns["deciding_contingency"] = tally.deciding or first["deciding_contingency"]
        state = replace(state, verdict=verdict_with(columns), simulated=simulated)
        yield state
        names = [study.contingencies[position].name for position in positions]
        urgency = np.where(np.isin(names, [tally.worst, tally.deciding]), max(Finding) + 1, findings)
        urgent = np.argsort(-urgency, kind="stable")[:_RANKED_AT_ONCE]
        if urgency.max() > Finding.SECURE or not state.ranked:
            state = ranked(positions[urgent])
            yield state
    for positions in growing_slices(study, order[unranked[order]]):
        state = ranked(positions)
        yield state


def _scope(simulated: int, listed: int) -> str:
    return f"{simulated:,} of {listed:,} contingencies are simulated, the likeliest trouble first."
