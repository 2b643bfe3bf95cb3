"""A grid at one operating point as SVG elements: in full, in part, or as a light sketch of the whole."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from xml.etree.ElementTree import Element

import numpy as np

from components.diagram import symbols
from components.diagram.geometry import Box, Point
from components.diagram.layouts import layout_for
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


class Drawing:
    def __init__(
        self, grid: Grid, point: OperatingPoints, fault_href: Callable[[Contingency], str], colours: Colours
    ) -> None:
        self.grid, self.layout, self.point = grid, layout_for(grid), point
        self.fault_href, self.colours = fault_href, colours
        self.flow = solve_power_flow(grid, point)
        self.solved = bool(self.flow.solved[0])
        self.numbers: list[int] = grid.buses.number.tolist()
        self.percent, self.vm_pu = loading_percent(grid, self.flow)[0], abs(self.flow.v_pu[0])
        self.high = self.vm_pu > grid.buses.vm_max_pu + 1e-6
        self.low = (self.vm_pu > 0) & (self.vm_pu < grid.buses.vm_min_pu - 1e-6)
        self.inks = {"branch": colours.branches, "unit": colours.units, "bus": colours.buses}
        self.states = {
            "branch": np.select([~point.branch_on[0], self.percent > 100], ["out", "abnormal"], "").tolist(),
            "unit": np.where(point.unit_on[0], "", "out").tolist(),
            "bus": np.select([self.vm_pu == 0, self.high | self.low], ["out", "abnormal"], "").tolist(),
        }

    def draw(self, parent: Element, within: Box = (-np.inf, -np.inf, np.inf, np.inf)) -> None:
        """Every element that reaches into the box, with its symbols, readings and links."""
        buses, branches = (
            np.all((boxes[:, 2:] >= within[:2]) & (boxes[:, :2] <= within[2:]), axis=1)
            for boxes in _extents(self.grid)
        )
        for draw, shown in (
            (self._branch, branches),
            (self._load, buses[self.grid.loads.bus]),
            (self._unit, buses[self.grid.units.bus]),
            (self._bus, buses),
        ):
            for index in np.flatnonzero(shown).tolist():
                draw(parent, index)

    def sketch(self, parent: Element) -> None:
        """Bare lines, as one path for all the elements that look alike."""
        for kind, outlines in _outlines(self.grid).items():
            alike = defaultdict(list)
            for index, outline in enumerate(outlines):
                alike[self._look(kind, index)].append(outline)
            for (state, colour), parts in sorted(alike.items()):
                style = f"--ink:{colour}" if colour else None
                add(parent, "path", f"all-{kind} {state}", d="".join(parts), style=style)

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
        path = self.layout.wires[self.grid.branch_labels[branch]].path
        return path if start_bus == self._ends(branch)[0] else path[::-1]

    def _look(self, kind: str, index: int) -> tuple[str, str]:
        return self.states[kind][index], self.inks[kind].get(index, "")

    def _group(self, parent: Element, kind: str, index: int, tag: str = "g") -> Element:
        state, colour = self._look(kind, index)
        style = f"--ink:{colour}" if colour else None
        return add(parent, tag, f"{kind} {state}", style=style, **{f"data-{kind}": index})

    def _branch(self, parent: Element, branch: int) -> None:
        branches, name = self.grid.branches, self.grid.branch_labels[branch]
        on, is_line = self.point.branch_on[0, branch], branches.is_line[branch]
        flowing, percent, wire = on and self.solved, self.percent[branch], self.layout.wires[name]
        rated = flowing and 0 < branches.rating_mva[branch] < np.inf
        group = self._group(parent, "branch", branch)

        sent_mw = self.flow.from_s_mva[0, branch].real
        sender = self.numbers[(branches.from_bus if sent_mw >= 0 else branches.to_bus)[branch]]
        low, high = self._ends(branch)
        (x0, y0), (x1, y1) = wire.path[wire.run : wire.run + 2][:: 1 if sender == low else -1]
        middle, heading_deg = wire.middle, math.degrees(math.atan2(y1 - y0, x1 - x0))
        width = round(1 + 2 * min(percent, 120) / 100, 1) if rated else 1.2
        symbols.wire(group, wire.path, stroke_width=width)
        if not is_line:
            symbols.transformer(group, middle, heading_deg)
        if flowing and abs(sent_mw) >= 0.5:
            symbols.flow_arrow(group, middle, heading_deg, 0 if is_line else 16)

        # Rounded up, as in the list of violations, so that an overload never reads 100%.
        reading = f"{np.ceil(percent):.0f}%" if rated else f"{abs(sent_mw):.0f} MW" if flowing else ""
        reading = reading if on else "out"
        if wire.label or branch in self.colours.branch_readings or self.states["branch"][branch]:
            shown, upright = self.colours.branch_readings.get(branch, reading), x0 == x1
            side = wire.label or ("right" if upright else "below")
            label(group, shown, middle, side, 10 if upright else 8, "reading")

        title = f"{'Line' if is_line else 'Transformer'} {name}"
        if flowing:
            rating = f"{reading} of {branches.rating_mva[branch]:.0f} MVA" if rated else "no rating"
            title += f": {abs(sent_mw):.0f} MW from bus {sender}, {rating}"
        elif not on:
            title += ": out of service"
        circuit = name.partition("/")[2] or None
        for end, half in ((low, wire.path[: wire.run + 1]), (high, wire.path[: wire.run : -1])):
            link = add(group, "a", href=self.fault_href(Contingency(end, low, high, circuit)), tabindex=-1)
            tooltip(link, f"{title}\nClick to study a fault at its bus {end} end")
            symbols.wire(link, [*half, middle], "target")

    def _load(self, parent: Element, load: int) -> None:
        number = self.numbers[self.grid.loads.bus[load]]
        bar = self.layout.bars[number]
        assert bar.load, f"the layout has no place for a load at bus {number}"
        group = add(parent, "g", "load", data_load=load)
        p_mw, q_mvar = self.point.load_p_mw[0, load], self.point.load_q_mvar[0, load]
        tooltip(group, f"Load at bus {number}: {p_mw:.0f} MW, {q_mvar:.0f} Mvar")
        symbols.load(group, (bar.load[0], bar.y), bar.load[1])

    def _unit(self, parent: Element, unit: int) -> None:
        units, name = self.grid.units, self.grid.unit_names[unit]
        bar = self.layout.bars[self.numbers[units.bus[unit]]]
        x, side, label_side = bar.units[np.count_nonzero(units.bus[:unit] == units.bus[unit])]
        on = self.point.unit_on[0, unit]
        group = self._group(parent, "unit", unit)
        p_mw = self.flow.unit_s_mva[0, unit].real if self.solved else self.point.unit_p_mw[0, unit]
        output = f"{p_mw:.0f} MW of {units.p_max_mw[unit]:.0f} MW" if on else "out of service"
        tooltip(group, f"{name}: {output}")
        centre = symbols.step((x, bar.y), side, 10 + symbols.UNIT_RADIUS)
        symbols.wire(group, [(x, bar.y), centre], "outline")
        symbols.generator(group, centre, units.is_wind[unit])
        shown = self.colours.unit_readings.get(unit, f"{p_mw:.0f} MW" if on else "out")
        label(group, shown, centre, label_side, symbols.UNIT_RADIUS + 5, "output")

    def _bus(self, parent: Element, bus: int) -> None:
        number, vm_pu, high, low = self.numbers[bus], self.vm_pu[bus], self.high[bus], self.low[bus]
        bar, link = self.layout.bars[number], self._group(parent, "bus", bus, tag="a")
        link.attrib |= {"href": self.fault_href(Contingency(number)), "tabindex": "-1"}
        voltage = f": {vm_pu:.3f} pu" if self.solved else ""
        name = str(self.grid.buses.name[bus])
        is_star = (
            name.startswith("Star ") and bus not in self.grid.units.bus
        )  # of a three-winding transformer
        called = f", {name}" if name.strip() not in ("", str(number)) else ""
        tooltip(link, f"Bus {number}{called}{voltage}\nClick to study a fault here")
        ends = [(bar.left, bar.y), (bar.right, bar.y)]
        symbols.wire(link, ends, "sag")
        symbols.wire(link, ends, "bar star" if is_star else "bar")
        text = f"{'Y' if is_star else number}{'↑' if high else '↓' if low else ''}"
        label(link, text, ends[bar.label == "right"], bar.label, 5, "number")


@lru_cache(maxsize=8)
def _extents(grid: Grid) -> tuple[np.ndarray, np.ndarray]:
    """The box of each bus, and of each branch."""
    layout = layout_for(grid)
    bars = (layout.bars[number] for number in grid.buses.number.tolist())
    paths = (layout.wires[name].path for name in grid.branch_labels)
    return (
        np.array([(bar.left, bar.y, bar.right, bar.y) for bar in bars]),
        np.array([(*np.min(path, axis=0), *np.max(path, axis=0)) for path in paths]).reshape(-1, 4),
    )


@lru_cache(maxsize=8)
def _outlines(grid: Grid) -> dict[str, list[str]]:
    """Each element as a piece of SVG path. A unit is a line of no length, whose round cap makes a dot."""
    layout = layout_for(grid)
    bars = [layout.bars[number] for number in grid.buses.number.tolist()]
    places, units = [iter(bar.units) for bar in bars], []
    for bus in grid.units.bus:
        x, side, _ = next(places[bus])
        units.append("M{:g} {:g}h0".format(*symbols.step((x, bars[bus].y), side, 2 * symbols.UNIT_RADIUS)))
    paths = (layout.wires[name].path for name in grid.branch_labels)
    return {
        "branch": ["M" + " ".join(f"{x:g} {y:g}" for x, y in path) for path in paths],
        "unit": units,
        "bus": [f"M{bar.left:g} {bar.y:g}H{bar.right:g}" for bar in bars],
    }
