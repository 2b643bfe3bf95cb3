"""The Stability map page's banner, tables and side panel."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from dash import dcc, html

from components.cards import fact, icon
from components.diagram import Colours, diagram
from components.jobs import progress_bar
from components.map_figure import range_text
from components.ranking import cct_text
from components.verdicts import REASON_WORDS, verdict_badge
from tsa_engine.assessment.levels import Headroom, amount, name_of
from tsa_engine.datasets.base import Feature
from tsa_engine.grid.contingencies import Contingency
from tsa_engine.grid.network import Grid
from tsa_engine.grid.points import OperatingPoints
from tsa_engine.training.stability_map import LEVELS, StabilityMap, sizes

_NO_LEVEL = {"outside": "Outside the map", "no_solution": "No solution", "invalid": "Invalid"}
_SKIPPED = {
    "repeated": "in the map already",
    "outage": "with an outage",
    "unsolved": "that cannot be simulated",
    "invalid": "that cannot be read",
}
_NAMED_BUSES = 3


def level_badge(level: str, large: bool = False) -> html.Span:
    return html.Span(level.capitalize(), className=f"sw-verdict sw-level-{level}{' large' if large else ''}")


def level_key(stability_map: StabilityMap) -> html.Div:
    entries = [
        html.Span([level_badge(level), " ", range_text(stability_map, index)])
        for index, level in enumerate(LEVELS)
    ]
    return html.Div([html.Span("CCT", className="sw-label"), *entries], className="sw-level-key")


def level_banner(
    stability_map: StabilityMap,
    estimate: Mapping[str, Any],
    simulated: Mapping[str, Any] | None,
    cct_s: float,
) -> html.Section:
    """`estimate` is a row of `estimate_levels`; `simulated` has the simulator's verdict and reason."""
    level, known = estimate["level"], math.isfinite(cct_s)
    true_level = LEVELS[stability_map.level_of(cct_s)] if known else None
    if level:
        tone, lead, under = f"level-{level}", level_badge(level, large=True), "The model's estimate"
        headline = f"{stability_map.name}: CCT probably {range_text(stability_map, LEVELS.index(level))}."
        border = estimate["agreement"] < 1
        detail = f"{estimate['agreement']:.0%} of the nearest boundary samples agree"
        detail += ", so the point is near a border." if border else "."
        if true_level and true_level != level:
            tone = "uncertain"
            detail = f"The simulator disagrees: the level is {true_level}. Go by the simulator."
    else:
        tone, under = "uncertain", "No level"
        lead = html.Span(_NO_LEVEL[estimate["status"]], className="sw-verdict sw-uncertain large")
        headline, detail = f"{stability_map.name}: the map says nothing of this point.", estimate["message"]
    top = [
        html.Div([lead, html.Small(under)], className="sw-lead"),
        html.Div([html.Strong(headline), html.Div(detail)], className="sw-why"),
    ]
    if true_level:
        top.append(fact("Simulated CCT", cct_text({"cct_s": cct_s}), level_badge(true_level)))
    if simulated:
        title = "Verdict, this fault only" if stability_map.fault else "Verdict"
        note = REASON_WORDS.get(simulated["reason"], "By simulation")
        top.append(fact(title, verdict_badge(simulated["verdict"]), note))
    return html.Section(html.Div(top, className="sw-banner-top"), className=f"sw-card sw-banner sw-{tone}")


def watch_table(
    stability_map: StabilityMap,
    features: Sequence[Feature],
    values: np.ndarray | None,
    rooms: Sequence[Headroom],
) -> html.Table:
    """Without `rooms`, as for a point outside the map, it gives each quantity's mapped range instead."""
    rows = []
    for place, column in enumerate(stability_map.key):
        feature, samples = features[column], stability_map.values[:, column]
        cells = [name_of(feature), "–" if values is None else amount(feature, values[column])]
        if rooms:
            changes = rooms[place].to_higher, rooms[place].to_lower
            cells += [
                "–" if math.isnan(change) else amount(feature, change, signed=True) for change in changes
            ]
        else:
            cells += [amount(feature, samples.min()), amount(feature, samples.max())]
        rows.append(html.Tr([html.Td(cell) for cell in cells]))
    titles = [
        "Weightiest first",
        "Now",
        *(("For a level up", "For a level down") if rooms else ("Mapped from", "to")),
    ]
    return html.Table(
        [html.Thead(html.Tr([html.Th(t) for t in titles])), html.Tbody(rows)], className="sw-watch"
    )


def higher_sample(
    stability_map: StabilityMap, features: Sequence[Feature], sample: int, href: str
) -> html.Div:
    cct_s, first = stability_map.cct_s[sample], stability_map.key[0]
    words = (
        f": CCT {cct_text({'cct_s': cct_s})}, "
        f"{name_of(features[first])} {amount(features[first], stability_map.values[sample, first])}"
    )
    link = dcc.Link(
        ["Open as what-if ", icon("arrow-right")],
        href=href,
        id="map-what-if",
        title="A whole other operating point: its loads and other units differ too",
    )
    text = html.Span(["Nearest ", level_badge(LEVELS[stability_map.level_of(cct_s)]), " sample", words])
    return html.Div([text, link], className="sw-map-foot")


def bus_levels(
    stability_map: StabilityMap,
    grid: Grid,
    point: OperatingPoints,
    cct_s: np.ndarray,
    map_href: Callable[[Contingency], str],
) -> list[html.Div]:
    """The diagram with each bus in its level, and the weakest in words."""
    names = np.where(np.isnan(cct_s), "unknown", np.array(LEVELS)[stability_map.level_of(cct_s)])
    colours = Colours(buses={bus: f"var(--level-{name})" for bus, name in enumerate(names)})
    weakest = [
        f"{grid.buses.number[bus]} ({cct_text({'cct_s': cct_s[bus]})})"
        for bus in np.argsort(cct_s)[:_NAMED_BUSES]
    ]
    counts = [html.Span([level_badge(level), f" {(names == level).sum()}"]) for level in LEVELS]
    return [
        diagram("map-diagram", grid, point, map_href, colours=colours),
        html.Div(
            [html.Span(f"Weakest: {', '.join(weakest)}"), html.Span(counts, className="sw-level-key")],
            className="sw-map-foot",
        ),
    ]


def map_facts(stability_map: StabilityMap) -> html.P:
    size, check = sizes(stability_map), stability_map.check
    return html.P(
        f"{size['samples']:,} points with no outage, each with its simulated CCT, make "
        f"{size['boxes']:,} boxes and {size['clusters']} clusters. "
        f"{size['boundary'] / size['samples']:.0%} are boundary samples. "
        f"When it was built, the map gave {check['right']:,} of {check['points']:,} held-out points "
        f"the right level, and called {check['low_called_high']} low points high.",
    )


def change_report(change: Mapping[str, Any]) -> html.Div:
    """What `extend_map` reported of the latest addition."""
    check = change["check"]
    skipped = [f"{count:,} {_SKIPPED[reason]}" for reason, count in change["skipped"].items() if count]
    lines = [f"Left out: {', '.join(skipped)}."] if skipped else []
    if change["were_outside"]:
        lines.append(f"{change['were_outside']:,} lay outside the map, which now covers them.")
    if check["points"]:
        lines.append(f"Beforehand, the map gave {check['right']:,} of {check['points']:,} the right level.")
    lines.append(
        f"The estimate fell at {change['lowered']:,} of the samples, and rose at {change['raised']:,}."
    )
    rows = [
        html.Tr([html.Td(title), *(html.Td(f"{change[when][part]:,}") for when in ("before", "after"))])
        for part, title in (
            ("samples", "Samples"),
            ("boundary", "Boundary samples"),
            ("boxes", "Boxes"),
            ("clusters", "Clusters"),
        )
    ]
    head = html.Thead(html.Tr([html.Th(title) for title in ("", "Before", "After")]))
    return html.Div(
        [
            html.Strong(f"Added {change['added']:,} from “{change['source']}”"),
            html.Ul([html.Li(line) for line in lines]),
            html.Table([head, html.Tbody(rows)], className="sw-watch"),
        ]
    )


def building(name: str, percent: int, message: str) -> html.Div:
    return html.Div(
        [
            icon("map"),
            html.H3(f"Building the map: {name}"),
            html.P("It takes some seconds, and is kept for next time."),
            progress_bar(percent, 100),
            html.P(message or "Starting the simulator", className="sw-note"),
        ],
        className="sw-state",
        role="status",
    )
