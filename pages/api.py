"""The JSON API: posting sections, and reading verdicts, alarms, the look-ahead and reports."""

from __future__ import annotations

import json
import math
import threading
import time
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any
from urllib.parse import quote

import dash
import flask
from werkzeug.exceptions import HTTPException, NotFound, TooManyRequests

from pages import engine
from pages.results import progress_of
from pages.selection import Selection
from tsa_engine.assessment.advice import is_quick_to_advise
from tsa_engine.assessment.verdicts import PENDING
from tsa_engine.errors import InputError
from tsa_engine.formats.scenarios import RESULT_COLUMNS
from tsa_engine.formats.tables import Table
from tsa_engine.workspace.live import periods
from tsa_engine.workspace.live.alarms import Alarm, Alarms
from tsa_engine.workspace.live.feed import Feed, Reading
from tsa_engine.workspace.live.outlook import drop_forecast, outlook, set_forecast
from tsa_engine.workspace.live.replay import Replay
from tsa_engine.workspace.live.report import point_report, shift_report
from tsa_engine.workspace.live.results import stored_result
from tsa_engine.workspace.live.settings import moment, read_time
from tsa_engine.workspace.live.stamped import file_table, records_table
from tsa_engine.workspace.live.zones import utc_ns, wall_ns

MAX_BYTES, MAX_LISTED, MAX_WAITING = 20_000_000, 10_000, 100_000
WRITES_A_SECOND, BURST = 20, 200
_GRID = "/grids/<grid_name>"

routes = flask.Blueprint("api", __name__, url_prefix="/api")
_reporting = threading.BoundedSemaphore(2)  # a report holds one of the server's threads for seconds


class _Allowance:
    def __init__(self) -> None:
        self._left, self._at_s, self._guard = float(BURST), time.monotonic(), threading.Lock()

    def take(self) -> bool:
        with self._guard:
            now_s = time.monotonic()
            self._left, self._at_s = min(self._left + WRITES_A_SECOND * (now_s - self._at_s), BURST), now_s
            allowed = self._left >= 1
            self._left -= allowed
            return allowed


_writes: defaultdict[str, _Allowance] = defaultdict(_Allowance)  # by grid


def sections_address(grid_name: str) -> str:
    return f"/api/grids/{quote(grid_name)}/sections"


def body() -> bytes:
    if (flask.request.content_length or 0) > MAX_BYTES:
        raise _TooLargeError(f"The request is larger than {MAX_BYTES / 1e6:.0f} MB, which is the limit.")
    return flask.request.get_data()


class _TooLargeError(InputError):
    pass


@routes.errorhandler(InputError)
def refuse(error: InputError) -> tuple[dict[str, str], int]:
    return {"error": str(error)}, 413 if isinstance(error, _TooLargeError) else 400


@routes.errorhandler(HTTPException)
def refuse_in_json(error: HTTPException) -> tuple[Any, ...]:
    return {"error": error.description}, error.code, {"Retry-After": "1"} if error.code == 429 else {}


@routes.after_request
def announce(response: flask.Response) -> flask.Response:
    if flask.request.method != "GET" and response.status_code != 429:
        engine.monitor().changed()
    response.headers["Cache-Control"] = "no-store"
    return response


@routes.route("/<path:_rest>", methods=["GET", "POST", "PUT", "PATCH", "DELETE"])
def unknown(_rest: str) -> flask.Response:
    raise NotFound(f"The API has no {flask.request.method} {flask.request.path}.")


@routes.get("/grids")
def grids() -> dict[str, Any]:
    return {"grids": [{"name": name, "title": title} for name, title in engine.grid_titles().items()]}


@routes.post(f"{_GRID}/sections")
def post_sections(grid_name: str) -> tuple[dict[str, Any], int]:
    if not _writes[grid_name if grid_name in engine.grid_titles() else ""].take():
        raise TooManyRequests(
            f"The limit is {WRITES_A_SECOND} requests a second. Post several sections in one."
        )
    feed, content = _feed(grid_name), body()
    if feed.waiting() >= MAX_WAITING:
        raise TooManyRequests(f"{MAX_WAITING:,} sections await the simulator, which is the limit.")

    def read() -> Table:
        if not (flask.request.is_json or content.lstrip()[:1] in b"[{"):
            return file_table(feed.grid, content, "The request")
        given = _json(content)
        return records_table(given if isinstance(given, list) else [given], "The request")

    receipts = feed.receive(read, "The request")
    invalid = sum(receipt.status == "invalid" for receipt in receipts)
    listed = [
        {"status": r.status, "id": r.point_id, "time": _iso(r.time_ns), "message": r.message}
        for r in receipts
    ]
    return {"sections": listed}, 422 if invalid == len(receipts) else 207 if invalid else 202


@routes.get(f"{_GRID}/sections")
def list_sections(grid_name: str) -> dict[str, Any]:
    feed, limit = _feed(grid_name), flask.request.args.get("limit", "1000")
    if not (limit.isdecimal() and len(limit) < 9 and 1 <= int(limit) <= MAX_LISTED):
        raise InputError(f"limit must be a whole number from 1 to {MAX_LISTED:,}.")
    rows = periods.sections(feed, "live", *_period(feed), int(limit) + 1).to_dict("records")
    listed = [_section(row["point_id"], row["time_ns"], row) for row in rows]
    following = listed.pop()["time"] if len(listed) > int(limit) else None
    return _about(feed) | {"sections": listed, "next_since": following}


@routes.get(f"{_GRID}/sections/<section_id>")
def get_section(grid_name: str, section_id: str) -> dict[str, Any]:
    feed = _feed(grid_name)
    try:
        batch, row = feed.history.section(section_id)
    except InputError as error:
        raise NotFound(str(error)) from error
    if batch.kind != "own":
        raise NotFound(f"Section {section_id} is simulated, and no part of the feed.")
    time_ns = feed.moment_of(batch, row)
    return _about(feed) | _section(section_id, time_ns, stored_result(feed.history, batch.id, row))


@routes.get(f"{_GRID}/verdict")
def verdict(grid_name: str) -> dict[str, Any]:
    feed = _feed(grid_name)
    now = feed.reading()
    state = (
        "no_data" if now.age_s is None else "stale" if now.is_stale else "current" if now.result else PENDING
    )
    return _about(feed) | {
        "state": state,
        "verdict": now.result["verdict"] if now.result and state == "current" else None,
        "age_s": now.age_s and round(now.age_s, 3),
        "stale_s": now.stale_s,
        "waiting": now.waiting,
        "section": _shown(now),
        "alarms": [_alarm(alarm) for alarm in feed.alarms.open()],
    }


@routes.get(f"{_GRID}/alarms")
def list_alarms(grid_name: str) -> dict[str, Any]:
    feed = _feed(grid_name)
    return {"alarms": [_alarm(alarm) for alarm in _alarms(feed).log(*_period(feed), MAX_LISTED)]}


@routes.post(f"{_GRID}/alarms/<int:alarm_id>/acknowledge")
def acknowledge(grid_name: str, alarm_id: int) -> dict[str, Any]:
    feed, given = _feed(grid_name), _object("note", "operator")
    return _alarm(
        _alarms(feed).acknowledge(alarm_id, given.get("note", ""), given.get("operator", ""), feed.clock())
    )


@routes.route(f"{_GRID}/feed", methods=["GET", "PATCH", "DELETE"])
def feed_settings(grid_name: str) -> dict[str, Any]:
    feed = _feed(grid_name)
    if flask.request.method == "PATCH":
        feed.configure(**_object())
    elif flask.request.method == "DELETE":
        feed.end()
    unread = [{"received": _iso(row["received_ns"]), "message": row["problem"]} for row in feed.unread(20)]
    return asdict(feed.settings) | {
        "columns": feed.columns,
        "folder_problem": feed.folder_problem,
        "invalid": unread,
    }


@routes.delete(f"{_GRID}/feed/columns")
def unpin(grid_name: str) -> dict[str, Any]:
    _feed(grid_name).unpin()
    return {"columns": []}


@routes.route(f"{_GRID}/forecast", methods=["GET", "PUT", "DELETE"])
def forecast(grid_name: str) -> dict[str, Any]:
    feed = _feed(grid_name)
    if flask.request.method == "PUT":
        set_forecast(feed, body(), flask.request.args.get("name", "Forecast")[:200])
    elif flask.request.method == "DELETE":
        drop_forecast(feed)
    if (ahead := outlook(feed, feed.clock())) is None:
        return _about(feed) | {
            "summary": "There is no forecast.",
            "pending": 0,
            "first_insecure": None,
            "sections": [],
        }
    listed = [_section(row["point_id"], row["time_ns"], row) for row in ahead.rows.to_dict("records")]
    return _about(feed) | {
        "summary": ahead.text(feed.settings.tzinfo),
        "pending": ahead.pending,
        "first_insecure": next((row for row in listed if row["verdict"] == "insecure"), None),
        "sections": listed,
    }


@routes.route(f"{_GRID}/replay", methods=["GET", "PATCH"])
def replay(grid_name: str) -> dict[str, Any]:
    feed = _feed(grid_name)
    player, zone = Replay(feed), feed.settings.tzinfo
    if flask.request.method == "PATCH":
        given = _object("history", "playing", "speed", "time")
        time_ns = wall_ns(read_time(str(given.pop("time")), zone), zone) if "time" in given else None
        player.control(**given, time_ns=time_ns)
    if (at := player.position()) is None:
        return _about(feed) | {"history": None, "playing": False, "speed": None, "section": None}
    engine.monitor().watch_replay(grid_name)
    now = player.reading()
    return _about(feed) | {
        "history": at.kind,
        "playing": at.playing,
        "speed": at.speed,
        "section": _shown(replace(now, time_ns=utc_ns(now.time_ns or at.time_ns, zone))),
    }


def _swept_verdict(grid_name: str, point_id: str) -> dict[str, Any] | None:
    """A list that takes minutes is simulated outside the request."""
    selection = Selection(grid_name, point_id)
    progress = None if is_quick_to_advise(selection.study) else progress_of(selection)
    if progress and progress.simulated < progress.listed:
        raise InputError(
            f"{progress.simulated:,} of {progress.listed:,} contingencies are simulated. Ask again later."
        )
    return progress.verdict if progress else None


@routes.get(f"{_GRID}/report")
def report(grid_name: str) -> flask.Response:
    feed, asked = _feed(grid_name), flask.request.args
    if not _reporting.acquire(blocking=False):
        raise TooManyRequests("Two reports are being made already. Try again in a moment.")
    try:
        if "point" in asked:
            point = feed.workspace.point(feed.grid, asked["point"])
            if point.problem:
                raise InputError(point.problem)
            text = point_report(feed.study, point.points, point.name, _swept_verdict(grid_name, point.id))
        else:
            text = shift_report(feed, asked.get("since"), asked.get("until"), asked.get("history") or None)
    finally:
        _reporting.release()
    kind = "point" if "point" in asked else "replay" if asked.get("history") else "shift"
    name = quote(f"{kind}-report-{grid_name}-{moment(feed.clock(), feed.settings.tzinfo):%Y-%m-%d-%H%M}.html")
    return flask.Response(text, headers={"Content-Disposition": f"attachment; filename*=UTF-8''{name}"})


def _feed(grid_name: str) -> Feed:
    if grid_name not in engine.grid_titles():
        raise NotFound(f"There is no grid “{grid_name}”. The grids are {', '.join(engine.grid_titles())}.")
    return engine.feed(grid_name)


def _alarms(feed: Feed) -> Alarms:
    source = flask.request.args.get("source", "live")
    if source not in ("live", "replay"):
        raise InputError("source must be live or replay.")
    return feed.alarms if source == "live" else Replay(feed).alarms


def _period(feed: Feed) -> tuple[int, int]:
    since, until = (flask.request.args.get(end) for end in ("since", "until"))
    zone = feed.settings.tzinfo
    return read_time(since, zone) if since else -(2**63), read_time(until, zone) if until else 2**63 - 1


def _json(content: bytes) -> Any:
    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(found := dict(pairs)) < len(pairs):
            raise ValueError("an object gives one key twice")
        return found

    try:
        value = json.loads(content, object_pairs_hook=unique)
        json.dumps(value, ensure_ascii=False).encode()  # half a surrogate pair could not be stored
    except (ValueError, RecursionError) as error:
        raise InputError(f"The request is not valid JSON: {error}.") from error
    return value


def _object(*keys: str) -> dict[str, Any]:
    given = _json(body())
    if not isinstance(given, dict) or (keys and given.keys() - keys):
        raise InputError(
            f"The request must be a JSON object{(keys and ' with any of: ') or ''}{', '.join(keys)}."
        )
    return given


def _about(feed: Feed) -> dict[str, Any]:
    return {
        "grid": feed.grid.name,
        "study": feed.study.fingerprint,
        "approximations": feed.grid.approximations,
    }


def _shown(now: Reading) -> dict[str, Any] | None:
    if now.result and now.result["verdict"] == "invalid":
        return _section(None, None, now.result)
    return _section(now.point_id, now.time_ns, now.result) if now.point_id else None


def _section(section_id: str | None, time_ns: int | None, result: Mapping[str, Any] | None) -> dict[str, Any]:
    values = {name: (result or {"verdict": PENDING}).get(name) for name in RESULT_COLUMNS}
    plain = {name: None if isinstance(v, float) and not math.isfinite(v) else v for name, v in values.items()}
    return {"id": section_id, "time": _iso(time_ns), **plain}


def _alarm(alarm: Alarm) -> dict[str, Any]:
    facts = {
        name.removesuffix("_ns"): _iso(value) if name.endswith("_ns") else value
        for name, value in asdict(alarm).items()
    }
    facts["section"] = facts.pop("point_id")
    return facts | {"active": alarm.active}


def _iso(time_ns: int | None) -> str | None:
    return None if time_ns is None else moment(time_ns).isoformat().replace("+00:00", "Z")


dash.get_app().server.register_blueprint(routes)
