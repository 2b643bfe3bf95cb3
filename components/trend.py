"""The least margin of each point in a batch."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from components.charts import ACCENT, ALARM, DOUBT, NEUTRAL, WARNING, Figure, figure
from components.verdicts import SEVERITY, VERDICT_WORDS
from tsa_engine.assessment.estimates import is_estimate

MOST_MARKS = 200
_MARKS = {
    "secure": (NEUTRAL, "circle", 4),
    "marginal": (WARNING, "triangle-up", 7),
    "insecure": (ALARM, "square", 5),
    "uncertain": (DOUBT, "diamond", 6),
    "no_solution": (DOUBT, "x", 6),
    "invalid": (DOUBT, "cross", 6),
}


def trend_figure(
    verdicts: pd.DataFrame,
    selected_id: str | None,
    window: Sequence[Any] | None = None,
    ahead: pd.DataFrame | None = None,
) -> Figure:
    """`verdicts` is as `Workspace.verdicts` gives it, and each mark's custom data is its point's id.

    Where more points lie in `window` than can be told apart, each mark is the worst of its neighbours.
    A point with no margin is drawn at zero, and a model's estimate is drawn hollow.
    A live trend gives `ahead`, the forecast's verdicts in the same form, even if there are none.
    """
    times = verdicts["time"]
    timed = pd.api.types.is_datetime64_any_dtype(times) and times.notna().all()
    table = _placed(verdicts, timed)
    selected = table[table["point_id"] == selected_id]
    table, thinned = _thinned(table, window, timed)
    traces, shapes, axis = _traces(table, timed, "solid"), [], {}
    if ahead is not None and len(ahead):
        coming = _placed(ahead, timed)
        named = {trace.get("name") for trace in traces}
        for trace in _traces(_thinned(coming, window, timed)[0], timed, "dot"):
            traces.append(trace | {"showlegend": trace.get("name") not in {*named, None}})
        start = table["x"].max() if len(table) and not window else coming["x"].iloc[0]
        if coming["x"].iloc[0] - start > pd.Timedelta(days=2):  # a real forecast beside an old replay
            hour = pd.Timedelta(hours=1)
            axis = {"rangebreaks": [{"bounds": [start + hour, coming["x"].iloc[0] - hour]}]}
        label = {"text": "Forecast", "textposition": "top right", "font": {"size": 11}}
        area = {"type": "rect", "yref": "paper", "x0": start, "x1": coming["x"].iloc[-1], "y0": 0, "y1": 1}
        shapes.append(area | {"fillcolor": NEUTRAL, "opacity": 0.12, "line": {"width": 0}, "label": label})
    ring = {"color": ACCENT, "symbol": "circle-open", "size": 14, "line": {"width": 2.5}}
    traces.append(
        _trace(selected, name="Selected" if ahead is None else "Now", marker=ring, hoverinfo="skip")
    )
    across = "" if timed else "Row. "
    across += "Each mark is the worst of its neighbours. " if thinned else ""
    across += "Double-click to zoom out" if window else "Drag to zoom in"
    zero = {"type": "line", "xref": "paper", "x0": 0, "x1": 1, "y0": 0, "y1": 0}
    return figure(
        traces,
        xaxis={"title": {"text": across, "font": {"size": 11}}, "showgrid": False, **axis},
        yaxis={"title": {"text": "Margin, ms"}, "fixedrange": True},
        shapes=[*shapes, zero | {"line": {"color": NEUTRAL, "width": 1, "dash": "dot"}}],
        margin={"t": 26},
        showlegend=True,
        legend={"itemclick": False, "itemdoubleclick": False},
        uirevision="kept",
    )


def _placed(verdicts: pd.DataFrame, timed: bool) -> pd.DataFrame:
    return verdicts.assign(
        x=verdicts["time"].dt.tz_localize(None) if timed else verdicts.index + 1,
        margin_ms=(1000 * verdicts["margin_s"]).round(),
        rank=-verdicts["verdict"].map(SEVERITY),
    ).sort_values("x", kind="stable")


def _thinned(table: pd.DataFrame, window: Sequence[Any] | None, timed: bool) -> tuple[pd.DataFrame, bool]:
    if window:
        table = table[table["x"].between(*(pd.Timestamp(end) if timed else end for end in window))]
    if len(table) <= MOST_MARKS:
        return table, False
    table = table.assign(group=np.arange(len(table)) * MOST_MARKS // len(table))
    return table.sort_values(["group", "rank", "margin_ms"]).drop_duplicates("group"), True


def _traces(table: pd.DataFrame, timed: bool, dash: str) -> list[dict[str, Any]]:
    traces = []
    if timed:
        line = {"color": NEUTRAL, "width": 0.7, "dash": dash}
        traces.append(_trace(table, mode="lines", line=line, hoverinfo="skip", showlegend=False))
    for (estimated, verdict), rows in table.groupby([is_estimate(table), "verdict"]):
        colour, symbol, size = _MARKS[verdict]
        word = VERDICT_WORDS[verdict]
        if estimated:
            word, symbol, size = f"{word}, estimate", f"{symbol}-open", size + 1
        margins = [", no margin" if np.isnan(ms) else f", margin {ms:+.0f} ms" for ms in rows["margin_ms"]]
        traces.append(
            _trace(
                rows,
                name=word,
                marker={"color": colour, "symbol": symbol, "size": size},
                customdata=rows["point_id"].tolist(),
                text=margins,
                hovertemplate=f"{'%{x|%Y-%m-%d %H:%M:%S}' if timed else 'Row %{x}'}<br>"
                f"{word}%{{text}}<extra></extra>",
            )
        )
    return traces


def _trace(rows: pd.DataFrame, mode: str = "markers", **look: Any) -> dict[str, Any]:
    return {"x": rows["x"].tolist(), "y": rows["margin_ms"].fillna(0).tolist(), "mode": mode, **look}
