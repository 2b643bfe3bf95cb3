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
_COMMENT = re.compile(r"\s*(@!|#|!|COM\b)", re.IGNORECASE)
_LEFT_BLANK = re.compile(r",\s*(?=,)")
_NUMBER = re.compile(r"[+-]?(\d{1,40}(\.\d{0,40})?|\.\d{1,40})([ED][+-]?\d{1,4})?", re.ASCII)
_BUS = re.compile(r"\d{1,9}", re.ASCII)
_NAME = re.compile(r"[A-Z][A-Z0-9_]{1,15}")
# A word processor's quotes and minus sign, and the end-of-file mark of DOS.
_PLAIN = str.maketrans("\u2018\u2019\u201c\u201d\u2212\x1a", "''\"\"- ")
_MOST_PROBLEMS = 10
_USER_COUNTS = 6
# Before PSS/E 34 these were user-written models, with the same values.
_STANDARD_NAMES = {"REGCAU1": "REGCA1", "REECAU1": "REECA1", "REECBU1": "REECB1", "REPCAU1": "REPCA1"}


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
    for number, line in enumerate(text.translate(_PLAIN).splitlines(), 1):
        if _COMMENT.match(line):
            continue
        for word in _WORD.findall(_LEFT_BLANK.sub(",''", line)):
            if word != "/":
                first_line = first_line if words else number
                words.append(word)
                continue
            try:
                records += [_record(words)] if words[1:] else []  # a lone 0 or Q ends some files
            except ValueError:
                shown = " ".join(words[:30])[:60]
                problems.append(f"{name}, line {first_line}: {shown!r} is not bus, model, id and numbers.")
            words = []
            break
        if len(problems) >= _MOST_PROBLEMS:
            break
    if words and [word.upper() for word in words] not in (["0"], ["Q"], ["END"]):
        problems.append(
            f"{name}, line {first_line}: the record does not end with a slash. Is this a DYR file?"
        )
    if problems or not records:
        raise InputError("\n".join(problems) or f"{name} holds no dynamic data.")
    return tuple(records)


def _text(word: str) -> str:
    return word.strip("'\"").strip().upper()


def _record(words: list[str]) -> DynamicRecord:
    bus, model, unit_id, rest = _text(words[0]), _text(words[1]), _text("".join(words[2:3])), words[3:]
    if model.startswith("USR"):  # the model's name follows, then its kind and its counts of values
        if not words[2:] or words[2][0] not in "'\"" or (rest and not _NUMBER.fullmatch(_text(rest[0]))):
            model, rest = _text("".join(rest[:1])), rest[1:]
        else:  # some kinds have no id
            model, unit_id = unit_id, ""
        rest = rest[_USER_COUNTS:]
    if not _NAME.fullmatch(model):
        raise ValueError
    if not _BUS.fullmatch(bus):  # an event's or a DC line's record, which starts with a name
        if _NUMBER.fullmatch(bus) or words[1][0] not in "'\"":
            raise ValueError
        return DynamicRecord(0, model, unit_id, ())
    values = tuple(map(_value, rest))
    return DynamicRecord(int(bus), _STANDARD_NAMES.get(model, model), unit_id or "1", values)


def _value(word: str) -> float | str:
    """Text is an id: quoted, or of at most two characters."""
    text = _text(word)
    if word[0] in "'\"":
        return text
    if not _NUMBER.fullmatch(text):
        if len(text) > 2 or not text.isalnum():
            raise ValueError
        return text
    value = float(text.replace("D", "E"))
    if not math.isfinite(value):
        raise ValueError
    return value
