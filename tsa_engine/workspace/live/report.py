"""The shift report: one printable HTML file that needs nothing else, for a period or for a point."""

from __future__ import annotations

import math
import time
from datetime import UTC, datetime
from functools import cache
from typing import Any

import jinja2
import numpy as np
import pandas as pd

from tsa_engine.assessment.advice import advise, is_quick_to_advise
from tsa_engine.assessment.headlines import HEADLINES
from tsa_engine.assessment.headroom import headroom
from tsa_engine.assessment.ranking import rank_contingencies
from tsa_engine.assessment.verdicts import PENDING, assess
from tsa_engine.errors import InputError
from tsa_engine.grid.points import OperatingPoints
from tsa_engine.simulation.aftermath import FOLLOW_TO_S
from tsa_engine.simulation.slices import likeliest_first, part_of
from tsa_engine.simulation.study import Study
from tsa_engine.simulation.trajectory import simulate
from tsa_engine.workspace.history import TITLES
from tsa_engine.workspace.live import periods, report_charts
from tsa_engine.workspace.live.feed import Feed
from tsa_engine.workspace.live.outlook import outlook
from tsa_engine.workspace.live.replay import Replay
from tsa_engine.workspace.live.results import simulated_results, stored_result
from tsa_engine.workspace.live.settings import SECOND_NS, clock_text, read_time
from tsa_engine.workspace.verdicts import SEVERITY, severity, worst_row

SHIFT_NS = 8 * 3600 * SECOND_NS
MAX_SECTIONS = 1_000_000
_LISTED, _RANKED, _MARKS, _SIMULATING_S = 200, 10, 240, 10.0


def shift_report(
    feed: Feed,
    since: str | datetime | None = None,
    until: str | datetime | None = None,
    history: str | None = None,
) -> str:
    """The report on the real feed, by default for the last eight hours.

    With `history`, `own` or `demo`, it is on that history and its replay instead, and is marked so.
    """
    zone = None if history else feed.settings.tzinfo
    alarms, end_ns = feed.alarms, feed.clock()
    if history:
        if not feed.history.batch(history):
            raise InputError(f"The {history} history of {feed.grid.name} has no sections.")
        replay = Replay(feed)
        at = replay.position()
        is_replayed = at is not None and at.kind == history
        alarms = replay.alarms
        end_ns = at.time_ns if at and is_replayed else feed.history.summary(history).last.value
    until_ns = read_time(str(until), zone or UTC) if until else end_ns
    since_ns = read_time(str(since), zone or UTC) if since else until_ns - SHIFT_NS
    if since_ns > until_ns:
        raise InputError("The period ends before it begins.")

    rows = _assessed(feed, history, since_ns, until_ns)
    judged = rows[rows["verdict"] != PENDING]
    worst = worst_row(judged) if len(judged) else None
    facts: dict[str, Any] = {}
    if worst is not None:
        point = feed.workspace.point(feed.grid, rows["point_id"][worst])
        marks = periods.thinned(feed, history or "live", since_ns, until_ns, _MARKS)
        name = clock_text(rows["time_ns"][worst], zone)
        result = stored_result(feed.history, point.batch_id or 0, point.row)
        facts = {
            "point": _point_facts(feed.study, point.points, name, result),
            "trend": report_charts.margin_chart(marks, since_ns, until_ns, zone),
            "causes": _causes(judged),
            "episodes": _episodes(judged),
        }
    counts = rows["verdict"].value_counts().to_dict()
    ahead = None if history else outlook(feed, end_ns)
    query = "SELECT count(*) FROM arrivals WHERE layout = ? AND problem != '' AND received_ns BETWEEN ? AND ?"
    return _render(
        feed.study,
        title="Replay report" if history else "Shift report",
        subject=f"{clock_text(since_ns, zone)} to {clock_text(until_ns, zone)}",
        history=history and TITLES[history],
        counts=[(verdict, counts[verdict]) for verdict in SEVERITY if verdict in counts],
        total=len(rows),
        span=rows["time_ns"].iloc[[0, -1]].tolist() if len(rows) else None,
        unread=0 if history else feed.database.query(query, feed.layout, since_ns, until_ns)[0][0],
        alarms=alarms.log(since_ns, until_ns)[::-1] if not history or is_replayed else [],
        ahead=ahead and ahead.text(feed.settings.tzinfo),
        clock=lambda time_ns: clock_text(time_ns, zone),
        wall_clock=lambda time_ns: clock_text(time_ns, feed.settings.tzinfo),
        **facts,
    )


def point_report(
    study: Study,
    point: OperatingPoints | None = None,
    name: str = "Base case",
    result: dict[str, Any] | None = None,
) -> str:
    """`result` is the point's row of `assess`, if that is at hand."""
    point = OperatingPoints.base(study.grid) if point is None else point
    if len(point) != 1:
        raise InputError(f"Give one operating point, not {len(point)}.")
    return _render(
        study, title="Operating point report", subject=name, point=_point_facts(study, point, name, result)
    )


def _assessed(feed: Feed, history: str | None, since_ns: int, until_ns: int) -> pd.DataFrame:
    """Sections that lack a verdict are simulated for some seconds. The rest are reported as not assessed."""
    rows = periods.sections(feed, history or "live", since_ns, until_ns, MAX_SECTIONS + 1)
    if len(rows) > MAX_SECTIONS:
        raise InputError(f"That period has more than {MAX_SECTIONS:,} sections. Choose a shorter one.")
    missing, began_s = rows["row"][rows["decided_by"] == ""].tolist(), time.monotonic()
    if not missing:
        return rows
    while missing and is_quick_to_advise(feed.study) and time.monotonic() - began_s < _SIMULATING_S:
        simulated_results(feed.history, history or "own", missing[-4:])
        del missing[-4:]
    return periods.sections(feed, history or "live", since_ns, until_ns, MAX_SECTIONS)


def _causes(rows: pd.DataFrame) -> list[dict[str, Any]]:
    """Each contingency that decided a verdict, for each reason, the worst first."""
    causes = (
        rows.assign(rank=severity(rows["verdict"]))
        .groupby(["rank", "verdict", "reason", "deciding_contingency"], as_index=False)
        .agg(sections=("verdict", "size"), margin_s=("margin_s", "min"))
    )
    return causes.sort_values(["rank", "margin_s"]).head(2 * _RANKED).to_dict("records")


def _episodes(rows: pd.DataFrame) -> dict[str, Any]:
    secure = rows["verdict"] == "secure"
    runs = rows[~secure].groupby(secure.cumsum())
    listed = [
        run.loc[worst_row(run)].to_dict()
        | {"from_ns": run["time_ns"].iloc[0], "to_ns": run["time_ns"].iloc[-1], "sections": len(run)}
        for _, (_, run) in zip(range(_LISTED), runs, strict=False)
    ]
    return {"listed": listed, "more": runs.ngroups - len(listed)}


def _point_facts(
    study: Study, point: OperatingPoints, name: str, result: dict[str, Any] | None
) -> dict[str, Any]:
    """Where the list is too long for advice, only its likeliest trouble is ranked."""
    result = result or assess(study, point).iloc[0].to_dict()
    is_quick = is_quick_to_advise(study)
    facts: dict[str, Any] = {"name": name, "result": result, "abridged": not is_quick}
    fault = next((c for c in study.contingencies if c.name == result["deciding_contingency"]), None)
    if fault is None:
        return facts
    ranked = study
    if not is_quick:
        named = result["deciding_contingency"], result["worst_contingency"]
        rows = [row for row, contingency in enumerate(study.contingencies) if contingency.name in named]
        ranked = part_of(study, np.union1d(rows, likeliest_first(study, study.start(point))[: 2 * _RANKED]))
    ranking = rank_contingencies(ranked, point)
    ranking = ranking.assign(rank=severity(ranking["verdict"])).sort_values(["rank", "margin_s"])
    run = simulate(study, fault, point, FOLLOW_TO_S if result["reason"] == "undamped" else None)
    facts |= {"ranking": ranking.head(_RANKED).to_dict("records"), "swing": report_charts.swing_chart(run)}
    if not is_quick:
        return facts
    if result["verdict"] == "secure":
        room = headroom(study, point)
        facts["headroom"] = room[room["critical"]].to_dict("records")
    else:
        facts["advice"] = advise(study, point)
    return facts


def _render(study: Study, **facts: Any) -> str:
    made = datetime.now().astimezone().strftime("%Y-%m-%d %H:%M %Z")
    return _template().render(study=study, made=made, size=report_charts, headlines=HEADLINES, **facts)


@cache
def _template() -> jinja2.Template:
    loader = jinja2.PackageLoader(__package__, ".")
    environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters["ms"] = lambda seconds, sign="": (
        f"{round(1000 * seconds):{sign}d} ms".replace("-", "−") if math.isfinite(seconds) else "–"
    )
    return environment.get_template("report.html")
