"""Sorting, filtering and paging a batch's results on the server, as AG Grid asks for them."""

from __future__ import annotations

import json
import operator
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from components.verdicts import REASON_WORDS, VERDICT_WORDS
from tsa_engine.assessment.estimates import is_estimate
from tsa_engine.assessment.verdicts import PENDING
from tsa_engine.formats.scenarios import RESULT_COLUMNS
from tsa_engine.workspace.verdicts import severity
from tsa_engine.workspace.workspace import point_id

WORDS = VERDICT_WORDS | {PENDING: "Pending"}
COMPARISONS = {"lessThan": operator.lt, "greaterThan": operator.gt, "equals": operator.eq}
_PLAIN = (
    "scenario",
    "time",
    "verdict",
    "decided_by",
    "worst_contingency",
    "slack_mw",
    "violations",
    "message",
)


def own_columns(labels: pd.DataFrame) -> dict[str, str]:
    """The user's own columns, by a field name that is safe in the grid."""
    names = [name for name in labels if name not in ("scenario", "time", *RESULT_COLUMNS)]
    return {f"own_{position}": name for position, name in enumerate(names)}


def needs_time_column(labels: pd.DataFrame) -> bool:
    """Not if the scenarios are named by their times, as in a file that gives no names."""
    return "time" in labels and not _shown(labels, "time").equals(labels["scenario"])


def rows_for(results: pd.DataFrame, batch_id: int, request: dict[str, Any]) -> dict[str, Any]:
    """One block of rows, and how many pass the filters. Ties keep the file's order, and blanks come last."""
    for field, condition in request["filterModel"].items():
        results = results[_passes(_shown(results, field), condition)]
    order = results.index
    if sorts := request["sortModel"]:
        keys = pd.DataFrame({sort["colId"]: _sort_key(results, sort["colId"]) for sort in sorts})
        ascending = [sort["sort"] == "asc" for sort in sorts]
        order = keys.sort_values(list(keys), ascending=ascending, kind="stable").index
    block = results.loc[order[request["startRow"] : request["endRow"]]]
    fields = [field for field in _PLAIN if field in block]
    fields += ["row", "reason", "margin_ms", "cct_ms", *own_columns(block)]
    rows = pd.DataFrame({field: _shown(block, field) for field in fields})
    rows = rows.assign(id=[point_id(batch_id, row) for row in block.index], kind=block["verdict"])
    rows["estimate"] = is_estimate(block)
    return {"rows": json.loads(rows.to_json(orient="records")), "count": len(results)}


def _shown(results: pd.DataFrame, field: str) -> pd.Series:
    """A column as the table shows it, which is what filters act on."""
    match field:
        case "row":
            return results.index.to_series() + 1
        case "verdict":
            return results["verdict"].map(WORDS)
        case "decided_by":
            return results["decided_by"].map(
                {"model": "Model estimate", "simulation": "Simulation", "": None}
            )
        case "reason":
            return results["reason"].map(REASON_WORDS | {"": None})
        case "margin_ms" | "cct_ms":
            return (1000 * results[field.replace("_ms", "_s")]).round()
        case "slack_mw":
            return results[field].round()
    column = results[own_columns(results).get(field, field)]
    if column.dtype.kind == "M":
        stamps = np.datetime_as_string(column.to_numpy("datetime64[s]")).tolist()
        texts = [stamp.replace("T", " ").removesuffix(":00") for stamp in stamps]
        return pd.Series(texts, column.index, object).where(column.notna(), None)
    return column


def _sort_key(results: pd.DataFrame, field: str) -> pd.Series:
    if field == "verdict":
        return severity(results["verdict"])
    column = results["time"] if field == "time" else _shown(results, field)
    if column.dtype != object:
        return column
    texts = column.where(column != "")
    if field == "scenario" and texts.str.isdecimal().all():
        return texts.astype(float)
    return texts


def _passes(column: pd.Series, condition: dict[str, Any]) -> pd.Series:
    if "conditions" in condition:
        join = operator.and_ if condition["operator"] == "AND" else operator.or_
        return reduce(join, (_passes(column, part) for part in condition["conditions"]))
    kind, wanted = condition["type"], condition["filter"]
    if condition["filterType"] == "number":
        return COMPARISONS[kind](column, wanted)
    texts, wanted = column.fillna("").astype(str).str.casefold(), wanted.casefold()
    return texts == wanted if kind == "equals" else texts.str.contains(wanted, regex=False)
