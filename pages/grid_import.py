"""The Grids page's import: taking in the files, and the user's choice of approximations."""

from __future__ import annotations

import uuid
from pathlib import PurePath
from typing import Any

import dash
import flask
from dash import ALL, Input, Output, State, callback, ctx, dcc, html, no_update

from components.cards import icon
from components.grid_report import approximations_offer
from components.uploads import message
from pages import engine
from pages.selection import Selection, go_to
from tsa_engine.assessment.grid_import import machine_template
from tsa_engine.errors import InputError, NeedsApproximation
from tsa_engine.formats.tables import table_bytes
from tsa_engine.formats.tables.limits import check_bytes
from tsa_engine.workspace.grid_files import GridFile
from tsa_engine.workspace.importing import import_files

UPLOAD_URL = "/_grid-files"
_BUSY = [
    html.Span(className="sw-spinner"),
    html.Div("Reading the files, solving the power flow and checking the start…"),
]


@dash.get_app().server.post(UPLOAD_URL)
def take_grid_file() -> dict[str, str]:
    name = flask.request.args["name"]
    try:
        check_bytes(name, flask.request.content_length or 0)
        return {"key": engine.workspace().grids.stage(flask.request.get_data()), "name": name}
    except InputError as error:
        return {"kind": "error", "text": str(error)}


def staged_file(reply: dict[str, str]) -> GridFile:
    return GridFile(reply["name"], engine.workspace().grids.staged(reply["key"]))


@callback(
    Output("import-network-name", "children"),
    Output("import-dynamics-name", "children"),
    Output("import-start", "disabled"),
    Output("import-template", "disabled"),
    Output("import-name", "placeholder"),
    Output("import-outcome", "children", allow_duplicate=True),
    Input("import-network", "data"),
    Input("import-dynamics", "data"),
    prevent_initial_call=True,
)
def show_files(network: dict[str, str] | None, dynamics: dict[str, str] | None) -> tuple[Any, ...]:
    """A new file withdraws the offer of approximations, which was made for the old one."""

    def line(reply: dict[str, str] | None) -> Any:
        if reply and "key" not in reply:
            return message(reply["text"], reply["kind"])
        return reply and html.Span([icon("file-earmark-check"), " ", reply["name"]], title=reply["name"])

    ready = network and "key" in network and not (dynamics and "key" not in dynamics)
    name = _free_name(network) if network and "key" in network else ""
    return line(network), line(dynamics), not ready, not name, name, None


def _free_name(network: dict[str, str]) -> str:
    return engine.workspace().grids.free_name(PurePath(network["name"]).stem)


@callback(
    Output("grid-download", "data", allow_duplicate=True),
    Output("import-outcome", "children", allow_duplicate=True),
    Input("import-template", "n_clicks"),
    State("import-network", "data"),
    prevent_initial_call=True,
)
def download_template(clicks: int | None, network: dict[str, str]) -> tuple[Any, Any]:
    if not clicks:
        return no_update, no_update
    try:
        file = staged_file(network)
        content = table_bytes(machine_template(file.content, file.name), ".xlsx")
    except InputError as error:
        return no_update, message(str(error))
    return dcc.send_bytes(content, f"{PurePath(file.name).stem}_machines.xlsx"), None


@callback(
    Output("import-outcome", "children"),
    Input("import-start", "n_clicks"),
    Input({"import-choice": ALL}, "n_clicks"),
    State("import-network", "data"),
    State("import-dynamics", "data"),
    State("import-name", "value"),
    State("import-replace", "value"),
    running=[
        (Output("import-busy", "hidden"), False, True),
        (Output("import-busy", "children"), _BUSY, None),
    ],
    prevent_initial_call=True,
)
def import_grid(
    _start: int | None,
    _choices: list[int | None],
    network: dict[str, str],
    dynamics: dict[str, str] | None,
    name: str | None,
    replacing: bool,
) -> Any:
    if not any(trigger["value"] for trigger in ctx.triggered):
        return no_update
    if ctx.triggered_id == {"import-choice": "cancel"}:
        return None
    try:
        if replacing and not (name or "").strip():
            raise InputError("Type the name of the grid to replace.")
        study = import_files(
            staged_file(network),
            staged_file(dynamics) if dynamics else None,
            (name or "").strip() or _free_name(network),
            approximate=ctx.triggered_id == {"import-choice": "accept"},
            replacing=replacing,
            workspace=engine.workspace(),
        )
    except NeedsApproximation as needed:
        return approximations_offer(needed.approximations, network["name"])
    except InputError as error:
        return message(f"Nothing was imported. {error}")
    go_to(Selection(study.grid.name).href("/grids", imported=uuid.uuid4().hex[:6] if replacing else None))
    return None
