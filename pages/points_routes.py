"""What the Operating points page fetches directly: files in both directions, and blocks of rows."""

from __future__ import annotations

import io
from pathlib import PurePath
from typing import Any
from urllib.parse import quote

import flask
import pandas as pd

from components.results_query import rows_for
from pages import engine
from tsa_engine.assessment.grid_tables import marked
from tsa_engine.errors import InputError
from tsa_engine.formats.scenarios import scenario_template
from tsa_engine.formats.tables import table_bytes
from tsa_engine.formats.tables.limits import check_bytes
from tsa_engine.workspace import DuplicateBatchError

PREFIX = "/_points"
MAX_XLSX_CELLS = 3_000_000  # a workbook is written cell by cell, while the user waits

routes = flask.Blueprint("points", __name__, url_prefix=f"{PREFIX}/<grid_name>")


@routes.errorhandler(InputError)
def explain(error: InputError) -> dict[str, Any]:
    """The reply is a notice for the page to show."""
    return notice_of(error)


def notice_of(error: InputError) -> dict[str, Any]:
    if isinstance(error, DuplicateBatchError):
        return {"kind": "info", "text": str(error), "batch": error.batch.id}
    return {"kind": "error", "text": str(error)}


@routes.post("/batches")
def upload(grid_name: str) -> dict[str, Any]:
    name = flask.request.args["name"]
    check_bytes(name, flask.request.content_length or 0)
    batch = engine.workspace().upload(engine.study(grid_name).grid, flask.request.get_data(), name)
    engine.workspace().assess(batch)
    problems = [problem for problem in batch.problems() if problem]
    if not problems:
        return {"batch": batch.id}
    lines = [
        f"{len(problems):,} of {batch.size:,} rows cannot be read, and are marked Invalid.",
        *problems[:3],
    ]
    if len(problems) > 3:
        lines.append("Click Invalid to list them all.")
    return {"kind": "error", "text": "\n".join(lines), "batch": batch.id}


@routes.post("/batches/<int:batch_id>/rows")
def rows(grid_name: str, batch_id: int) -> dict[str, Any]:
    results = engine.workspace().results(engine.study(grid_name), batch_id, estimates=True)
    return rows_for(results, batch_id, flask.request.get_json())


@routes.get("/batches/<int:batch_id>/results.<any(csv, xlsx):kind>")
def export(grid_name: str, batch_id: int, kind: str) -> flask.Response:
    study = engine.study(grid_name)
    batch = engine.workspace().batches.get(study.grid, batch_id)
    stem = PurePath(batch.name).stem if batch.kind == "uploaded" else batch.name
    return _attachment(
        marked(study.grid, engine.workspace().export(study, batch_id)), f"{stem}_verdicts", kind
    )


@routes.get("/template.<any(csv, xlsx):kind>")
def template(grid_name: str, kind: str) -> flask.Response:
    return _attachment(scenario_template(engine.study(grid_name).grid), f"{grid_name}_template", kind)


def _attachment(frame: pd.DataFrame, stem: str, kind: str) -> flask.Response:
    if kind == "xlsx" and frame.size > MAX_XLSX_CELLS:
        raise InputError(
            f"The table has {frame.size:,} cells; the limit for xlsx is {MAX_XLSX_CELLS:,}. Export as CSV."
        )
    response = flask.send_file(io.BytesIO(table_bytes(frame, f".{kind}")), "application/octet-stream")
    response.headers["X-File-Name"] = quote(f"{stem}.{kind}")
    return response
