"""Network files: each reader makes a `Case`, and one builder makes a `Grid` of it."""

from __future__ import annotations

import re

from tsa_engine.errors import InputError
from tsa_engine.formats.networks.builder import Draft, build_grid
from tsa_engine.formats.networks.case import Case
from tsa_engine.formats.networks.matpower import parse_matpower
from tsa_engine.formats.networks.raw import parse_raw
from tsa_engine.formats.text import decode

__all__ = ["MAX_FILE_BYTES", "Draft", "read_network"]

MAX_FILE_BYTES = 50_000_000
_KINDS = "Give a PSS/E RAW file, a MATPOWER case (.m) or a pandapower network saved as JSON."


def read_network(data: bytes, file_name: str, name: str) -> Draft:
    """The format is told from the content. `file_name` is for messages, and `name` is the grid's."""
    return build_grid(_parse(data, file_name), file_name, name)


def _parse(data: bytes, name: str) -> Case:
    if len(data) > MAX_FILE_BYTES:
        raise InputError(f"{name} is over the limit of {MAX_FILE_BYTES // 10**6} MB for a network.")
    text = decode(data)
    if text is None or "\0" in text:
        raise InputError(f"{name} is not a text file; a saved case (.sav, .mat, .p) cannot be read. {_KINDS}")
    start = text.lstrip()[:100_000]
    if start.startswith("{"):
        from tsa_engine.formats.networks.pandapower_json import parse_pandapower

        return parse_pandapower(text, name)
    if re.match(r"@!|[01]?[ \t]*[, \t][ \t]*[\d.,]|[01][ \t]*[/\r\n]", start[:200]):
        return parse_raw(text, name)
    if re.search(r"(?m)^[ \t]*(function\b|mpc\.)", start):
        return parse_matpower(text, name)
    raise InputError(f"{name} is {'no network file of a known kind' if start else 'empty'}. {_KINDS}")
