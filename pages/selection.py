"""The grid and operating point that all pages share, kept in the URL.

The shell checks the URL and then fills two stores. A callback follows the selected point with
`Input(SELECTION, "data")` and `Selection(**data)`, and its page's own parameters with `Input(QUERY, "data")`.
"""

from __future__ import annotations

from dataclasses import dataclass
from urllib.parse import urlencode

from dash import set_props

from pages import engine
from tsa_engine.grid.network import Grid
from tsa_engine.simulation.study import Study
from tsa_engine.workspace import BASE_POINT, StoredPoint

URL = "url"
SELECTION = "selection"
QUERY = "query"
LIVE, REPLAY = "live", "replay"
"""In an address, in place of a point. The Overview follows them; other pages take their newest section."""


@dataclass(frozen=True)
class Selection:
    grid_name: str = engine.DEFAULT_GRID
    point_id: str = BASE_POINT

    @property
    def study(self) -> Study:
        return engine.study(self.grid_name)

    @property
    def grid(self) -> Grid:
        return self.study.grid

    @property
    def point(self) -> StoredPoint:
        return engine.workspace().point(self.grid, self.point_id)

    @property
    def key(self) -> str:
        """What `components.cards.for_point` marks a result with."""
        return f"{self.grid_name}/{self.point_id}"

    def href(self, path: str, **query: object) -> str:
        """The address of a page with this selection. Parameters that are None are left out."""
        given = {name: value for name, value in query.items() if value is not None}
        return f"{path}?{urlencode({'grid': self.grid_name, 'point': self.point_id, **given})}"


def go_to(href: str) -> None:
    """From inside a callback, move the browser to `href` without reloading."""
    set_props(URL, {"href": href})
