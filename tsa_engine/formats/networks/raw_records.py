"""The text of a PSS/E RAW file as records with named fields, for each version."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache

from tsa_engine.errors import InputError

VERSIONS = range(30, 36)
LONGEST_LINE = 5000
MOST_LINES = 1_000_000
_LARGEST = 1e15

# A quote only closes a name where a delimiter follows it, so that O'BRIEN stays whole.
_WORD = re.compile(r"""'.{0,80}?'(?=[\s,/]|$)|".{0,80}?"(?=[\s,/]|$)|[,/]|[^\s,/]+""")
_OWNERS = "O1 F1 O2 F2 O3 F3 O4 F4"
_RATES = "RATE" + " -" * 11
_MACHINE = "MBASE ZR ZX RT XT GTAP STAT RMPCT PT PB"
# Each kind of line: its fields as far as they are used, by the first version that has them in this order.
_LAYOUTS: dict[str, dict[int, str]] = {
    "header": {30: "IC SBASE REV XFRRAT NXFRAT BASFRQ"},
    "bus": {
        30: "I NAME BASKV IDE GL BL AREA ZONE VM VA",
        31: "I NAME BASKV IDE AREA ZONE OWNER VM VA NVHI NVLO",
    },
    "load": {
        30: "I ID STAT AREA ZONE PL QL IP IQ YP YQ",
        34: "I ID STAT AREA ZONE PL QL IP IQ YP YQ OWNER SCALE INTRPT DGENP DGENQ DGENF",
    },
    "fixed shunt": {31: "I ID STAT GL BL"},
    "generator": {
        30: f"I ID PG QG QT QB VS IREG {_MACHINE} {_OWNERS} WMOD WPF",
        35: f"I ID PG QG QT QB VS IREG NREG {_MACHINE} BASLOD {_OWNERS} WMOD WPF",
    },
    "branch": {
        30: "I J CKT R X B RATE - - GI BI GJ BJ STAT",
        34: f"I J CKT R X B NAME {_RATES} GI BI GJ BJ STAT",
    },
    "switching device": {34: f"I J CKT X {_RATES} STAT"},
    "transformer": {30: f"I J K CKT CW CZ CM MAG1 MAG2 NMETR NAME STAT {_OWNERS} VECGRP ZCOD"},
    "transformer impedance": {30: "R1 X1 SBASE1 R2 X2 SBASE2 R3 X3 SBASE3"},
    "winding": {
        30: "WINDV NOMV ANG RATE - - COD CONT RMA RMI VMA VMI NTP TAB",
        34: f"WINDV NOMV ANG {_RATES} COD CONT RMA RMI VMA VMI NTP TAB",
        35: f"WINDV NOMV ANG {_RATES} COD CONT NOD RMA RMI VMA VMI NTP TAB",
    },
    "two-terminal DC": {30: "NAME MDC RDC SETVL VSCHD"},
    "VSC DC": {30: "NAME MDC"},
    "converter": {30: "I TYPE MODE DCSET"},
    "multi-terminal DC": {30: "NAME NCONV NDCBS NDCLN MDC VCONV"},
    "multi-terminal converter": {30: "I N ANGMX ANGMN RC XC EBAS TR TAP TPMX TPMN TSTP SETVL"},
    "FACTS": {30: "NAME I J MODE PDES QDES"},
    "switched shunt": {
        30: "I MODSW VSWHI VSWLO SWREM RMPCT RMIDNT BINIT",
        32: "I MODSW ADJM STAT VSWHI VSWLO SWREM RMPCT RMIDNT BINIT",
        35: "I ID MODSW ADJM STAT VSWHI VSWLO SWREM NREG RMPCT RMIDNT BINIT",
    },
    "GNE": {32: "NAME MODEL NTERM"},
    "GNE status": {32: "STAT"},
    "induction machine": {33: "I ID STAT SCODE DCODE AREA ZONE OWNER TCODE BCODE MBASE RATEKV PCODE PSET"},
    "substation node": {34: "NI NAME I STAT"},
    "substation switch": {34: "NI NJ CKT NAME TYPE STAT"},
    "substation terminal": {34: "I NI"},
}


def section_names(version: int) -> list[str]:
    """The sections after the titles, in the file's order."""
    since = {"fixed shunt": 31, "switching device": 34, "GNE": 32, "induction machine": 33, "substation": 34}
    names = [
        *("bus", "load", "fixed shunt", "generator", "branch", "switching device", "transformer", "area"),
        *("two-terminal DC", "VSC DC", "impedance correction", "multi-terminal DC", "multi-section line"),
        *("zone", "inter-area transfer", "owner", "FACTS", "GNE", "induction machine", "substation"),
    ]
    names.insert(names.index("impedance correction" if version == 30 else "GNE"), "switched shunt")
    return [name for name in names if version >= since.get(name, 30)]


@cache
def _positions(kind: str, version: int) -> dict[str, int]:
    layouts = _LAYOUTS.get(kind, {version: ""})
    return {name: at for at, name in enumerate(layouts[max(v for v in layouts if v <= version)].split())}


def split_fields(line: str) -> list[str]:
    """Commas or blanks part the fields, two commas leave one out, and a slash starts a comment."""
    fields, awaited = [], True
    for word in _WORD.findall(line):
        if word == "/":
            break
        if word != ",":
            fields.append(word[1:-1].strip() if word[0] == word[-1] and word[0] in "'\"" else word)
        elif awaited:
            fields.append("")
        awaited = word == ","
    return fields


class Record:
    """One line. A field goes by its name in the PSS/E manual, or by its position."""

    __slots__ = ("_positions", "fields", "kind", "where")

    def __init__(self, where: str, kind: str, version: int, fields: list[str]) -> None:
        self.where, self.kind, self.fields, self._positions = where, kind, fields, _positions(kind, version)

    def text(self, name: str | int, default: str = "") -> str:
        at = name if isinstance(name, int) else self._positions.get(name, LONGEST_LINE)
        return (self.fields[at] if at < len(self.fields) else "") or default

    def number(self, name: str | int, default: float | None = 0.0) -> float:
        """`default` stands for a field that is left out; None means that it must be given."""
        text = self.text(name)
        if not text and default is not None:
            return default
        try:
            value = float(text.replace("D", "E").replace("d", "e"))
        except ValueError:
            raise self.bad(name, "a number") from None
        if not abs(value) < _LARGEST:
            raise self.bad(name, "a number of ordinary size")
        return value

    def whole(self, name: str | int, default: int | None = 0, among: range | None = None) -> int:
        value = self.number(name, default)
        if value % 1 or (among and int(value) not in among):
            raise self.bad(name, f"one of {among[0]} to {among[-1]}" if among else "a whole number")
        return int(value)

    def numbers_after(self, name: str) -> list[float]:
        return [self.number(at) for at in range(self._positions[name] + 1, len(self.fields))]

    def pair(self, real: str, imaginary: str) -> complex:
        return complex(self.number(real), self.number(imaginary))

    def bus(self, name: str | int = "I") -> int:
        """A minus sign only marks the metered end."""
        return abs(self.whole(name, None))

    @property
    def in_service(self) -> bool:
        return self.whole("STAT", 1, range(2)) == 1

    def bad(self, name: str | int, wanted: str) -> InputError:
        field = name if isinstance(name, str) else f"field {name + 1}"
        found = repr(self.text(name)[:30]) if self.text(name) else "missing"
        return InputError(
            f"{self.where}: in this {self.kind} record {field} is {found}, but it must be {wanted}. "
            "If the line is sound, check the version on the first line and the 0 that ends each section."
        )


class RawText:
    """The file's lines, read from the top. Making one reads the header and the titles."""

    def __init__(self, text: str, name: str) -> None:
        self.name, self.version, self.has_quit = name, VERSIONS[0], False
        if max(text.count("\n"), text.count("\r")) > MOST_LINES:
            raise InputError(f"{name} has over {MOST_LINES:,} lines, which is the limit.")
        self._lines = [
            (number, line)
            for number, line in enumerate(re.split(r"\r\n?|\n", text.rstrip()), 1)
            if not line.lstrip().startswith("@!")
        ]
        self._at = 0
        self.header = self.take("header")
        self.version = self._read_version(self._lines[self._at - 1][1])
        self.titles: list[str] = []
        while len(self.titles) < 2 and not (self._settings_follow() or self._bus_follows()):
            self.titles.append(self._coming())
            self._at += 1
        # Some writers end system-wide data even in a version that has none.
        if self._settings_follow() or (self.version >= 34 and not self._bus_follows()):
            list(self.section("system-wide"))  # solver settings and the names of ratings

    def _read_version(self, first_line: str) -> int:
        supported = f"Versions {VERSIONS[0]} to {VERSIONS[-1]} can be read; save the case as one of them."
        # Version 30 has no field for it, but PSS/E names itself in the comment.
        named = re.search(r"(?:PSS\S{0,4}E[- ]?|rawd)(\d\d)\b", first_line[:200], re.IGNORECASE)
        version = self.header.whole("REV", int(named[1]) if named else 0)
        if not version:
            raise InputError(
                f"{self.name} gives no RAW version on its first line, as is usual before version 30. "
                f"{supported} If it is one of them, write its number as the third field of that line."
            )
        if version not in VERSIONS:
            raise InputError(f"{self.name} is a RAW file of version {version}. {supported}")
        return version

    def _bus_follows(self) -> bool:
        return bool(re.match(r"""\d+[\s,]+(['"]).{0,40}\1[\s,]+[\d.]+[\s,]+[1-4]\b""", self._coming()))

    def _settings_follow(self) -> bool:
        return bool(re.match(r"GENERAL, *THRSHZ|0 */ *END OF SYSTEM", self._coming()))

    def _coming(self) -> str:
        return self._lines[self._at][1].strip()[:200] if self._at < len(self._lines) else ""

    def _next(self, kind: str) -> Record | None:
        while self._at < len(self._lines):
            number, line = self._lines[self._at]
            self._at += 1
            where = f"{self.name}, line {number}"
            if len(line) > LONGEST_LINE:
                raise InputError(f"{where} is over {LONGEST_LINE:,} characters long. Is this a RAW file?")
            if fields := split_fields(line):
                return Record(where, kind, self.version, fields)
        return None

    def take(self, kind: str) -> Record:
        """The next line, which must be there."""
        record = self._next(kind)
        if record is None:
            raise InputError(f"{self.name} ends in the middle of its {kind} data. Was it cut short?")
        return record

    def section(self, kind: str, may_be_absent: bool = False) -> Iterator[Record]:
        """The first line of each record, up to the 0 that ends the section or the Q that ends the data."""
        if self.has_quit:
            return
        record = self._next(kind) if may_be_absent else self.take(kind)
        while record and record.fields[0] != "0":
            if record.fields in (["Q"], ["q"]):
                self.has_quit = True
                return
            yield record
            record = self.take(kind)
