"""Scenario tables: one row an operating point."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tsa_engine.errors import InputError
from tsa_engine.formats.scenario_columns import (
    LOAD_SCALE,
    NOTE_PREFIX,
    Quantity,
    describe_column,
    looks_like_quantity,
    nearest_column,
    quantities,
)
from tsa_engine.formats.tables import Table, column_key, read_table, table_from_frame
from tsa_engine.formats.tables.table import Problems
from tsa_engine.grid.network import Grid, Loads
from tsa_engine.grid.points import OperatingPoints, balance

__all__ = [
    "RESULT_COLUMNS",
    "ColumnReport",
    "Scenarios",
    "describe_column",
    "read_scenarios",
    "scenario_frame",
    "scenario_template",
    "scenarios_from_frame",
    "scenarios_from_table",
]

# What an assessment adds to a table. In an input they are stale.
RESULT_COLUMNS = (
    "verdict",
    "reason",
    "decided_by",
    "worst_contingency",
    "cct_s",
    "margin_s",
    "slack_mw",
    "violations",
    "message",
    "deciding_contingency",
)
_RESULT_KEYS = {column_key(name) for name in (*RESULT_COLUMNS, "moved_mw", "advice")}  # and what advice adds
# What a data set of sections holds beside its scenario table.
_SOLVED = re.compile(r"(qe|vm|va|flow|case)_\w+|(demand|losses)_mw")
_TOTALS = ("total", "totals", "grand total", "sum", "summe", "合计", "总计")
_REFUSALS_SHOWN = 20


@dataclass(frozen=True)
class ColumnReport:
    used: tuple[str, ...]  # columns that set the operating point, by their standard names
    defaulted: tuple[str, ...]  # valid columns that the table does not have
    ignored: tuple[str, ...]  # other headers of the table, which have no bearing on a verdict


@dataclass(frozen=True, eq=False)
class Scenarios:
    """The rows of a scenario table, good and bad, in the file's order. Indexed like an array."""

    points: OperatingPoints  # balanced; the base case stands in for a row that has a problem
    labels: pd.DataFrame  # `scenario`, `time` if given, then the columns that pass through
    problems: np.ndarray  # text; "" for a good row
    columns: ColumnReport
    given: pd.DataFrame  # the used columns as the table gave them; NaN in a cell that cannot be read

    def __len__(self) -> int:
        return len(self.problems)

    def __getitem__(self, rows: Any) -> Scenarios:
        rows = [rows] if isinstance(rows, int | np.integer) else rows
        labels, given = (frame.iloc[rows].reset_index(drop=True) for frame in (self.labels, self.given))
        return Scenarios(self.points[rows], labels, self.problems[rows], self.columns, given)

    def point(self, name: str | None = None) -> OperatingPoints:
        """The operating point of the scenario called `name`, or of the first row."""
        names = self.labels["scenario"]
        rows = [0] if name is None else np.flatnonzero(names == name).tolist()
        if not rows:
            raise InputError(f"No scenario is called {name}. The first are {', '.join(names[:5])}.")
        if len(rows) > 1:
            raise InputError(f"{len(rows)} scenarios are called {name}. Give each a name of its own.")
        if self.problems[rows[0]]:
            raise InputError(self.problems[rows[0]])
        return self.points[rows]


def read_scenarios(
    grid: Grid, source: bytes | Path | str, name: str | None = None, start: OperatingPoints | None = None
) -> Scenarios:
    """Read a scenario table. A bad header raises `InputError`; a bad row only gets its problem noted.

    What the table leaves out is as in the point `start`, by default the base case.
    """
    known = quantities(grid)
    return scenarios_from_table(
        grid, read_table(source, name, lambda header: column_key(header) in known), start
    )


def scenarios_from_frame(grid: Grid, frame: pd.DataFrame) -> Scenarios:
    return scenarios_from_table(grid, table_from_frame(frame))


def scenario_frame(grid: Grid, points: OperatingPoints) -> pd.DataFrame:
    """Every quantity of every point, as a table that reads back to the same points."""
    columns = {}
    for quantity in quantities(grid).values():
        if quantity.name != LOAD_SCALE:
            values = getattr(points, quantity.field)[:, quantity.element]
            columns[quantity.name] = values.astype(int) if quantity.is_switch else values
    return pd.DataFrame(columns)


def scenario_template(grid: Grid) -> pd.DataFrame:
    """The base case as a table to fill in. Reactive loads and the slack have no column, so they follow."""
    base = scenario_frame(grid, OperatingPoints.base(grid)).round(4)
    following = [name for name in base if name.endswith("_q_mvar")]
    following.append(f"gen_{grid.unit_labels[grid.slack]}_p_mw")
    return pd.concat([pd.DataFrame({"scenario": ["Base case"]}), base.drop(columns=following)], axis=1)


def scenarios_from_table(grid: Grid, table: Table, start: OperatingPoints | None = None) -> Scenarios:
    base_loads, grid = grid.loads, grid if start is None else _based_on(grid, start)
    used, label_headers, others = _sort_headers(grid, table)
    problems = table.problems()
    given = _read_quantities(table, used, problems)
    _check_idle_units(grid, used, given, problems)
    _refuse_second_header(grid, table, list(used), problems.counts > 0)
    labels = _read_labels(table, label_headers, others, problems)
    if str(labels["scenario"].iloc[-1]).casefold() in _TOTALS and _ends_with_sums(given):
        problems.add_row(len(table) - 1, "holds the totals of the rows above it, not an operating point.")
    good = problems.counts == 0
    points = OperatingPoints.base(grid, len(table))
    points[good] = _build_points(
        grid, base_loads, {quantity: given[quantity.name].to_numpy()[good] for quantity in used.values()}
    )
    valid_names = dict.fromkeys(quantity.name for quantity in quantities(grid).values())
    report = ColumnReport(
        tuple(given), tuple(name for name in valid_names if name not in given), tuple(others)
    )
    return Scenarios(points, labels, problems.messages(), report, given)


def _sort_headers(grid: Grid, table: Table) -> tuple[dict[str, Quantity], dict[str, str], list[str]]:
    """The quantities by header, the headers of `scenario` and `time`, and the other headers."""
    known = quantities(grid)
    used, others, suspects, refusals = {}, [], [], []
    header_of: dict[str, str] = {}
    # Once every quantity has its column, a solved voltage or flow cannot have been meant as a setting.
    given = {known[key].name for key in map(column_key, table.headers) if key in known}
    complete = given >= {quantity.name for quantity in known.values()} - {LOAD_SCALE}
    for header in table.headers:
        key = column_key(header)
        if key in known or key in ("scenario", "time"):
            name = known[key].name if key in known else key
            if (first := header_of.setdefault(name, header)) != header:
                refusals.append(f"Columns {first} and {header} both give {name}. Remove one.")
            if key in known:
                used[header] = known[key]
        elif complete and _SOLVED.fullmatch(header):
            others.append(header)
        elif key not in _RESULT_KEYS and looks_like_quantity(header):
            suspects.append(header)
        else:
            others.append(header)
    refusals += [
        f'Column {table.letters[header]}, "{header}", matches nothing in {grid.name}. '
        f"The nearest valid name is {nearest_column(grid, header)}."
        for header in suspects[:_REFUSALS_SHOWN]
    ]
    if len(suspects) > _REFUSALS_SHOWN:
        refusals.append(
            f"{len(suspects) - _REFUSALS_SHOWN} more match nothing. Is the table for another grid?"
        )
    if suspects:
        refusals.append(f"If a column is only a remark, start its name with {NOTE_PREFIX}.")
    if refusals:
        raise InputError("\n".join([f"{table.name} cannot be used.", *refusals]))
    if not used:
        raise InputError(
            f"{table.name} has no column that sets an operating point of {grid.name}, "
            f"such as {LOAD_SCALE} or gen_{grid.unit_labels[0]}_p_mw. "
            f"Its columns begin: {', '.join(h[:40] for h in table.headers[:5])}."
        )
    return used, {name: header_of[name] for name in ("scenario", "time") if name in header_of}, others


def _read_quantities(table: Table, used: dict[str, Quantity], problems: Problems) -> pd.DataFrame:
    numbers = table.numbers(
        list(used),
        problems,
        ratios={header for header, quantity in used.items() if quantity.name == LOAD_SCALE},
        switches={header for header, quantity in used.items() if quantity.is_switch},
    )
    for header, quantity in used.items():
        values = numbers[header].to_numpy()
        if quantity.is_switch:
            problems.add(header, ~np.isnan(values) & (values != 0) & (values != 1), "Enter 0 or 1.")
        else:
            outside = (values < quantity.low) | (values > quantity.high)
            problems.add(
                header, outside, f"It must lie between {quantity.low:.10g} and {quantity.high:.10g}."
            )
    return numbers.set_axis([quantity.name for quantity in used.values()], axis=1)


def _check_idle_units(grid: Grid, used: dict[str, Quantity], given: pd.DataFrame, problems: Problems) -> None:
    """An output for a unit that stays out of service would be dropped unseen."""
    switched = {quantity.element for quantity in used.values() if quantity.field == "unit_on"}
    for header, quantity in used.items():
        unit = quantity.element
        if quantity.field == "unit_p_mw" and not grid.units.in_service[unit] and unit not in switched:
            problems.add(
                header,
                abs(given[quantity.name].to_numpy()) > 0,
                f"That unit is out of service in the base case. Add gen_{grid.unit_labels[unit]}_in_service.",
            )


def _refuse_second_header(grid: Grid, table: Table, used: list[str], bad: np.ndarray) -> None:
    """Under a header with other columns, the rows would be read as the wrong quantities."""
    if not bad.any():
        return
    known = quantities(grid)
    cells = pd.DataFrame({header: table.text(header)[bad] for header in table.headers}, index=table.rows[bad])
    names = [
        text
        for text in pd.unique(cells[used].to_numpy().ravel())
        if text[:1].isalpha() and column_key(text) in known
    ]
    for row, texts in cells[cells[used].isin(names).any(axis=1)].iterrows():
        if any(column_key(text) != column_key(header) for header, text in zip(cells, texts, strict=True)):
            raise InputError(
                f"{table.name}, row {row}: a second table starts, with other columns. "
                "Give it a file of its own."
            )


def _read_labels(
    table: Table, headers: dict[str, str], others: list[str], problems: Problems
) -> pd.DataFrame:
    names = np.arange(1, len(table) + 1).astype(str).astype(object)
    labels: dict[str, Any] = {"scenario": names}

    def carry(name: str, header: str) -> None:
        while name in labels or (name != header and name in others):
            name = NOTE_PREFIX + name
        labels[name] = table.values(header)

    if "time" in headers:
        times = table.times(headers["time"], problems)
        if times is None:  # hours or steps, not dates
            carry(f"{NOTE_PREFIX}time", headers["time"])
        else:
            labels["time"] = times
            stamps = (
                pd.Series(np.datetime_as_string(times, "s")).str.replace("T", " ").str.removesuffix(":00")
            )
            names = np.where(np.isnat(times), names, stamps)
    written = table.text(headers["scenario"]) if "scenario" in headers else np.full(len(table), "")
    labels["scenario"] = np.where(written == "", names, written)
    is_export = any(column_key(header) == "verdict" for header in others)
    for header in others:
        if column_key(header) not in _RESULT_KEYS:
            carry(header, header)
        elif not is_export:  # the user's own `reason` or `message`
            carry(NOTE_PREFIX + header, header)
    return pd.DataFrame(labels)


def _ends_with_sums(given: pd.DataFrame) -> bool:
    return len(given) > 2 and bool(np.isclose(given.iloc[:-1].sum(), given.iloc[-1], rtol=1e-3).any())


def _based_on(grid: Grid, point: OperatingPoints) -> Grid:
    """The grid with that point as its base case."""
    p_mw = np.where(point.unit_on[0], point.unit_p_mw[0], grid.units.p_mw)
    return replace(
        grid,
        loads=replace(grid.loads, p_mw=point.load_p_mw[0], q_mvar=point.load_q_mvar[0]),
        units=replace(grid.units, p_mw=p_mw, vm_pu=point.unit_vm_pu[0], in_service=point.unit_on[0]),
        branches=replace(grid.branches, in_service=point.branch_on[0]),
    )


def _build_points(grid: Grid, scaled: Loads, columns: dict[Quantity, np.ndarray]) -> OperatingPoints:
    """`scaled` are the loads at a `load_scale` of 1."""
    points = OperatingPoints.base(grid, len(next(iter(columns.values()))))
    points.unit_p_mw[:] = grid.units.p_mw  # a unit that is switched on starts from its stored output
    free = np.ones(len(grid.units.bus), bool)
    # The scale yields to a load's own P, and the Q that follows from either yields to its own Q.
    for quantity in sorted(columns, key=lambda q: (q.field != LOAD_SCALE, q.field != "load_p_mw")):
        values, element = columns[quantity], quantity.element
        if quantity.field == LOAD_SCALE:
            points.load_p_mw[:] = scaled.p_mw * values[:, None]
            points.load_q_mvar[:] = scaled.q_mvar * values[:, None]
            continue
        getattr(points, quantity.field)[:, element] = values
        if quantity.field == "load_p_mw":
            p_mw, q_mvar = grid.loads.p_mw[element], grid.loads.q_mvar[element]
            points.load_q_mvar[:, element] = values / p_mw * q_mvar if p_mw else q_mvar
        elif quantity.field == "unit_p_mw":
            free[element] = False
    _share_set_points(grid, points, [q.element for q in columns if q.field == "unit_vm_pu"])
    balance(grid, points, free)
    return points


def _share_set_points(grid: Grid, points: OperatingPoints, given: list[int]) -> None:
    """A unit with no voltage column follows one that has, if both regulate the same bus."""
    leader = np.full(len(grid.buses.number), -1)
    leader[grid.units.regulated_bus[given]] = given
    followers = np.setdiff1d((leader[grid.units.regulated_bus] >= 0).nonzero()[0], given).astype(int)
    points.unit_vm_pu[:, followers] = points.unit_vm_pu[:, leader[grid.units.regulated_bus[followers]]]
