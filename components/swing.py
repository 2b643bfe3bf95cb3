"""One simulated fault: its outcome, its curves and the frames of its replay."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from dash import html

from components.cards import fact
from components.charts import ACCENT, ALARM, NEUTRAL, WARNING, Figure, figure
from components.ranking import cct_text, margin_text, shorten_runs
from components.verdicts import REASON_WORDS, milliseconds, verdict_badge
from tsa_engine.simulation.aftermath import LOW_VOLTAGE_PU
from tsa_engine.simulation.trajectory import Trajectory

_IN_STEP_BUT = {"undamped": ", but the swing does not die out", "voltage": ", but a voltage stays low"}
_MOST_SAMPLES = 520
_AFTER_LOSS_S = 0.3  # beyond this a lost machine's angle dwarfs every other curve
_MOST_BUSES = 12
_MOST_NAMED = 9
_MOST_MACHINES = 24  # of those that separate, and as many of the rest
_MOST_REPLAYED = 200_000  # values


def outcome_banner(run: Trajectory, finding: Mapping[str, Any], horizon_s: float) -> html.Section:
    """This run's outcome, and beside it `finding`: the fault's row of the ranking."""
    note = f"Cleared in {milliseconds(run.cleared_at_s - run.fault_at_s)}: "
    if run.lost_at_s is not None:
        note += f"out of step after {run.lost_at_s - run.fault_at_s:.1f} s"
    elif run.outcome == "stable":
        note += f"in step for the {run.time_s[-1] - run.fault_at_s:.0f} s simulated"
        if math.isclose(run.cleared_at_s - run.fault_at_s, finding["clearing_s"], abs_tol=1e-4):
            note += _IN_STEP_BUT.get(finding["reason"], "")
    else:
        note += "the outcome is not known"
    tsi = f"{run.tsi:+.2f}".replace("-", "−") if math.isfinite(run.tsi) else "–"
    parts = [
        html.Div([verdict_badge(run.outcome, large=True), html.Small(note)], className="sw-lead"),
        fact("Stability index (TSI)", tsi, "Negative once out of step"),
        fact("Machines that separate", _separating(run) or ("–" if run.outcome == "failed" else "None")),
        fact("Cut off", f"{run.cut_off_mw:.0f} MW"),
        fact(
            "Critical clearing time",
            cct_text(finding),
            f"Margin {margin_text(finding)}, over {horizon_s:g} s",
        ),
        fact(
            f"At the protection's {milliseconds(finding['clearing_s'])}",
            verdict_badge(finding["verdict"]),
            REASON_WORDS.get(finding["reason"]),
        ),
    ]
    return html.Section(
        html.Div(parts, className="sw-banner-top"), className=f"sw-card sw-banner sw-{run.outcome}"
    )


def unit_colours(run: Trajectory) -> dict[int, str]:
    """The machines to watch: those that separate, or else the one that swings furthest."""
    if run.separating:
        return dict.fromkeys(run.separating, ALARM)
    return {int(np.nan_to_num(np.ptp(run.delta_coi_deg, axis=0)).argmax()): ACCENT}


def swing_figure(run: Trajectory) -> Figure:
    """Rotor angles, speeds and voltages over one time axis."""
    grid, rows, colours = run.grid, _samples(run), unit_colours(run)
    time_s = run.time_s[rows].round(4).tolist()

    def curve(
        values: np.ndarray, name: str, axis: str, unit: str, colour: str | None, key: str = ""
    ) -> dict[str, Any]:
        return {
            "x": time_s,
            "y": values[rows].round(3).tolist(),
            "yaxis": axis,
            "name": key or name,
            "mode": "lines",
            "line": {"color": colour or NEUTRAL, "width": 1.7 if colour else 1},
            "opacity": 1 if colour else 0.6,
            "showlegend": bool(colour and key),
            "hovertemplate": f"{name}<br>%{{y}}{unit} at %{{x:.2f}} s<extra></extra>",
        }

    traces, machines = [], np.isfinite(run.delta_deg[0]).nonzero()[0].tolist()
    swing_deg = np.ptp(run.delta_coi_deg[rows], axis=0)
    widest = sorted(machines, key=lambda unit: -swing_deg[unit])
    watched, others = ([unit for unit in widest if (unit in colours) == kind] for kind in (True, False))
    drawn = sorted(others[:_MOST_MACHINES]) + sorted(watched[:_MOST_MACHINES])
    for unit in drawn:
        name, colour = grid.unit_names[unit], colours.get(unit)
        key = f"{_separating(run)}: out of step" if run.separating else f"{name}: widest swing"
        traces.append(
            curve(run.delta_coi_deg[:, unit], name, "y", "°", colour, key if [unit] == watched[:1] else "")
        )
        traces.append(curve(grid.f_hz * run.speed_pu[:, unit], name, "y2", " Hz", colour))
    lowest_pu = np.where(
        run.vm_pu[0] > 0, run.vm_pu[rows[run.time_s[rows] > run.cleared_at_s]].min(axis=0), np.inf
    )
    buses = np.argsort(lowest_pu)[: min(_MOST_BUSES, np.isfinite(lowest_pu).sum())]
    for bus in buses[::-1]:
        colour = WARNING if bus == buses[0] and lowest_pu[bus] < LOW_VOLTAGE_PU else None
        name = f"Bus {grid.buses.number[bus]}"
        traces.append(
            curve(run.vm_pu[:, bus], name, "y3", " pu", colour, f"{name}: lowest voltage after clearing")
        )

    def panel(title: str, low: float, high: float) -> dict[str, Any]:
        return {"title": {"text": title}, "domain": [low, high], "automargin": False, "fixedrange": True}

    span = {"type": "rect", "yref": "paper", "y0": 0, "y1": 1, "x0": run.fault_at_s, "x1": run.cleared_at_s}
    voltages = "Voltage, pu" if len(buses) == len(lowest_pu) else f"{len(buses)} lowest<br>voltages, pu"
    angles = "Rotor angle" if len(drawn) == len(machines) else f"{len(drawn)} widest swings"
    return figure(
        traces,
        xaxis={"title": {"text": "Time, s (the fault is shaded)"}, "anchor": "y3", "range": [0, time_s[-1]]},
        yaxis=panel(f"{angles} from<br>centre of inertia, °", 0.58, 1),
        yaxis2=panel("Speed, Hz", 0.29, 0.54),
        yaxis3=panel(voltages, 0, 0.25),
        shapes=[span | {"fillcolor": NEUTRAL, "opacity": 0.25, "line": {"width": 0}, "layer": "below"}],
        margin={"l": 72, "r": 16, "t": 28, "b": 42},
        showlegend=True,
        legend={"x": 0, "xanchor": "left", "itemclick": False, "itemdoubleclick": False},
    )


def replay_frames(run: Trajectory, opened_branch: int | None) -> dict[str, Any]:
    """What `assets/replay.js` plays."""
    channels = run.vm_pu.shape[1] + 2 * run.pe_mw.shape[1]
    rows = _samples(run, int(np.clip(_MOST_REPLAYED // channels, 50, _MOST_SAMPLES)))
    return {
        "time_s": run.time_s[rows].round(6).tolist(),
        "angle_deg": run.delta_coi_deg[rows].round(1).tolist(),
        "pe_mw": run.pe_mw[rows].round().tolist(),
        "vm_pu": run.vm_pu[rows].round(2).tolist(),
        "fault_at_s": run.fault_at_s,
        "cleared_at_s": run.cleared_at_s,
        "low_voltage_pu": LOW_VOLTAGE_PU,
        "opened_branch": opened_branch,
        "unit_colours": unit_colours(run),
    }


def _separating(run: Trajectory) -> str:
    labels = [run.grid.unit_labels[unit].replace("_", "/") for unit in run.separating]
    named, more = ", ".join(labels[:_MOST_NAMED]), len(labels) - _MOST_NAMED
    text = shorten_runs(f"{'Units' if len(labels) > 1 else 'Unit'} {named}") if labels else ""
    return text + (f" and {more} more" if more > 0 else "")


def _samples(run: Trajectory, most: int = _MOST_SAMPLES) -> np.ndarray:
    """Enough rows to draw smoothly, with all of those up to just after the fault clears."""
    end_s = np.inf if run.lost_at_s is None else max(run.lost_at_s, run.cleared_at_s) + _AFTER_LOSS_S
    rows = np.flatnonzero(run.time_s <= end_s)
    stride = math.ceil(len(rows) / most)
    return rows[(rows % stride == 0) | (run.time_s[rows] < run.cleared_at_s + 0.05) | (rows == rows[-1])]
