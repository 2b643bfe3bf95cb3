"""Where each element of a grid is drawn. x runs right and y down; labels are about 14 high."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

Side = Literal["left", "right", "above", "below"]
Point = tuple[float, float]
Box = tuple[float, float, float, float]  # left, top, right, bottom


@dataclass(frozen=True)
class Bar:
    """A horizontal busbar, and where its units and its load hang."""

    left: float
    right: float
    y: float
    label: Side = "left"
    load: tuple[float, Side] | None = None  # x, and the side of the bar
    units: tuple[tuple[float, Side, Side], ...] = ()  # x, the side of the bar, and the side of its label


@dataclass(frozen=True)
class Wire:
    path: list[Point]  # the corners, from the lower-numbered bus to the higher
    run: int  # which straight piece bears the arrow and the transformer
    middle: Point  # their place on it
    label: Side | None  # of the reading; None where there is no room for one


@dataclass(frozen=True, eq=False)
class Layout:
    width: float
    height: float
    bars: dict[int, Bar]  # by bus number
    wires: dict[str, Wire]  # by branch label
