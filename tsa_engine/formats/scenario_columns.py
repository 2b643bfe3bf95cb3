"""The columns that a grid's scenario table can have, and what to make of any other header."""

from __future__ import annotations

import difflib
import re
import unicodedata
from dataclasses import dataclass
from functools import lru_cache

from tsa_engine.formats.tables import column_key
from tsa_engine.grid.network import Grid

LOAD_SCALE = "load_scale"
NOTE_PREFIX = "note_"

_LARGEST_MW = 1e6

_ELEMENT_WORDS = {
    "load": {"load", "loads", "demand", "pd", "qd", "pl", "ql", "pload", "qload", "负荷"},
    "gen": {
        "gen",
        "generator",
        "generation",
        "unit",
        "machine",
        "g",
        "pg",
        "qg",
        "vg",
        "pgen",
        "机组",
        "发电机",
    },
    "wind": {"wind", "windfarm", "wf", "solar", "pv", "风电"},
    "line": {"line", "branch", "circuit", "l", "trafo", "transformer", "xfmr", "breaker", "线路"},
    "bus": {"bus", "shunt", "p", "q", "v", "vm"},
}
_STATUS_WORDS = {
    "status",
    "state",
    "service",
    "inservice",
    "online",
    "on",
    "off",
    "out",
    "open",
    "closed",
    "状态",
}
_MEASURE_WORDS = {"level", "factor", "multiplier", "percent", "pct", "total", "system", "output", "power"}
# These make a header a quantity or a status whatever else it says.
_TELLING_WORDS = {
    "mw",
    "gw",
    "kw",
    "mvar",
    "mva",
    "pu",
    "kv",
    "scale",
    "scaling",
    "outage",
    "outages",
    "inservice",
}


@dataclass(frozen=True)
class Quantity:
    """One column: which element of which `OperatingPoints` field it sets, and the values it may take."""

    name: str
    description: str
    field: str
    element: int
    low: float = 0.0
    high: float = 1.0

    @property
    def is_switch(self) -> bool:
        return self.field.endswith("_on")


@lru_cache(maxsize=8)
def quantities(grid: Grid) -> dict[str, Quantity]:
    """Every valid column by the `column_key` of each of its spellings, in the order of a complete table."""
    found: dict[str, Quantity] = {}

    def add(quantity: Quantity, *aliases: str) -> None:
        found[column_key(quantity.name)] = quantity
        for alias in aliases:
            found.setdefault(column_key(alias), quantity)

    add(Quantity(LOAD_SCALE, "Load scale", LOAD_SCALE, 0, 0.0, 10.0))
    numbers, units, branches = grid.buses.number, grid.units, grid.branches
    for load, bus in enumerate(numbers[grid.loads.bus]):
        for ending, what in (("p_mw", "MW"), ("q_mvar", "Mvar")):
            description = f"Load at bus {bus}, {what}"
            add(
                Quantity(
                    f"load_{bus}_{ending}", description, f"load_{ending}", load, -_LARGEST_MW, _LARGEST_MW
                )
            )
    for unit, (label, name) in enumerate(zip(grid.unit_labels, grid.unit_names, strict=True)):
        kind = "wind" if units.is_wind[unit] else "gen"
        kinds = dict.fromkeys([kind, "gen"] if grid.is_imported else [kind])  # its converter may be solar
        in_full = f"{numbers[units.named_bus[unit]]}_{units.id[unit]}"
        spellings = [f"{word}_{place}" for word in kinds for place in (label, in_full)]
        low_mw = min(0.0, units.p_min_mw[unit], units.p_mw[unit])
        high_mw = max(units.p_max_mw[unit], units.p_mw[unit]) if units.is_wind[unit] else _LARGEST_MW
        for quantity, ending in (
            (
                Quantity(f"{kind}_{label}_p_mw", f"{name} output, MW", "unit_p_mw", unit, low_mw, high_mw),
                "p_mw",
            ),
            (Quantity(f"gen_{label}_vm_pu", f"{name} voltage, pu", "unit_vm_pu", unit, 0.5, 1.5), "vm_pu"),
            (Quantity(f"gen_{label}_in_service", f"{name} in service", "unit_on", unit), "in_service"),
        ):
            add(quantity, *(f"{spelling}_{ending}" for spelling in spellings))
    for branch, label in enumerate(grid.branch_labels):
        low, high = sorted(numbers[[branches.from_bus[branch], branches.to_bus[branch]]])
        circuit = f"_{branches.circuit[branch]}"
        needed = circuit if "/" in label else ""
        description = f"{'Line' if branches.is_line[branch] else 'Transformer'} {label} in service"
        add(
            Quantity(f"line_{low}_{high}{needed}_in_service", description, "branch_on", branch),
            *(
                f"line_{a}_{b}{c}_in_service"
                for a, b in ((low, high), (high, low))
                for c in (needed, circuit)
            ),
        )
    return found


def describe_column(grid: Grid, name: str) -> str:
    """A column as a dispatcher says it, such as "Unit 38 output, MW". Any other name comes back unchanged."""
    quantity = quantities(grid).get(column_key(name))
    return quantity.description if quantity else name


def looks_like_quantity(header: str) -> bool:
    """Whether the user probably meant the column to change the operating point."""
    words = _words(header)
    if not words or words[0] in ("note", "notes", "comment", "column"):
        return False
    names = {word for word in words if not word.isdigit()}
    numbers = [word for word in words if word.isdigit()]
    elements = names & set().union(*_ELEMENT_WORDS.values())
    key = column_key(header)
    return bool(
        names & _TELLING_WORDS
        or key.endswith(("inservice", "outofservice", "pmw", "qmvar", "vmpu"))
        or (numbers and (elements or names & _STATUS_WORDS))
        or (len(numbers) == 2 and not names and re.fullmatch(r"\d+ ?[-_–] ?\d+", header))
        or (any(len(word) > 1 for word in elements) and names - elements <= _STATUS_WORDS | _MEASURE_WORDS)
        or difflib.get_close_matches(key, [column_key(LOAD_SCALE)], cutoff=0.8)
    )


def nearest_column(grid: Grid, header: str) -> str:
    """The valid name that the header most likely stands for."""
    words = _words(header)
    numbers = [word.lstrip("0") for word in words if word.isdigit()]
    kinds = [
        kind.replace("wind", "gen")
        for kind, synonyms in _ELEMENT_WORDS.items()
        if synonyms.intersection(words)
    ]
    wants_switch = bool(_STATUS_WORDS.intersection(words)) or "outage" in words
    digits, key = sorted("".join(numbers)), column_key(header)

    def likeness(quantity: Quantity) -> tuple[float, ...]:
        own = re.findall(r"\d+", quantity.name)
        same_kind = quantity.name.partition("_")[0].replace("wind", "gen") in kinds
        return (
            2 * (sorted(own) == sorted(numbers)) + (sorted("".join(own)) == digits) + 2 * same_kind,
            quantity.is_switch == wants_switch,
        )

    scores = {quantity.name: likeness(quantity) for quantity in quantities(grid).values()}
    best = max(scores.values())
    return max(
        (name for name, score in scores.items() if score == best),
        key=lambda name: difflib.SequenceMatcher(None, key, column_key(name)).ratio(),
    )


def _words(header: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", unicodedata.normalize("NFKC", header))
    return re.findall(r"\d+|[a-z]+|[^\W\d_a-z]+", spaced.casefold())
