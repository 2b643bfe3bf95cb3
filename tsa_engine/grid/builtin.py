"""The grids that come with the product."""

from __future__ import annotations

import hashlib
from dataclasses import replace
from functools import cache
from pathlib import Path

from tsa_engine.compiled import cache_folder
from tsa_engine.errors import InputError
from tsa_engine.files import is_sound, write_sealed
from tsa_engine.formats.dyr import read_dyr
from tsa_engine.formats.grid_json import grid_from_json, grid_to_json
from tsa_engine.grid.network import Grid

BUILT_IN = {
    "ieee39": "New England, 39 buses",
    "ieee39-wind": "New England with four wind farms",
    "ieee9": "WSCC, 9 buses",
}
_HERE = Path(__file__).parent


def load_grid(name: str = "ieee39", dynamics: Path | str | None = None) -> Grid:
    """A built-in grid, with its own dynamic data or with those of a DYR file."""
    if name not in BUILT_IN:
        raise InputError(f"There is no grid named {name!r}. Choose one of: {', '.join(BUILT_IN)}.")
    return _built_in(name) if dynamics is None else replace(_built_in(name), dynamics=read_dyr(dynamics))


@cache
def _built_in(name: str) -> Grid:
    # pandapower takes seconds to import and to build a network, so the converted one is kept.
    recipe = (_HERE / "networks.py").read_bytes() + (_HERE / "network.py").read_bytes()
    path = cache_folder() / f"{name}-{hashlib.sha256(recipe).hexdigest()[:16]}.json"
    if not is_sound(path):
        from tsa_engine.grid import networks

        net = getattr(networks, name.replace("-", "_"))()
        write_sealed(path, grid_to_json(networks.to_grid(net, name, BUILT_IN[name])).encode())
    return replace(grid_from_json(path.read_text("utf-8")), dynamics=read_dyr(_HERE / "data" / f"{name}.dyr"))
