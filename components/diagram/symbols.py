"""The diagram's symbols, as SVG elements. `assets/diagram.css` gives them their look."""

from __future__ import annotations

import math
from itertools import pairwise
from xml.etree.ElementTree import Element, SubElement

from components.diagram.geometry import Point, Side

UNIT_RADIUS = 12
_DIRECTIONS = {"left": (-1, 0), "right": (1, 0), "above": (0, -1), "below": (0, 1)}
_SPOT_SHAPES = {
    "insecure": "M-3.3-8h6.6L8-3.3v6.6L3.3 8h-6.6L-8 3.3v-6.6z",
    "marginal": "M0-9 9 7H-9z",
    "uncertain": "M0-9 9 0 0 9-9 0z",
}


def add(parent: Element, tag: str, classes: str = "", **attributes: object) -> Element:
    given = {"class": classes.strip(), **attributes}
    return SubElement(
        parent, tag, {k.replace("_", "-"): str(v) for k, v in given.items() if v not in ("", None)}
    )


def tooltip(parent: Element, text: str) -> None:
    add(parent, "title").text = text


def step(at: Point, side: Side, distance: float) -> Point:
    dx, dy = _DIRECTIONS[side]
    return at[0] + dx * distance, at[1] + dy * distance


def along(path: list[Point], distance: float) -> Point:
    """The point this far from the start of a path."""
    for (x0, y0), (x1, y1) in pairwise(path):
        length = math.dist((x0, y0), (x1, y1))
        if distance <= length:
            return x0 + (x1 - x0) * distance / length, y0 + (y1 - y0) * distance / length
        distance -= length
    return path[-1]


def length_of(path: list[Point]) -> float:
    return sum(math.dist(start, end) for start, end in pairwise(path))


def wire(parent: Element, path: list[Point], classes: str = "wire", **attributes: object) -> None:
    add(parent, "polyline", classes, points=" ".join(f"{x:g},{y:g}" for x, y in path), **attributes)


def label(parent: Element, text: str, at: Point, side: Side, gap: float, classes: str) -> None:
    x, y = step(at, side, gap if side in ("left", "right") else gap + 6)
    anchor = {"left": "end", "right": "start"}.get(side, "middle")
    add(parent, "text", classes, x=x, y=y + 4.5, text_anchor=anchor).text = text


def placed(parent: Element, classes: str, at: Point, turn_deg: float = 0) -> Element:
    return add(parent, "g", classes, transform=f"translate({at[0]:g} {at[1]:g}) rotate({turn_deg:g})")


def flow_arrow(parent: Element, at: Point, heading_deg: float, offset: float = 0) -> None:
    add(placed(parent, "arrow", at, heading_deg), "path", d=f"M{offset + 5} 0l-9-4.5v9z")


def transformer(parent: Element, at: Point, heading_deg: float) -> None:
    group = placed(parent, "transformer", at, heading_deg)
    for classes in ("ground", "outline"):
        for x in (-4, 4):
            add(group, "circle", classes, cx=x, r=7)


def load(parent: Element, at: Point, side: Side) -> None:
    group = placed(parent, "", at, 0 if side == "below" else 180)
    add(group, "path", "outline", d="M0 0v12M-5.5 12h11L0 22z")


def generator(parent: Element, at: Point, wind: bool) -> None:
    group = placed(parent, "", at)
    add(group, "circle", "ground outline", r=UNIT_RADIUS)
    if wind:
        for turn_deg in (0, 120, 240):
            add(group, "path", "blade", d="M0 0Q-3.5-4 0-10Q2-4 0 0z", transform=f"rotate({turn_deg})")
    else:
        add(group, "path", "sine outline", d="M-7 0q3.5-8 7 0t7 0")
        add(group, "path", "needle", d="M-3 2 0-17 3 2z")


def weak_spot(parent: Element, at: Point, verdict: str) -> None:
    group = placed(parent, f"spot {verdict}", at)
    add(group, "path", "shape", d=_SPOT_SHAPES[verdict])
    add(group, "path", "sign", d="M0-4v4.5M0 3.8v.1")


def fault(parent: Element, at: Point) -> None:
    add(placed(parent, "fault", at), "path", d="M4-15-8 3h7l-3 13L8-3H1z")
