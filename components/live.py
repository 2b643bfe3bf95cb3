"""The parts of the display that follow a feed."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from datetime import tzinfo

import pandas as pd
from markupsafe import Markup

from components.cards import icon
from components.markup import markup, tag
from components.ranking import cct_text, finding_text, margin_text, shorten_runs, worst_first
from components.terms import explained
from components.verdicts import verdict_badge
from tsa_engine.workspace.live.alarms import Alarm
from tsa_engine.workspace.live.replay import SPEEDS, Position
from tsa_engine.workspace.live.settings import SECOND_NS, clock_text

_RANKED = 30
_HISTORY_WORDS = {"demo": "Simulated data", "own": "Own history"}


def source_badge(source: str) -> Markup:
    return tag("span", f"sw-source {source}", source.capitalize())


def feed_pill(source: str | None, verdict: str | None, href: str) -> Markup:
    """For the top bar: the real feed if there is one, and else the replay."""
    if source is None:
        return tag("a", "", "No live feed", href=href, title="Connect a feed, or play a replay")
    word = verdict_badge(verdict) if verdict else tag("span", "sw-note", "Assessing")
    return tag("a", "", source_badge(source), word, href=href, title="Follow it on the Overview")


def alarm_button(alarms: Sequence[Alarm], grid_name: str) -> Markup:
    """`alarms` are those open, the most urgent first. It is filled while one awaits acknowledgement."""
    if not alarms:
        return tag("button", "sw-alarm-button", icon("bell"), "No alarms", data_do="alarms")
    first = alarms[0]
    words = f"{'Replay alarm' if first.source == 'replay' else 'Alarm'}{'' if first.active else ' over'}"
    words += f": {first.title}" + f" on {first.grid}" * (first.grid != grid_name)
    is_new = any(alarm.acknowledged_ns is None for alarm in alarms)
    return tag(
        "button",
        f"sw-alarm-button {first.source} {_tone(first)}{' new' * (is_new and first.active)}",
        icon("bell-fill" if is_new else "bell"),
        words + f" +{len(alarms) - 1}" * (len(alarms) > 1),
        data_do="alarms",
        title="Not acknowledged" if is_new else "Acknowledged",
    )


def alarm_line(alarms: Sequence[Alarm], clear_after: int) -> Markup:
    """The most urgent alarm of the source in view, for the Overview."""
    if not alarms:
        return Markup()
    first, waiting = alarms[0], sum(alarm.acknowledged_ns is None for alarm in alarms)
    label = f"Acknowledge{f' ({waiting})' * (waiting > 1)}" if waiting else "Acknowledged"
    return markup(
        [
            tag("span", f"sw-verdict {_tone(first)}", f"Alarm: {first.title}"),
            tag("span", "text-truncate", _standing(first, clear_after) or first.message, title=first.message),
            tag("button", f"btn btn-sm btn-{'primary' if waiting else 'secondary'}", label, data_do="alarms"),
        ]
    )


def alarm_list(
    title: str, alarms: Sequence[Alarm], zone: tzinfo, clear_after: int, href: Callable[[Alarm], str]
) -> Markup:
    def item(alarm: Alarm) -> Markup:
        clock_zone = zone if alarm.source == "live" else None
        facts = [alarm.grid, f"raised {clock_text(alarm.raised_ns, clock_zone)}"]
        if alarm.sections > 1:
            facts.append(f"{alarm.sections:,} sections")
        if alarm.cleared_ns is not None:
            facts.append(f"ended {clock_text(alarm.cleared_ns, clock_zone)} by {alarm.cleared_by}")
        if alarm.acknowledged_ns is None:
            address = {"data_grid": alarm.grid, "data_source": alarm.source, "data_alarm": alarm.id}
            action = tag("button", "btn btn-sm btn-primary", "Acknowledge", data_do="acknowledge", **address)
        else:
            signed = f"{alarm.operator or 'Acknowledged'}, {clock_text(alarm.acknowledged_ns, zone)}"
            action = tag("blockquote", "", alarm.note, tag("small", "", signed))
        state = _standing(alarm, clear_after) if alarm.active else "Over"
        return tag(
            "li",
            f"sw-alarm {_tone(alarm)}{' standing' * alarm.active}",
            tag("div", "", tag("span", f"sw-verdict {_tone(alarm)}", alarm.title), " · ", state or "Stands"),
            tag("p", "", alarm.message, " ", alarm.point_id and tag("a", "", "Study it", href=href(alarm))),
            tag("small", "", " · ".join(facts)),
            action,
            data_key=alarm.id,
        )

    return markup([tag("h3", "", title), tag("ul", "", [item(alarm) for alarm in alarms])] if alarms else [])


def live_bar(time_ns: int | None, zone: tzinfo, waiting: int, folder_problem: str) -> Markup:
    return markup(
        [
            source_badge("live"),
            tag("b", "", "No section yet" if time_ns is None else clock_text(time_ns, zone)),
            tag("span", "sw-note", f"{waiting:,} sections await the simulator") if waiting > 1 else None,
            tag("span", "sw-verdict sw-invalid", "Folder unreadable", title=folder_problem)
            if folder_problem
            else None,
        ]
    )


def replay_bar(at: Position, histories: Sequence[str]) -> Markup:
    def choice(action: str, label: str, options: Mapping[str, str], value: str) -> Markup:
        entries = [tag("option", "", text, value=key, selected=key == value) for key, text in options.items()]
        style = "form-select form-select-sm"
        return tag("select", style, entries, data_do=action, data_value=value, aria_label=label)

    speeds = {
        f"{speed:g}": f"{speed:g} a second" if speed >= 1 else f"Every {1 / speed:.3g} s"
        for speed in sorted({*SPEEDS, at.speed})
    }
    first_s, now_s, last_s = (-(-time_ns // SECOND_NS) for time_ns in (at.first_ns, at.time_ns, at.last_ns))
    action = "pause" if at.playing else "play"
    return markup(
        [
            source_badge("replay"),
            choice("history", "History", {kind: _HISTORY_WORDS[kind] for kind in histories}, at.kind)
            if len(histories) > 1
            else tag("span", "", _HISTORY_WORDS[at.kind]),
            tag("b", "", clock_text(at.time_ns, None).removesuffix(":00")),
            tag(
                "button", "sw-icon-button", icon(f"{action}-fill"), data_do=action, title=action.capitalize()
            ),
            choice("speed", "Sections", speeds, f"{at.speed:g}"),
            tag(
                "input",
                type="range",
                min=first_s,
                max=last_s,
                value=now_s,
                data_value=now_s,
                data_do="seek",
                aria_label="Seek",
            ),
        ]
    )


def ranking_rows(ranking: pd.DataFrame, hrefs: Mapping[str, str]) -> Markup:
    """The worst contingencies as a plain table, which is far cheaper to update than the sortable one."""
    rows = [
        tag(
            "tr",
            "",
            tag("td", "", tag("a", "", row["contingency"], href=hrefs[row["contingency"]])),
            tag("td", "", cct_text(row)),
            tag("td", "", margin_text(row)),
            tag("td", "", shorten_runs(row["critical_machines"]) or "–"),
            tag("td", f"sw-verdict sw-{row['verdict']}", finding_text(row)),
        )
        for row in worst_first(ranking).head(_RANKED).to_dict("records")
    ]
    titles = [
        tag("th", "", explained(title))
        for title in ("Fault", "CCT", "Margin", "Critical machines", "Verdict")
    ]
    more = len(ranking) - len(rows)
    caption = tag("caption", "", f"Freeze the section to see the other {more}.") if more else None
    return tag(
        "table", "sw-live-table", caption, tag("thead", "", tag("tr", "", titles)), tag("tbody", "", rows)
    )


def _tone(alarm: Alarm) -> str:
    return f"sw-{alarm.verdict or 'uncertain'}"


def _standing(alarm: Alarm, clear_after: int) -> str:
    if not alarm.active:
        return f"Over. {alarm.message}"
    return f"Clearing: {alarm.calm} of {clear_after} sections" if alarm.calm else ""
