"""Draws a grid at one operating point. The picture is SVG text, which `assets/diagram.js` mounts."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from xml.etree.ElementTree import Element, tostring

import numpy as np
from dash import MATCH, ClientsideFunction, Input, Output, State, clientside_callback, dcc, html

from components.cards import empty_state
from components.diagram import symbols
from components.diagram.layouts import Layout, Point, Side, layout_for
from components.diagram.symbols import add, along, label, length_of, tooltip
from tsa_engine.grid.contingencies import Contingency
from tsa_engine.grid.network import Grid
from tsa_engine.grid.points import OperatingPoints
from tsa_engine.grid.powerflow import loading_percent, solve_power_flow


@dataclass(frozen=True)
class Colours:
    """CSS colours for chosen elements, by their position in the grid."""

    buses: Mapping[int, str] = field(default_factory=dict)
    units: Mapping[int, str] = field(default_factory=dict)
    branches: Mapping[int, str] = field(default_factory=dict)
    # Text in place of a unit's output and of a branch's loading.
    unit_readings: Mapping[int, str] = field(default_factory=dict)
    branch_readings: Mapping[int, str] = field(default_factory=dict)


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
    layout = layout_for(grid)
    if layout is None:
        return empty_state("No diagram", f"{grid.title} has no drawing.", icon_name="diagram-3")
    drawing = _Drawing(grid, layout, point, fault_href, colours or Colours())
    for spot in weak_spots:
        link = add(drawing.svg, "a", href=fault_href(spot.contingency))
        tooltip(link, f"{spot.contingency.name}: {spot.note}")
        symbols.weak_spot(link, drawing.place_of(spot.contingency), spot.verdict)
    if fault:
        symbols.fault(drawing.svg, drawing.place_of(fault))
    return html.Div(
        [
            dcc.Store(id={"diagram-svg": name}, data=tostring(drawing.svg, encoding="unicode")),
            html.Div(id={"diagram": name}),
        ],
        id=name,
        className="sw-diagram",
    )


clientside_callback(
    ClientsideFunction("diagram", "mount"),
    Output({"diagram": MATCH}, "className"),
    Input({"diagram-svg": MATCH}, "data"),
    State({"diagram": MATCH}, "id"),
)


def legend(*entries: tuple[str, str]) -> html.Div:
    """A key to the marks: each entry is a class in `assets/diagram.css` and its meaning."""
    return html.Div([html.Span(text, className=mark) for mark, text in entries], className="sw-legend")


class _Drawing:
    def __init__(
        self,
        grid: Grid,
        layout: Layout,
        point: OperatingPoints,
        fault_href: Callable[[Contingency], str],
        colours: Colours,
    ) -> None:
        self.grid, self.layout, self.point = grid, layout, point
        self.fault_href, self.colours = fault_href, colours
        self.flow = solve_power_flow(grid, point)
        self.solved = bool(self.flow.solved[0])
        self.numbers: list[int] = grid.buses.number.tolist()
        self.svg = Element(
            "svg",
            {
                "viewBox": f"0 0 {layout.width} {layout.height}",
                "style": f"max-width:{layout.width / 15:.0f}rem",  # or a small grid's labels would tower
                "aria-label": f"Diagram of {grid.title}",
            },
        )
        for branch, percent in enumerate(loading_percent(grid, self.flow)[0]):
            self._branch(branch, percent)
        for load in range(len(grid.loads.bus)):
            self._load(load)
        for unit in range(len(grid.units.bus)):
            self._unit(unit)
        for bus in range(len(self.numbers)):
            self._bus(bus)

    def place_of(self, contingency: Contingency) -> Point:
        """Where a fault is marked: on its line if it is on one or at its end, else on its bus."""
        branch = contingency.branch(self.grid)
        if branch is not None and contingency.position is not None:
            path = self._path(branch, contingency.trip_from)
            return along(path, contingency.position * length_of(path))
        if branch is not None and contingency.fault_bus in self._ends(branch):
            return along(self._path(branch, contingency.fault_bus), 12)
        bar = self.layout.bars[contingency.fault_bus]
        return (bar.left + bar.right) / 2, bar.y

    def _ends(self, branch: int) -> list[int]:
        branches = self.grid.branches
        return sorted(self.numbers[bus[branch]] for bus in (branches.from_bus, branches.to_bus))

    def _path(self, branch: int, start_bus: int | None) -> list[Point]:
        low, high = self._ends(branch)
        path = self.layout.path(self.grid.branch_labels[branch], low, high)
        return path if start_bus == low else path[::-1]

    def _group(self, kind: str, index: int, state: str, colour: str | None, tag: str = "g") -> Element:
        style = f"--ink:{colour}" if colour else None
        return add(self.svg, tag, f"{kind} {state}", style=style, **{f"data-{kind}": index})

    def _branch(self, branch: int, percent: float) -> None:
        branches, name = self.grid.branches, self.grid.branch_labels[branch]
        on, is_line = self.point.branch_on[0, branch], branches.is_line[branch]
        flowing = on and self.solved
        state = "out" if not on else "abnormal" if percent > 100 else ""
        group = self._group("branch", branch, state, self.colours.branches.get(branch))

        sent_mw = self.flow.from_s_mva[0, branch].real
        sender = self.numbers[(branches.from_bus if sent_mw >= 0 else branches.to_bus)[branch]]
        path = self._path(branch, sender)
        (x0, y0), (x1, y1) = path[1:3] if len(path) == 4 else path
        middle, heading_deg = ((x0 + x1) / 2, (y0 + y1) / 2), math.degrees(math.atan2(y1 - y0, x1 - x0))
        symbols.wire(group, path, stroke_width=round(1 + 2 * min(percent, 120) / 100, 1) if flowing else 1.2)
        if not is_line:
            symbols.transformer(group, middle, heading_deg)
        if flowing and abs(sent_mw) >= 0.5:
            symbols.flow_arrow(group, middle, heading_deg, 0 if is_line else 16)

        # Rounded up, as in the list of violations, so that an overload never reads 100%.
        reading = f"{np.ceil(percent):.0f}%" if flowing else "" if on else "out"
        side: Side = self.layout.routes[name].label or ("right" if x0 == x1 else "below")
        shown = self.colours.branch_readings.get(branch, reading)
        label(group, shown, middle, side, 10 if x0 == x1 else 8, "reading")

        title = f"{'Line' if is_line else 'Transformer'} {name}"
        if flowing:
            rating = f"{reading} of {branches.rating_mva[branch]:.0f} MVA"
            title += f": {abs(sent_mw):.0f} MW from bus {sender}, {rating}"
        elif not on:
            title += ": out of service"
        low, high = self._ends(branch)
        for end in (low, high):
            link = add(group, "a", href=self.fault_href(Contingency(end, low, high)), tabindex=-1)
            tooltip(link, f"{title}\nClick to study a fault at its bus {end} end")
            half = self._path(branch, end)[: len(path) // 2]
            symbols.wire(link, [*half, middle], "target")

    def _load(self, load: int) -> None:
        number = self.numbers[self.grid.loads.bus[load]]
        bar = self.layout.bars[number]
        assert bar.load, f"the layout has no place for a load at bus {number}"
        group = self._group("load", load, "", None)
        p_mw, q_mvar = self.point.load_p_mw[0, load], self.point.load_q_mvar[0, load]
        tooltip(group, f"Load at bus {number}: {p_mw:.0f} MW, {q_mvar:.0f} Mvar")
        symbols.load(group, (bar.load[0], bar.y), bar.load[1])

    def _unit(self, unit: int) -> None:
        units, name = self.grid.units, self.grid.unit_names[unit]
        bar = self.layout.bars[self.numbers[units.bus[unit]]]
        assert bar.unit, f"the layout has no place for {name}"
        x, side, label_side = bar.unit
        on = self.point.unit_on[0, unit]
        group = self._group("unit", unit, "" if on else "out", self.colours.units.get(unit))
        p_mw = self.flow.unit_s_mva[0, unit].real if self.solved else self.point.unit_p_mw[0, unit]
        output = f"{p_mw:.0f} MW of {units.p_max_mw[unit]:.0f} MW" if on else "out of service"
        tooltip(group, f"{name}: {output}")
        centre = symbols.step((x, bar.y), side, 10 + symbols.UNIT_RADIUS)
        symbols.wire(group, [(x, bar.y), centre], "outline")
        symbols.generator(group, centre, units.is_wind[unit])
        shown = self.colours.unit_readings.get(unit, f"{p_mw:.0f} MW" if on else "out")
        label(group, shown, centre, label_side, symbols.UNIT_RADIUS + 5, "output")

    def _bus(self, bus: int) -> None:
        buses, number = self.grid.buses, self.numbers[bus]
        bar, vm_pu = self.layout.bars[number], abs(self.flow.v_pu[0, bus])
        high, low = vm_pu > buses.vm_max_pu[bus] + 1e-6, 0 < vm_pu < buses.vm_min_pu[bus] - 1e-6
        state = "out" if vm_pu == 0 else "abnormal" if high or low else ""
        link = self._group("bus", bus, state, self.colours.buses.get(bus), tag="a")
        link.attrib |= {"href": self.fault_href(Contingency(number)), "tabindex": "-1"}
        voltage = f": {vm_pu:.3f} pu" if self.solved else ""
        tooltip(link, f"Bus {number}{voltage}\nClick to study a fault here")
        ends = [(bar.left, bar.y), (bar.right, bar.y)]
        symbols.wire(link, ends, "sag")
        symbols.wire(link, ends, "bar")
        text = f"{number}{'↑' if high else '↓' if low else ''}"
        label(link, text, ends[bar.label == "right"], bar.label, 5, "number")
