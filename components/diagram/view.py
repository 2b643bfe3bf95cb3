"""The diagram as a component. The picture is SVG text, which `assets/diagram.js` mounts, zooms and pans.

A large grid is sent as a sketch. The browser asks for the details of the part that it has zoomed in on.
"""

from __future__ import annotations

import threading
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any
from xml.etree.ElementTree import Element, tostring

import dash_bootstrap_components as dbc
from dash import MATCH, ClientsideFunction, Input, Output, State, callback, clientside_callback, dcc, html

from components.cards import icon
from components.diagram import symbols
from components.diagram.drawing import Colours, Drawing
from components.diagram.symbols import add, tooltip
from tsa_engine.grid.contingencies import Contingency
from tsa_engine.grid.network import Grid
from tsa_engine.grid.points import OperatingPoints

MOST_BUSES_IN_FULL = 250
_FITS_A_CARD = 1000  # a wider or higher drawing can be zoomed
_SKETCHES_KEPT = 256
_WORST_FIRST = ("insecure", "uncertain", "marginal")

_sketched: dict[str, Drawing] = {}  # oldest first
_sketching = threading.Lock()


@dataclass(frozen=True)
class WeakSpot:
    contingency: Contingency
    verdict: str  # insecure, marginal or uncertain
    note: str


def diagram(
    name: str,
    grid: Grid,
    point: OperatingPoints,
    fault_href: Callable[[Contingency], str],
    *,
    weak_spots: Sequence[WeakSpot] = (),
    colours: Colours | None = None,
    fault: Contingency | None = None,
) -> html.Div:
    """The diagram of one point. Each bus and each half of a branch links to its fault."""
    drawing = Drawing(grid, point, fault_href, colours or Colours())
    width, height = drawing.layout.width, drawing.layout.height
    svg = Element("svg", {"viewBox": f"0 0 {width} {height}", "aria-label": f"Diagram of {grid.title}"})
    zooms = max(width, height) > _FITS_A_CARD
    if zooms:
        svg.set("data-zoom", f"{grid.name} {width} {height}")
        bars = drawing.layout.bars.items()
        svg.set("data-buses", " ".join(f"{number},{bar.left:g},{bar.y:g}" for number, bar in bars))
    else:
        svg.set("style", f"max-width:{width / 15:.0f}rem")  # or a small grid's labels would tower
    spots = sorted(weak_spots, key=lambda spot: _WORST_FIRST.index(spot.verdict))[::-1]  # worst on top
    if len(grid.buses.number) <= MOST_BUSES_IN_FULL:
        drawing.draw(svg)
    else:
        svg.set("data-sketch", _keep(drawing))
        drawing.sketch(add(svg, "g", "sketch"))
        add(svg, "g", "details")
        spots = _one_a_bus(spots)
    for spot in spots:
        link = add(svg, "a", href=fault_href(spot.contingency), tabindex=-1)
        tooltip(link, f"{spot.contingency.name}: {spot.note}")
        symbols.weak_spot(link, drawing.place_of(spot.contingency), spot.verdict)
    if fault:
        symbols.fault(svg, drawing.place_of(fault))
    parts = [
        dcc.Store(id={"diagram-svg": name}, data=tostring(svg, "unicode")),
        html.Div(id={"diagram": name}),
    ]
    if zooms:
        parts += [
            dcc.Store(id={"diagram-wanted": name}),
            dcc.Store(id={"diagram-details": name}),
            _controls(),
        ]
    return html.Div(parts, id=name, className="sw-diagram")


def legend(*entries: tuple[str, str]) -> html.Div:
    """A key to the marks: each entry is a class in `assets/diagram.css` and its meaning."""
    return html.Div([html.Span(text, className=mark) for mark, text in entries], className="sw-legend")


def _one_a_bus(spots: list[WeakSpot]) -> list[WeakSpot]:
    worst = {spot.contingency.fault_bus: spot for spot in spots}
    return [spot for spot in spots if worst[spot.contingency.fault_bus] is spot]


def _controls() -> html.Div:
    buttons = (
        ("in", "plus-lg", "Zoom in. The wheel zooms too, and dragging moves the diagram."),
        ("out", "dash-lg", "Zoom out"),
        ("fit", "arrows-fullscreen", "Show the whole grid"),
    )
    search = dbc.Input(placeholder="Find bus", size="sm", autocomplete="off", inputmode="numeric")
    steps = [
        html.Button(icon(shape), value=act, title=title, className="sw-icon-button")
        for act, shape, title in buttons
    ]
    return html.Div([search, *steps], className="sw-zoom")


def _keep(drawing: Drawing) -> str:
    key = uuid.uuid4().hex
    with _sketching:
        _sketched[key] = drawing
        if len(_sketched) > _SKETCHES_KEPT:
            del _sketched[next(iter(_sketched))]
    return key


@callback(
    Output({"diagram-details": MATCH}, "data"),
    Input({"diagram-wanted": MATCH}, "data"),
    prevent_initial_call=True,
)
def send_details(wanted: dict[str, Any] | None) -> dict[str, Any] | None:
    """None for a drawing that is no longer kept, whose sketch then stays."""
    if not wanted or (drawing := _sketched.get(wanted["key"])) is None:
        return None
    group = Element("g")
    drawing.draw(group, wanted["box"])
    return wanted | {"svg": tostring(group, "unicode")}


clientside_callback(
    ClientsideFunction("diagram", "mount"),
    Output({"diagram": MATCH}, "className"),
    Input({"diagram-svg": MATCH}, "data"),
    State({"diagram": MATCH}, "id"),
)
clientside_callback(
    ClientsideFunction("diagram", "fill"),
    Output({"diagram": MATCH}, "role"),
    Input({"diagram-details": MATCH}, "data"),
    State({"diagram": MATCH}, "id"),
    prevent_initial_call=True,
)
