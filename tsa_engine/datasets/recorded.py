"""Finding the fault in a recording, and cutting the classifier's window out of it."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from tsa_engine.datasets.pmu import noise_of
from tsa_engine.datasets.window import CLEARING_S, WINDOW_S, Layout, Traces, channels, layout_of
from tsa_engine.formats.channel_maps import ChannelMap, recorded_channels, sources_of
from tsa_engine.formats.recordings import Recording
from tsa_engine.grid.contingencies import LONGEST_FAULT_S, Contingency
from tsa_engine.grid.network import Grid
from tsa_engine.grid.points import OperatingPoints
from tsa_engine.simulation.study import Study
from tsa_engine.simulation.trajectory import FAULT_AT_S, simulate

LONGEST_STEP_S = 0.045
MOST_NOISE = 1.4  # against `pmu.noise_of`, over all channels
UNCLEARED = f"The fault is not seen to clear within {CLEARING_S[1]:g} s, the longest that the model knows."
_MOST_NOISE_IN_ONE = 6.0
_DIP_PU, _QUIET_PU, _DIP_WITHIN_S = 0.1, 0.03, 0.05
_RECOVERY_PU = 0.03
_STEADY_FOR_S = 0.5  # before the fault, where the noise is measured
_SLACK_S = 1e-3  # time stamps are rounded


@dataclass(frozen=True, eq=False)
class Window:
    problem: str = ""  # why no confident verdict may rest on it
    fault_at_s: float | None = None
    image: np.ndarray | None = None  # (channel, instant)
    exact: bool = False  # as fine and as free of noise as a simulation
    lost_at_s: float | None = None  # when the recording itself shows two machines 360 degrees apart


def cut_window(grid: Grid, recording: Recording, kept: ChannelMap) -> Window:
    """The first fault's window."""
    sources, layout = sources_of(grid, list(recording.values), kept), layout_of(grid)
    time_s, wanted = recording.time_s, list(recorded_channels(grid))
    measured = recording.values[list(sources)] * [source.scale for source in sources.values()]
    measured = measured.set_axis([source.channel for source in sources.values()], axis=1).reindex(
        columns=wanted
    )
    noise, labels = noise_of(grid, layout), grid.unit_labels
    largest_mw = measured[[f"pe_{label}_mw" for label in labels]].abs().max().to_numpy()
    stopped = [
        f"delta_{labels[u]}_deg" for u in layout.machines if largest_mw[u] < 5 * noise[u - len(labels)]
    ]
    measured[stopped] = measured[[f"delta_{labels[layout.reference]}_deg"] * len(stopped)].to_numpy()

    start = find_fault(time_s, measured.iloc[:, layout.buses].dropna(axis=1, how="all").ffill().to_numpy())
    fault_at_s = None if start is None else float(time_s[start])
    if absent := measured.columns[measured.isna().all()].tolist():
        names = f"{', '.join(absent[:4])}{' and others' * (len(absent) > 4)}"
        return Window(
            f"The recording lacks {len(absent)} of the {len(wanted)} channels of {grid.name}: {names}. "
            "Check the grid, and map any that it holds under other names.",
            fault_at_s,
        )
    if start is None:
        return Window(
            f"No fault was found: no voltages fall by {_DIP_PU:g} pu within {1000 * _DIP_WITHIN_S:g} ms. "
            "The recording must begin before the fault does."
        )
    time_s = time_s - time_s[start]
    before_s, after_s = abs(time_s[0]), time_s[-1]
    if before_s < -WINDOW_S[0] - _SLACK_S or after_s < WINDOW_S[-1] - _SLACK_S:
        return Window(
            f"The recording is too short: it runs from {1000 * before_s:,.0f} ms before the fault to "
            f"{1000 * after_s:,.0f} ms after its start. "
            f"It needs {-1000 * WINDOW_S[0]:g} and {1000 * WINDOW_S[-1]:g} ms.",
            fault_at_s,
        )
    rows = slice(int(np.searchsorted(time_s, -_STEADY_FOR_S)), None)
    values = _image_rows(grid, layout, measured.iloc[rows], start - rows.start)
    window = _examine(layout, time_s[rows], values, start - rows.start, noise, recording.notes[rows])
    lost_at_s = None if window.lost_at_s is None else window.lost_at_s + float(recording.time_s[start])
    if window.image is not None:
        window = replace(window, problem=_implausible(grid, window.image) or window.problem)
    return replace(window, fault_at_s=fault_at_s, lost_at_s=lost_at_s)


def simulated_window(study: Study, fault: Contingency, point: OperatingPoints | None = None) -> Window:
    """It holds nothing from after the window, so that a verdict on it is the model's alone."""
    run, layout = simulate(study, fault, point, FAULT_AT_S + LONGEST_FAULT_S + 0.01), layout_of(study.grid)
    if run.time_s[-1] < run.fault_at_s + WINDOW_S[-1]:
        return Window("The simulation broke down inside the window.", run.fault_at_s)
    traces = Traces(run.time_s[None], channels(layout, run.vm_pu, run.delta_deg, run.pe_mw)[None])
    image = traces.images(run.fault_at_s)
    lasted_s = round(run.cleared_at_s - run.fault_at_s, 6)
    known = f"The model knows faults that last {1000 * CLEARING_S[0]:g} to {1000 * CLEARING_S[1]:g} ms."
    problem = "" if CLEARING_S[0] <= lasted_s <= CLEARING_S[1] else known
    problem = "The fault splits the grid, which none of the model's cases did." if run.cut_off_mw else problem
    return Window(problem, run.fault_at_s, image[0], exact=True)


def find_fault(time_s: np.ndarray, vm_pu: np.ndarray) -> int | None:
    """The last row before two voltages first fall sharply. One alone may be a failed instrument."""
    if vm_pu.shape[1] < 2:
        return None
    earlier = np.maximum(np.searchsorted(time_s, time_s - _DIP_WITHIN_S) - 1, 0)
    dipped = ((vm_pu[earlier] - vm_pu > _DIP_PU).sum(axis=1) >= 2).nonzero()[0]
    if not len(dipped):
        return None
    first = earlier[dipped[0]]
    quiet = (vm_pu[first] - vm_pu[first : dipped[0]] > _QUIET_PU).sum(axis=1) < 2
    return int(first + quiet.nonzero()[0][-1])


def clears(layout: Layout, images: np.ndarray, exact: bool = True) -> np.ndarray:
    """Whether the voltages spring back in time. Frames blur that instant, so they have the whole window."""
    seen = (CLEARING_S[1] + 0.015 if exact else np.inf) >= WINDOW_S
    vm_pu = images[:, : len(layout.buses), : seen.sum()]
    return (np.diff(vm_pu, axis=2).max(axis=2) > _RECOVERY_PU * (1 if exact else 0.7)).sum(axis=1) >= 2


def _image_rows(grid: Grid, layout: Layout, measured: pd.DataFrame, start: int) -> np.ndarray:
    """As (row, channel), with angles unwrapped, and within half a turn of the reference before the fault."""
    values = measured[[row.name for row in layout.rows]].to_numpy(copy=True)
    reference_deg = measured[f"delta_{grid.unit_labels[layout.reference]}_deg"].to_numpy()
    for channel in (layout.region == "delta").nonzero()[0]:
        apart_deg = values[:, channel] - reference_deg
        known = np.isfinite(apart_deg)
        apart_deg[known] = np.unwrap(apart_deg[known], period=360)
        before_deg = apart_deg[: start + 1][known[: start + 1]]
        values[:, channel] = apart_deg - 360 * np.round(before_deg[-1:].sum() / 360)
    return values


def _examine(
    layout: Layout, time_s: np.ndarray, values: np.ndarray, start: int, noise: np.ndarray, notes: np.ndarray
) -> Window:
    """Times count from the fault, which starts just after the row `start`."""
    longest_s = 0.0
    for row, channel in zip(layout.rows, values.T, strict=True):
        known_s = np.r_[WINDOW_S[0] - 1, time_s[np.isfinite(channel)], WINDOW_S[-1] + 1]
        inside = (known_s[1:] > WINDOW_S[0] + _SLACK_S) & (known_s[:-1] < WINDOW_S[-1] - _SLACK_S)
        step_s = np.where(inside, np.diff(known_s), 0)
        longest_s, at = max(longest_s, step_s.max()), step_s.argmax()
        if longest_s > LONGEST_STEP_S:
            unread = notes[(time_s > known_s[at]) & (time_s < known_s[at + 1])]
            return Window(
                f"The frames are too sparse: {row.name} has no value for over {1000 * LONGEST_STEP_S:g} ms "
                f"from {1000 * max(known_s[at], WINDOW_S[0]):+.0f} ms on the fault's clock. "
                f"It needs 25 frames a second. {next(filter(None, unread), '')}".strip()
            )

    end = int(np.searchsorted(time_s, WINDOW_S[-1] + LONGEST_STEP_S)) + 1
    filled = values[:end].clip(-1e9, 1e9)
    for channel in filled.T:
        lost = np.isnan(channel)
        channel[lost] = np.interp(time_s[:end][lost], time_s[:end][~lost], channel[~lost])
    image = Traces(time_s[None, :end], filled[None].astype(np.float32)).images()
    level = filled[: start + 1].std(axis=0, ddof=min(start, 1)) / noise
    overall = float(np.sqrt(np.mean(level**2)))
    exact = overall < 0.05 and longest_s < 0.01 + _SLACK_S and time_s[start + 1] < _SLACK_S
    problem = ""
    if overall > MOST_NOISE or level.max() > _MOST_NOISE_IN_ONE:
        problem = (
            f"Before the fault the channels, {layout.rows[level.argmax()].name} most of all, waver more than "
            "a PMU's noise: the grid was not steady, or a unit of measurement is wrong."
        )
    elif not clears(layout, image, exact)[0]:
        problem = UNCLEARED
    return Window(problem, image=image[0], exact=exact, lost_at_s=_lost_at_s(layout, time_s, values))


def _implausible(grid: Grid, image: np.ndarray) -> str:
    """Mistakes that leave each value in a usual range, and so could pass the model's own guard."""
    layout = layout_of(grid)
    angles_deg, total_mw = image[layout.region == "delta"], image[layout.region == "pe", 0].sum()
    frozen = (np.ptp(image, axis=1) == 0) & (image[:, 0] != 0)
    if not 0.1 < total_mw / grid.units.p_mw.sum() < 10:
        return f"The units give {total_mw:,.1f} MW in all before the fault. Scale their outputs to MW."
    if angles_deg.any() and abs(angles_deg).max() < 2 * np.pi:
        return "The rotor angles are so small that they look like radians. Scale them to degrees."
    if frozen.any():
        return f"{layout.rows[frozen.argmax()].name} never changes. Its instrument may be stuck."
    return ""


def _lost_at_s(layout: Layout, time_s: np.ndarray, values: np.ndarray) -> float | None:
    """Whole turns cannot be counted across a gap, so this looks no further than the first."""
    angles_deg = values[:, layout.region == "delta"]
    whole = np.isfinite(angles_deg).all(axis=1) & (time_s >= 0)
    time_s, angles_deg = time_s[whole], angles_deg[whole]
    unbroken = np.logical_and.accumulate(np.diff(time_s, prepend=0) < 4 * LONGEST_STEP_S)
    lost = unbroken & (angles_deg.max(axis=1, initial=0) - angles_deg.min(axis=1, initial=0) > 360)
    return float(time_s[lost.argmax()]) if lost.any() else None
