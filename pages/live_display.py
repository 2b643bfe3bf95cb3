"""What browsers ask for a few times a second. It is rendered once, for all of them, and never waited for.

A browser names the version that it has of each part on its page, and gets those that differ.
"""

from __future__ import annotations

import json
import threading
import time
import zlib
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any

import dash
import flask
from plotly.io.json import to_json_plotly

from components import live
from components.cards import empty_state, waiting_state
from components.diagram import WeakSpot, diagram
from components.markup import markup, tag
from components.ranking import weak_spots
from components.summary import verdict_banner
from components.verdicts import VERDICT_WORDS
from pages import engine, explain_links, fault_links
from pages.selection import LIVE, REPLAY, Selection
from tsa_engine.assessment.ranking import rank_contingencies
from tsa_engine.errors import InputError
from tsa_engine.simulation.slices import list_cost
from tsa_engine.workspace.batches import HISTORIES
from tsa_engine.workspace.live.alarms import Alarm, open_alarms
from tsa_engine.workspace.live.feed import Feed, Reading
from tsa_engine.workspace.live.outlook import outlook
from tsa_engine.workspace.live.replay import Position, Replay
from tsa_engine.workspace.live.settings import FeedSettings, clock_text

_FRESH_S, _OUTLOOK_S = 0.25, 0.5
_RANKED_LIVE = 200  # in `list_cost`: a dearer ranking would hold up the next verdict
_REDRAW_S = 2.7  # on a quick feed, from one ranking to the next while the verdict stays the same
_LOGGED = 30
_displays: dict[tuple[str, str], _Display] = {}
_drawers = ThreadPoolExecutor(2, "live-details")


def has_source(grid_name: str) -> bool:
    feed = engine.feed(grid_name)
    return feed.started or Replay(feed).starts_by_itself() or Replay(feed).position() is not None


def is_replay(feed: Feed, view: str) -> bool:
    """The replay stands in for the feed only until real data comes."""
    return view == REPLAY or not feed.started


def newest_section(grid_name: str, view: str) -> str | None:
    feed = engine.feed(grid_name)
    return (Replay(feed) if is_replay(feed, view) else feed).reading().point_id


@dash.get_app().server.get("/_live")
def poll() -> flask.Response:
    asked = flask.request.args
    answer: dict[str, Any] = {}
    if engine.loaded.is_set():
        grid_name, view = asked.get("grid", ""), asked.get("view", "")
        key = grid_name, view if view in (LIVE, REPLAY) else ""
        if key not in _displays:
            key = key if grid_name in engine.grid_titles() else (engine.DEFAULT_GRID, "")
            _displays.setdefault(key, _Display(*key))
        answer = _displays[key].answer(asked)
    return flask.Response(
        json.dumps(answer), mimetype="application/json", headers={"Cache-Control": "no-store"}
    )


class _Display:
    """`view` is what the Overview follows, or "" on any other page, which has only the top bar's parts."""

    def __init__(self, grid_name: str, view: str) -> None:
        self._grid_name, self._view, self._link = grid_name, view, Selection(grid_name, view or LIVE)
        self._guard = threading.Lock()
        self._parts: dict[str, tuple[Any, dict[str, Any]]] = {}  # what each was made from, and the part
        self._state: tuple[float, dict[str, Any]] = 0.0, {}  # and when it was read
        self._revision, self._outlook_s = -1, 0.0
        self._details: Future[None] | None = None
        self._drawn: tuple[float, str | None] = 0.0, None  # when the next is due, unless this verdict changes

    def answer(self, versions: dict[str, str]) -> dict[str, Any]:
        with self._guard:
            revision = engine.monitor().revision
            if revision != self._revision or time.monotonic() - self._state[0] > _FRESH_S:
                self._revision, self._state = revision, (time.monotonic(), self._read())
            (read_s, state), parts = self._state, dict(self._parts)
        news = {name: part for name, (_, part) in parts.items() if versions.get(name, part["v"]) != part["v"]}
        age_s = state.get("age_s")
        return state | {"age_s": None if age_s is None else age_s + time.monotonic() - read_s, "parts": news}

    def _read(self) -> dict[str, Any]:
        grids = list(engine.grid_titles())
        try:
            feed = engine.monitor().feed(self._grid_name)  # which waits for no other grid to load
        except InputError as error:
            self._parts.clear()
            return {"grids": grids, "problem": str(error)}
        replay, real = Replay(feed), feed.reading()
        replays = self._view == REPLAY or real.age_s is None
        at = replay.position() if replays else None
        if at or (replays and self._view):
            engine.monitor().watch_replay(self._grid_name)
        reading = replay.reading() if replays else real
        real_alarms = open_alarms(feed.database, "live")
        real_alarms = [alarm for alarm in real_alarms if alarm.grid in grids]
        replay_alarms = replay.alarms.open() if at else []

        source = "live" if real.age_s is not None else "replay" if at else None
        verdict = _verdict(real if source == "live" else reading)
        self._keep("pill", live.feed_pill, source, verdict, Selection(self._grid_name, LIVE).href("/"))
        ringing = real_alarms or (replay_alarms if source == "replay" else [])
        self._keep("bell", live.alarm_button, ringing, self._grid_name)
        logs = feed.alarms.log(limit=_LOGGED), replay.alarms.log(limit=_LOGGED) if at else []
        self._keep("alarms", _alarm_lists, real_alarms, replay_alarms, *logs, feed.settings)
        state = {"grids": grids, "fingerprint": feed.study.fingerprint, "age_s": real.age_s}
        state |= {
            "stale_s": real.stale_s,
            "ringing": ringing[0].title if ringing and ringing[0].active else "",
        }
        if self._view:
            own = replay_alarms if replays else [a for a in real_alarms if a.grid == self._grid_name]
            self._keep("alarm-line", live.alarm_line, own, feed.settings.clear_after)
            state |= self._overview(feed, reading, at, replays)
        return state

    def _overview(self, feed: Feed, reading: Reading, at: Position | None, replays: bool) -> dict[str, Any]:
        zone, fingerprint = feed.settings.tzinfo, feed.study.fingerprint
        if at:
            self._keep("bar", live.replay_bar, at, [kind for kind in HISTORIES if feed.history.batch(kind)])
        elif replays:
            self._keep("bar", markup, "No real data has arrived")
        else:
            self._keep("bar", live.live_bar, reading.time_ns, zone, reading.waiting, feed.folder_problem)
        is_idle = replays and not at and not Replay(feed).starts_by_itself()
        made_from = repr(reading.result), reading.point_id, fingerprint, is_idle
        self._put("banner", made_from, lambda: {"html": self._banner(feed, reading, is_idle)})

        if time.monotonic() - self._outlook_s > _OUTLOOK_S:
            self._outlook_s = time.monotonic()
            self._keep("outlook", _outlook_line, *_ahead(feed, at.time_ns if at else feed.clock()))
        if reading.point_id and reading.result:
            self._draw(feed, reading, clock_text(reading.time_ns or 0, None if replays else zone))
        elif not reading.point_id or self._ranked[1] != fingerprint:
            self._blank(fingerprint)
        trend = reading.point_id, reading.waiting, fingerprint, self._parts["outlook"][1]["v"]
        return {
            "source": "replay" if replays else "live",
            "history": at and at.kind,
            "point": reading.point_id,
            "waiting": reading.waiting,
            "word": VERDICT_WORDS.get(_verdict(reading) or ""),
            "trend": _version(repr((trend, at and self._revision))),
        }

    def _banner(self, feed: Feed, reading: Reading, is_idle: bool) -> str:
        if is_idle:
            play = tag("button", "btn btn-sm btn-secondary", "Play a replay", data_do="play")
            connect = tag("button", "btn btn-sm btn-secondary", "Connect a feed", data_do="feed")
            return markup(tag("div", "sw-live-idle", "This grid has no live feed.", connect, play))
        if reading.result is None:
            return markup(waiting_state("Simulating the newest section"))
        links = (self._link.href(path) for path in (fault_links.PATH, explain_links.PATH))
        return markup(verdict_banner(reading.result, feed.study, *links))

    def _draw(self, feed: Feed, reading: Reading, time_text: str) -> None:
        """The ranking costs several verdicts, so it follows in the background and may skip sections."""
        made_from = reading.point_id, feed.study.fingerprint
        drawn = self._ranked
        if drawn[1] != made_from[1]:
            self._blank(made_from[1])
        if drawn == made_from or (self._details and not self._details.done()):
            return

        is_routine = reading.age_s is not None and drawn[0] and self._drawn[1] == _verdict(reading)
        if is_routine and time.monotonic() < self._drawn[0]:
            return
        began_s = time.monotonic()

        def draw() -> None:
            ranking, picture = self._ranking_and_diagram(feed, reading)
            with self._guard:
                # Where it is slow, it takes no more than a third of the time.
                self._drawn = began_s + max(_REDRAW_S, 3 * (time.monotonic() - began_s)), _verdict(reading)
                if self._ranked[1] == made_from[1]:
                    self._put("ranking", made_from, lambda: {"html": ranking, "point": reading.point_id})
                    self._put("diagram", made_from, lambda: {"component": picture, "point": reading.point_id})
                    self._keep("ranked", markup, f"Section of {time_text}")

        finished, self._details = self._details, _drawers.submit(draw)
        if finished and (error := finished.exception()):
            flask.current_app.logger.error("A section could not be drawn", exc_info=error)

    @property
    def _ranked(self) -> tuple[str | None, str]:
        """The section and the study that the ranking and the diagram show."""
        return self._parts["ranking"][0] if "ranking" in self._parts else (None, "")

    def _blank(self, fingerprint: str) -> None:
        for name in ("ranking", "diagram", "ranked"):
            self._put(name, (None, fingerprint), lambda: {"html": ""})  # the stylesheet says what is awaited

    def _ranking_and_diagram(self, feed: Feed, reading: Reading) -> tuple[str, str]:
        assert reading.point_id and reading.result
        study, href = feed.study, partial(fault_links.fault_href, self._link)
        point, result = feed.workspace.point(feed.grid, reading.point_id).points, reading.result
        deciding = [fault for fault in study.contingencies if fault.name == result["deciding_contingency"]]
        spots = [
            WeakSpot(f, result["verdict"], result["message"])
            for f in deciding
            if result["verdict"] != "secure"
        ]
        if list_cost(study) > _RANKED_LIVE:
            message = "On a grid this large, freeze the section to rank every contingency."
            table = markup(
                empty_state(result["deciding_contingency"] or "No ranking", message, icon_name="list-ol")
            )
        else:
            try:
                ranking = rank_contingencies(study, point)
                spots = weak_spots(ranking, study.contingencies)
                table = live.ranking_rows(ranking, {fault.name: href(fault) for fault in study.contingencies})
            except InputError as error:
                table = markup(empty_state("No ranking", str(error), icon_name="list-ol"))
        return table, to_json_plotly(diagram("grid-diagram", feed.grid, point, href, weak_spots=spots))

    def _keep(self, name: str, render: Callable[..., str], *facts: Any) -> None:
        self._put(name, facts, lambda: {"html": render(*facts)})

    def _put(self, name: str, made_from: Any, make: Callable[[], dict[str, Any]]) -> None:
        if name not in self._parts or self._parts[name][0] != made_from:
            part = make()
            self._parts[name] = made_from, part | {"v": _version(repr(part))}


def _version(text: str) -> str:
    """Of the content, so that it holds across a restart."""
    return f"{zlib.crc32(text.encode(errors='replace')):x}{len(text):x}"


def _verdict(reading: Reading) -> str | None:
    return reading.result["verdict"] if reading.result else None


def _ahead(feed: Feed, from_ns: int) -> tuple[str | None, bool]:
    """The look-ahead's sentence, and whether it warns. A damaged forecast must not cost the verdict."""
    try:
        ahead = outlook(feed, from_ns)
    except (OSError, ValueError) as error:
        return f"The forecast cannot be read: {error}", False
    return (ahead.text(feed.settings.tzinfo), ahead.first("insecure") is not None) if ahead else (None, False)


def _outlook_line(text: str | None, insecure: bool) -> str:
    if text is None:
        return ""
    drop = tag("button", "sw-icon-button", "×", data_do="drop-forecast", title="Stop using this forecast")
    return markup([tag("span", "sw-verdict sw-insecure" * insecure, text), drop])


def _alarm_lists(
    real: list[Alarm],
    replayed: list[Alarm],
    real_log: list[Alarm],
    replay_log: list[Alarm],
    settings: FeedSettings,
) -> str:
    def href(alarm: Alarm) -> str:
        return Selection(alarm.grid, alarm.point_id or "").href("/")

    groups = {
        "Standing, or not acknowledged": real,
        "Log": [alarm for alarm in real_log if alarm not in real],
        "Replay: not real alarms": replayed + [alarm for alarm in replay_log if alarm not in replayed],
    }
    lists = [live.alarm_list(*group, settings.tzinfo, settings.clear_after, href) for group in groups.items()]
    return markup(
        lists if any(lists) else empty_state("No alarms", "None has been raised.", icon_name="bell")
    )
