"""PSS/E dynamic data (DYR): records of `bus 'MODEL' id values... /`."""

from __future__ import annotations

import math
import re
from pathlib import Path

from tsa_engine.errors import InputError
from tsa_engine.formats.text import decode
from tsa_engine.grid.network import DynamicRecord

MAX_FILE_BYTES = 20_000_000
_WORD = re.compile(r"""'[^']*'|"[^"]*"|/|[^\s,/'"]+""")


def read_dyr(path: Path | str) -> tuple[DynamicRecord, ...]:
    path = Path(path)
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error
    if len(data) > MAX_FILE_BYTES:
        raise InputError(f"{path.name} is over the limit of {MAX_FILE_BYTES // 10**6} MB for dynamic data.")
    return parse_dyr(decode(data) or "", path.name)


def parse_dyr(text: str, name: str) -> tuple[DynamicRecord, ...]:
    """A record may span lines. It ends at a slash, and the rest of that line is a comment."""
    records, problems = [], []
    words: list[str] = []
    first_line = 0
    for number, line in enumerate(text.splitlines(), 1):
        if line.lstrip().startswith("@!"):
            continue
        for word in _WORD.findall(line):
            if word != "/":
                first_line = first_line if words else number
                words.append(word.strip("'\" "))
                continue
            if words:
                try:
                    records.append(_record(words))
                except ValueError:
                    shown = " ".join(words)[:60]
                    problems.append(
                        f"{name}, line {first_line}: {shown!r} is not bus, model, id and numbers."
                    )
            words = []
            break
    if words:
        problems.append(
            f"{name}, line {first_line}: the record does not end with a slash. Is this a DYR file?"
        )
    if problems or not records:
        raise InputError("\n".join(problems[:10]) or f"{name} holds no dynamic data.")
    return tuple(records)


def _record(words: list[str]) -> DynamicRecord:
    bus, model, unit_id, *rest = words
    values = tuple(float(word.upper().replace("D", "E")) for word in rest)
    if not all(map(math.isfinite, values)):
        raise ValueError
    return DynamicRecord(int(bus), model.upper(), unit_id.upper(), values)
