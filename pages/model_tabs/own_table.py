"""An analyst's own labelled table: upload it, say what its columns are, train, score and predict."""

from __future__ import annotations

import json
from dataclasses import asdict
from functools import partial
from pathlib import PurePath
from typing import Any

import dash_bootstrap_components as dbc
from dash import ALL, Input, Output, State, callback, ctx, dcc, html, no_update, set_props
from dash.exceptions import PreventUpdate

from components import own_table as parts
from components.cards import card, empty_state, icon
from components.controls import named
from components.training import training_progress
from components.uploads import drop_zone, message
from pages import engine
from pages.explain_links import explain_row_href
from pages.selection import SELECTION, Selection
from pages.uploads import upload_address
from tsa_engine.datasets.labelled import (
    GROUP_COLUMN,
    Roles,
    find_column,
    label_values,
    labelled_cases,
    means_itself,
)
from tsa_engine.errors import InputError
from tsa_engine.formats.tables import table_bytes
from tsa_engine.simulation.study import Study
from tsa_engine.training.own_table import predict
from tsa_engine.workspace.own_tables import OwnTables, train_table_job

ORDER = 9
TITLE = "Your own table"
_UPLOAD = upload_address("tables")


def _tables() -> OwnTables:
    return OwnTables(engine.workspace())


def layout(_study: Study) -> list[Any]:
    remove = dcc.ConfirmDialogProvider(
        html.Button(icon("trash"), className="sw-icon-button", title="Remove this table"),
        id="own-remove",
        message="Remove this table from the workspace? Its models stay, and still predict.",
    )
    cases = card(
        "1. Labelled cases",
        drop_zone("Upload a labelled table", _UPLOAD, "own-uploaded"),
        html.Div(id="own-notice"),
        html.Div(id="own-form"),
        actions=[named("Table", dbc.Select(id="own-table", size="sm")), remove],
    )
    scores = card(
        "2. Scores",
        html.Div(id="own-scores"),
        actions=named("Model", dbc.Select(id="own-model", size="sm")),
        flush=True,
    )
    predictions = card(
        "3. Predict",
        drop_zone("Upload a table to predict", _UPLOAD, "own-unlabelled"),
        html.Div(id="own-predictions"),
        dcc.Download(id="own-download"),
    )
    return [html.Div([cases, scores, predictions, dcc.Store(id="own-trained")], className="sw-own")]


@callback(
    Output("own-table", "options"),
    Output("own-table", "value"),
    Output("own-notice", "children"),
    Input("own-uploaded", "data"),
    Input("own-remove", "submit_n_clicks"),
    State("own-table", "value"),
)
def list_tables(reply: dict[str, str] | None, removals: int | None, chosen: str | None) -> tuple[Any, ...]:
    tables, reply = _tables(), reply or {}
    if ctx.triggered_id == "own-uploaded" and "text" in reply:
        return no_update, no_update, message(reply["text"], reply["kind"])
    if ctx.triggered_id == "own-remove" and removals and chosen in tables.cards():
        tables.remove(str(chosen))
    cards = tables.cards()
    trained = [version.scores["table"]["id"] for version in tables.versions()]
    wanted = next((one for one in (reply.get("table"), *trained, *cards) if one in cards), None)
    return parts.table_options(cards), wanted, None


@callback(Output("own-form", "children"), Input("own-table", "value"))
def show_form(table_id: str | None) -> Any:
    if not table_id:
        hint = (
            "One row a case, from any simulator and with no grid: a column with each case's outcome, "
            "and numbers in the others."
        )
        return empty_state("No table yet", hint, icon_name="table")
    try:
        table = _tables().table(table_id)
    except InputError as error:
        return message(str(error))
    form = parts.roles_form(table, find_column(table, "label"), find_column(table, GROUP_COLUMN))
    return html.Div(form, className="sw-own-form", key=table_id)


@callback(
    Output("own-unstable", "options"),
    Output("own-unstable", "value"),
    Output("own-keep", "value"),
    Input("own-label", "value"),
    State("own-table", "value"),
)
def offer_values(label: str | None, table_id: str) -> tuple[list[str], str | None, list[str]]:
    table = _tables().table(table_id)
    values = sorted(set(label_values(table, label)) - {""}) if label in table.columns else []
    if len(values) != 2:
        return [], None, []
    return values, "unstable" if means_itself(values) else None, []


@callback(
    Output("own-check", "children"),
    Output("own-keep", "options"),
    Output("own-roles", "data"),
    Input("own-unstable", "options"),
    Input("own-unstable", "value"),
    Input("own-group", "value"),
    Input("own-keep", "value"),
    Input("own-ignore", "value"),
    State("own-label", "value"),
    State("own-table", "value"),
)
def check_roles(
    values: list[str],
    unstable: str | None,
    group: str | None,
    keep: list[str],
    ignore: list[str] | None,
    label: str | None,
    table_id: str,
) -> tuple[Any, ...]:
    if not label:
        return message("Choose the column that holds each case's outcome.", "info"), [], None
    if values and unstable is None:
        return (
            message(f"Does {' or '.join(values)} mean unstable? It is never guessed.", "info"),
            [],
            None,
        )
    ignore = ignore or []
    roles = Roles(label, unstable, group, [name for name in keep if name not in (*ignore, group)], ignore)
    try:
        cases = labelled_cases(_tables().table(table_id), roles)
    except InputError as error:
        return message(str(error)), no_update, None
    return parts.cases_summary(cases), parts.keep_options(cases), asdict(roles)


@callback(
    Output("own-progress", "children"),
    Output("own-train", "disabled"),
    Output("own-cancel", "disabled"),
    Output("own-poll", "disabled"),
    Input("own-train", "n_clicks"),
    Input("own-cancel", "n_clicks"),
    Input("own-poll", "n_intervals"),
    Input("own-roles", "data"),
    State("own-method", "value"),
    State("own-table", "value"),
    State("own-job", "data"),
)
def follow_training(*values: Any) -> tuple[Any, bool, bool, bool]:
    """The job is found in the workspace, so that it is still followed after the page has been left."""
    *_, roles, method, table_id, watched = values
    jobs = engine.workspace().jobs
    if "own-train.n_clicks" in ctx.triggered_prop_ids and roles:
        jobs.submit(train_table_job, table_id=table_id, roles=roles, method=method)
    active = _tables().training(table_id)
    if active and "own-cancel.n_clicks" in ctx.triggered_prop_ids:
        jobs.cancel(active.id)
    elif active:
        set_props("own-job", {"data": active.arguments})
        return training_progress(active), True, False, False
    ended = jobs.find(train_table_job, **json.loads(watched)) if watched else None
    if ended and ended.state == "done":
        set_props("own-job", {"data": None})
        set_props("own-trained", {"data": _tables().versions()[0].id})
    return ended and training_progress(ended), not roles, True, True


@callback(Output("own-model", "options"), Output("own-model", "value"), Input("own-trained", "data"))
def list_models(_newest: str | None) -> tuple[list[dict[str, Any]], str | None]:
    versions = _tables().versions()
    return parts.model_options(versions), versions[0].id if versions else None


@callback(Output("own-scores", "children"), Input("own-model", "value"), State(SELECTION, "data"))
def show_scores(model_id: str | None, selected: dict[str, str]) -> Any:
    if not model_id:
        hint = "A fifth of the rows are held out, and the model is scored on those."
        return empty_state("No model yet", hint, icon_name="cpu")
    version = engine.workspace().models.version(model_id)
    return parts.model_summary(version, explain_row_href(Selection(**selected), model_id))


@callback(
    Output("own-predictions", "children"),
    Input("own-unlabelled", "data"),
    Input("own-model", "value"),
    State(SELECTION, "data"),
)
def show_predictions(reply: dict[str, str] | None, model_id: str | None, selected: dict[str, str]) -> Any:
    if not reply:
        return html.P("It needs the model's input columns, in any order, and no label.", className="sw-note")
    if "text" in reply:
        return message(reply["text"], reply["kind"])
    if not model_id:
        return message("Train a model, and this table's verdicts will appear here.", "info")
    try:
        table = _tables().table(reply["table"])
        predictions = predict(_tables().model(model_id), table)
    except InputError as error:
        return message(str(error))
    href = partial(explain_row_href, Selection(**selected), model_id, reply["table"])
    return parts.predictions_summary(table, predictions, href)


@callback(
    Output("own-download", "data"),
    Input({"own-export": ALL}, "n_clicks"),
    State("own-unlabelled", "data"),
    State("own-model", "value"),
    prevent_initial_call=True,
)
def export(clicks: list[int | None], reply: dict[str, str], model_id: str) -> Any:
    if not (any(clicks) and ctx.triggered_id):
        raise PreventUpdate
    suffix = ctx.triggered_id["own-export"]
    try:
        table = _tables().table(reply["table"])
        content = table_bytes(predict(_tables().model(model_id), table), suffix)
    except InputError as error:
        set_props("own-predictions", {"children": message(str(error))})
        return no_update
    return dcc.send_bytes(content, f"{PurePath(table.name).stem}_verdicts{suffix}")
