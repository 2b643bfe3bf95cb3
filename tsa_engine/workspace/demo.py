"""Building the demo history, and writing up what the simulator finds in it."""

from __future__ import annotations

import sqlite3
from pathlib import Path

import numpy as np
import pandas as pd

from tsa_engine.datasets.base import Progress, quiet
from tsa_engine.datasets.demo_days import FIRST_DAY, demo_days
from tsa_engine.errors import InputError
from tsa_engine.grid.network import Grid
from tsa_engine.grid.points import OperatingPoints
from tsa_engine.workspace.batches import HistoryBatch
from tsa_engine.workspace.history import History, time_text
from tsa_engine.workspace.jobs import Priority, task
from tsa_engine.workspace.tickets import NEARBY
from tsa_engine.workspace.verdicts import worst_row
from tsa_engine.workspace.workspace import Workspace

DAYS = {"quick": 30, "full": 365}


def build_demo(history: History, days: int) -> None:
    """Store the demo's first `days`, as yet without verdicts, unless the user has removed it."""
    if history.demo_is_removed() or demo_reaches(history, days):
        return
    times, points = demo_days(history.grid, 0, days)
    if not len(times):
        raise InputError(f"No simulated day of {history.grid.name} solves within its limits.")
    history.add("demo", times, points, [f"Simulated {time_text(time)}" for time in times])


def demo_reaches(history: History, days: int) -> bool:
    return bool(history.summary("demo").last >= FIRST_DAY + np.timedelta64(days - 1, "D"))


def confirm_demo(history: History, progress: Progress = quiet) -> None:
    """Simulate what the demo still lacks, and give each episode that is not secure its tickets."""
    try:
        if batch := history.batch("demo"):
            try:
                history.confirm_all("demo", progress)
            finally:  # when a time budget runs out, the days that were reached still get theirs
                _write_up(history, batch)
    except (InputError, sqlite3.IntegrityError):
        if history.batch("demo") == batch:  # else it was removed meanwhile, and there is nothing left to do
            raise


def demo_is_complete(history: History) -> bool:
    """Whether there is nothing left to build or to simulate."""
    demo = history.summary("demo")
    written_up = demo.tickets > 0 or demo.verdicts.keys() == {"secure"}
    return history.demo_is_removed() or (demo.simulated == demo.sections > 0 and written_up)


@task(Priority.TRAINING)
def confirm_demo_job(folder: Path, progress: Progress, grid: str) -> None:
    workspace = Workspace.open(folder)
    confirm_demo(History(workspace.study(grid), workspace), progress)


def _write_up(history: History, batch: HistoryBatch) -> None:
    """The sections before the first that lacks a verdict."""
    missing = history.workspace.verdict_store.missing(batch, history.study.fingerprint)
    if stop := int(missing.min(initial=batch.size)):
        results = history.confirm(batch, np.arange(stop)).sort_index().assign(time=batch.times(0, stop))
        tickets = _episode_tickets(history.grid, results, batch.points(0, stop))
        history.tickets.add("demo", tickets, "simulator")


def _episode_tickets(grid: Grid, results: pd.DataFrame, points: OperatingPoints) -> pd.DataFrame:
    """A ticket on the worst section of each stretch of an episode, so that all its sections show one."""
    secure, tickets = results["verdict"] == "secure", []
    for _, episode in results[~secure].groupby(secure.cumsum()):
        after = episode.index[-1] + 1
        span = f"Not secure since {time_text(episode['time'].iloc[0])}."
        for _, stretch in episode.groupby((episode["time"] - episode["time"].iloc[0]) // NEARBY):
            row = worst_row(stretch)
            assert row is not None
            worst, point = results.loc[row], points[row]
            lines = [f"{span} {_state_text(grid, point)}"]
            if after < len(results):
                changes = _change_text(grid, point, points[after])
                lines.append(f"Secure again at {time_text(results['time'][after])}, {changes}")
            risk = f"{worst['verdict'].replace('_', ' ').capitalize()}. {worst['message']}"
            tickets.append((worst["time"], risk, "", "\n".join(lines)))
    return pd.DataFrame(tickets, columns=["time", "risk", "measures", "text"])


def _state_text(grid: Grid, point: OperatingPoints) -> str:
    base = OperatingPoints.base(grid)
    out = [
        f"line {grid.branch_labels[branch]}" for branch in np.flatnonzero(base.branch_on & ~point.branch_on)
    ]
    out += [grid.unit_names[unit].lower() for unit in np.flatnonzero(base.unit_on & ~point.unit_on)]
    maintenance = f", with {' and '.join(out)} out for maintenance" if out else ""
    return f"Load {point.load_p_mw.sum():,.0f} MW{maintenance}."


def _change_text(grid: Grid, before: OperatingPoints, after: OperatingPoints) -> str:
    def moved(name: str, change_mw: float) -> str:
        return f"{name} {'up' if change_mw > 0 else 'down'} {abs(change_mw):,.0f} MW"

    unit_mw = (after.unit_p_mw - before.unit_p_mw)[0]
    unit = int(abs(unit_mw).argmax())
    changes = [
        moved("load", after.load_p_mw.sum() - before.load_p_mw.sum()),
        moved(grid.unit_names[unit].lower(), unit_mw[unit]),
    ]
    if (after.branch_on > before.branch_on).any() or (after.unit_on > before.unit_on).any():
        changes.append("the outage over")
    return f"with {', '.join(changes[:-1])} and {changes[-1]}."
