"""Which column of a recording holds which of a grid's channels."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from tsa_engine.errors import InputError
from tsa_engine.formats.tables import column_key, read_table
from tsa_engine.grid.network import Grid

_QUANTITY_WORDS = {
    "delta": {"delta", "phi", "angle", "angl", "firel", "rotor"},
    "vm": {"v", "vm", "u", "volt", "voltage", "vmag"},
    "pe": {"p", "pe", "pg", "power", "powr", "mw"},
}


class Source(NamedTuple):
    channel: str
    scale: float = 1.0  # what the column is multiplied by to give the channel's unit


ChannelMap = Mapping[str, Source]  # by column


def recorded_channels(grid: Grid) -> dict[str, str]:
    """What a recording must hold, as `tsa simulate` names it, and in words."""
    units = list(zip(grid.unit_labels, grid.unit_names, grid.units.is_wind, strict=True))
    return {
        **{f"vm_{number}_pu": f"Bus {number} voltage, pu" for number in grid.buses.number},
        **{f"delta_{label}_deg": f"{name} rotor angle, °" for label, name, wind in units if not wind},
        **{f"pe_{label}_mw": f"{name} output, MW" for label, name, _ in units},
    }


def sources_of(grid: Grid, columns: Sequence[str], kept: ChannelMap) -> dict[str, Source]:
    """The columns that hold a channel: those that were mapped, and those that carry a channel's own name."""
    own = {column_key(channel): channel for channel in recorded_channels(grid)}
    mapped = {c: kept[c] for c in columns if c in kept and column_key(kept[c].channel) in own}
    named = {c: Source(own[column_key(c)]) for c in columns if column_key(c) in own and c not in mapped}
    by_channel = {source.channel: (column, source) for column, source in (named | mapped).items()}
    return dict(by_channel.values())


def suggest(grid: Grid, columns: Iterable[str]) -> dict[str, Source]:
    """Guesses, for a person to confirm, from a quantity's word and one bus number in the column's name."""
    by_place = {tuple(channel.split("_")[:-1]): channel for channel in recorded_channels(grid)}
    guesses = {}
    for column in columns:
        words, numbers = set(re.findall(r"[a-z]+", column.lower())), re.findall(r"\d+", column)
        quantities = [quantity for quantity, known in _QUANTITY_WORDS.items() if words & known]
        if len(quantities) == len(numbers) == 1 and not words & {"kv", "kw"}:
            channel = by_place.get((quantities[0], numbers[0].lstrip("0")))
            scales = {"delta": round(math.degrees(1), 6) if "rad" in words else 1.0}
            if channel:
                guesses[column] = Source(channel, scales.get(quantities[0], 1.0))
    claims = Counter(source.channel for source in guesses.values())
    return {column: source for column, source in guesses.items() if claims[source.channel] == 1}


def map_frame(grid: Grid, columns: Sequence[str], kept: ChannelMap) -> pd.DataFrame:
    """A row for each channel. `status` is `in use`, `suggested` or `missing`."""
    used = sources_of(grid, columns, kept)
    guessed = suggest(grid, (column for column in columns if column not in used))
    found = {
        source.channel: (column, source.scale, status)
        for status, sources in (("suggested", guessed), ("in use", used))
        for column, source in sources.items()
    }
    rows = [
        (channel, *found.get(channel, ("", 1.0, "missing")), words)
        for channel, words in recorded_channels(grid).items()
    ]
    return pd.DataFrame(rows, columns=["channel", "column", "scale", "status", "description"])


def map_from_rows(grid: Grid, columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> dict[str, Source]:
    """From rows with `channel`, `column` and `scale`. A row with no column is passed over."""
    channels, sources = recorded_channels(grid), dict[str, Source]()
    for row in rows:
        channel, column, scale = row["channel"], row.get("column"), row.get("scale", 1.0)
        if not column:
            continue
        if channel not in channels:
            raise InputError(f"{grid.name} has no channel {channel}. Its first is {next(iter(channels))}.")
        if column not in columns:
            raise InputError(
                f"{channel} is mapped to {column}, but the recording has no such column of numbers."
            )
        if column in sources:
            raise InputError(
                f"{column} is given to both {sources[column].channel} and {channel}. Choose one."
            )
        if any(source.channel == channel for source in sources.values()):
            raise InputError(f"{channel} is mapped twice. Keep one of its rows.")
        if not (isinstance(scale, int | float) and math.isfinite(scale) and scale):
            raise InputError(f"{channel} needs a scale: 1 if {column} is in the channel's unit already.")
        sources[column] = Source(channel, float(scale))
    return sources


def read_map_rows(source: bytes | Path | str) -> list[dict[str, Any]]:
    table = read_table(source, is_column=lambda header: column_key(header) == "channel")
    headers = {column_key(header): header for header in table.headers}
    if not {"channel", "column"} <= set(headers):
        raise InputError(f"{table.name} needs the columns channel and column, and may have scale.")
    frame = pd.DataFrame({name: table.text(headers[name]) for name in ("channel", "column")})
    frame["column"] = frame["column"].str.split().str.join(" ")  # as a header is read
    if "scale" in headers:
        frame["scale"] = table.numbers([headers["scale"]], table.problems())[headers["scale"]]
    return [{str(key): value for key, value in row.items()} for row in frame.to_dict("records")]
