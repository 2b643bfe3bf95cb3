"""The built-in grids, laid out as the textbooks draw them."""

from __future__ import annotations

from dataclasses import dataclass

from components.diagram.geometry import Bar, Layout, Side, Wire


@dataclass(frozen=True)
class Route:
    """A branch leaves its lower-numbered bus at `x`. If it bends, it runs level at `via_y` to `to_x`."""

    x: float
    via_y: float | None = None
    to_x: float | None = None
    label: Side | None = None  # by default right of an upright run and below a level one

    def wire(self, start_y: float, end_y: float) -> Wire:
        if self.via_y is None or self.to_x is None:
            path = [(self.x, start_y), (self.x, end_y)]
            return Wire(path, 0, (self.x, (start_y + end_y) / 2), self.label or "right")
        path = [(self.x, start_y), (self.x, self.via_y), (self.to_x, self.via_y), (self.to_x, end_y)]
        return Wire(path, 1, ((self.x + self.to_x) / 2, self.via_y), self.label or "below")


def _by_hand(width: float, height: float, bars: dict[int, Bar], routes: dict[str, Route]) -> Layout:
    wires = {
        label: route.wire(*(bars[int(bus)].y for bus in label.split("-"))) for label, route in routes.items()
    }
    return Layout(width, height, bars, wires)


def _unit_bar(x: float, y: float, side: Side, unit_label: Side) -> Bar:
    return Bar(x - 15, x + 15, y, units=((x, side, unit_label),))


NEW_ENGLAND = _by_hand(
    950,
    606,
    {
        1: Bar(30, 100, 190, load=(85, "below")),
        2: Bar(110, 215, 100),
        3: Bar(150, 240, 190, load=(220, "above")),
        4: Bar(170, 270, 310, load=(245, "above")),
        5: Bar(130, 220, 365),
        6: Bar(190, 305, 420),
        7: Bar(190, 240, 464, load=(230, "above")),
        8: Bar(115, 215, 540, load=(180, "below")),
        9: Bar(30, 85, 540, load=(42, "below")),
        10: Bar(355, 445, 522, "right"),
        11: Bar(322, 385, 482),
        12: Bar(360, 440, 428, load=(400, "above")),
        13: Bar(415, 500, 482, "right"),
        14: Bar(330, 500, 382),
        15: Bar(400, 490, 330, load=(420, "above")),
        16: Bar(450, 680, 270, load=(545, "below")),
        17: Bar(420, 520, 190),
        18: Bar(290, 370, 190, load=(330, "above")),
        19: Bar(565, 675, 400),
        20: Bar(545, 605, 470, "right", load=(553, "above")),
        21: Bar(700, 780, 360, load=(765, "above")),
        22: Bar(740, 810, 440),
        23: Bar(840, 915, 440, "right", load=(900, "above")),
        24: Bar(740, 870, 270, load=(805, "above")),
        25: Bar(260, 360, 100, load=(310, "below")),
        26: Bar(440, 560, 100, load=(470, "above")),
        27: Bar(570, 650, 190, "right", load=(630, "below")),
        28: Bar(630, 710, 100, load=(670, "below")),
        29: Bar(780, 880, 100, "right", load=(860, "above")),
        30: _unit_bar(150, 44, "above", "right"),
        31: Bar(255, 310, 540, "right", load=(300, "below"), units=((270, "below", "below"),)),
        32: _unit_bar(400, 568, "below", "right"),
        33: _unit_bar(660, 540, "below", "below"),
        34: _unit_bar(580, 540, "below", "below"),
        35: _unit_bar(755, 540, "below", "below"),
        36: _unit_bar(900, 540, "below", "below"),
        37: _unit_bar(310, 44, "above", "right"),
        38: _unit_bar(850, 165, "below", "right"),
        39: Bar(30, 115, 300, load=(95, "below"), units=((95, "above", "right"),)),
    },
    {
        "1-2": Route(60, 145, 125),
        "1-39": Route(45),
        "2-3": Route(165),
        "2-25": Route(200, 124, 275),
        "2-30": Route(150),
        "3-4": Route(185),
        "3-18": Route(225, 214, 305),
        "4-5": Route(185),
        "4-14": Route(255, 345, 345),
        "5-6": Route(205),
        "5-8": Route(145, label="left"),
        "6-7": Route(205, label="left"),
        "6-11": Route(288, 460, 346, "above"),
        "6-31": Route(270, label="left"),
        "7-8": Route(205, label="left"),
        "8-9": Route(130, 564, 70),
        "9-39": Route(45),
        "10-11": Route(370, label="left"),
        "10-13": Route(430),
        "10-32": Route(400),
        "11-12": Route(370),
        "12-13": Route(430),
        "13-14": Route(487),
        "14-15": Route(420),
        "15-16": Route(470),
        "16-17": Route(470),
        "16-19": Route(580),
        "16-21": Route(630, 326, 715),
        "16-24": Route(665, 294, 755),
        "17-18": Route(435, 214, 355),
        "17-27": Route(505, 214, 585),
        "19-20": Route(580),
        "19-33": Route(660),
        "20-34": Route(580),
        "21-22": Route(755),
        "22-23": Route(795, 464, 855),
        "22-35": Route(755),
        "23-24": Route(855),
        "23-36": Route(900),
        "25-26": Route(345, 124, 455),
        "25-37": Route(310),
        "26-27": Route(500, 156, 610),
        "26-28": Route(545, 124, 645),
        "26-29": Route(525, 64, 815, "above"),
        "28-29": Route(695, 124, 795),
        "29-38": Route(850),
    },
)

WSCC = _by_hand(
    640,
    410,
    {
        1: _unit_bar(320, 365, "below", "right"),
        2: _unit_bar(110, 45, "above", "right"),
        3: _unit_bar(530, 45, "above", "right"),
        4: Bar(250, 390, 305),
        5: Bar(80, 190, 215, load=(105, "below")),
        6: Bar(450, 560, 215, "right", load=(535, "below")),
        7: Bar(80, 190, 110),
        8: Bar(265, 375, 110, load=(320, "below")),
        9: Bar(450, 560, 110, "right"),
    },
    {
        "1-4": Route(320),
        "2-7": Route(110),
        "3-9": Route(530),
        "4-5": Route(275, 260, 165),
        "4-6": Route(365, 260, 475),
        "5-7": Route(110),
        "6-9": Route(530),
        "7-8": Route(170, 138, 285),
        "8-9": Route(355, 138, 470),
    },
)
