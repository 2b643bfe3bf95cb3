"""Why a model says what it does of a point's margin, of one fault, or of a row of an analyst's own table."""

from __future__ import annotations

from contextlib import suppress
from functools import partial
from typing import Any

import dash
from dash import Input, Output, State, callback, ctx, dcc, html
from dash.exceptions import PreventUpdate

from components.cards import card, empty_state, error_state, for_point, page_header, slot
from components.charts import Figure, graph
from components.contributions import contribution_colours, dependence_figure, waterfall_figure
from components.controls import view_switch
from components.diagram import diagram
from components.explanation import contribution_key, element_ranking, habits, inputs_table
from pages.explain_cases import METHODS, Case, case_of, kind_of
from pages.explain_links import PATH, explain_fault_href, explain_row_href
from pages.preparation import MODELS, waiting_for
from pages.selection import QUERY, SELECTION, Selection, go_to
from pages.settling import SETTLED
from tsa_engine.errors import InputError

dash.register_page(__name__, path=PATH, name="Explain", order=3, icon="bar-chart-steps")

_KINDS = {"margin": "This point's margin", "fault": "One fault", "row": "Own table"}


def layout(_selection: Selection) -> list[Any]:
    purpose = "Each input's share in the model's answer (SHAP)."
    actions = html.Div(id="explain-controls", className="sw-actions"), html.Div(id="explain-kinds")
    return [page_header("Explain", purpose, *actions), slot("explain-case", "Explaining")]


@callback(
    Output("explain-kinds", "children"),
    Output("explain-controls", "children"),
    Output("explain-case", "children"),
    Input(SELECTION, "data"),
    Input(QUERY, "data"),
    Input(MODELS, "data"),
    Input(SETTLED, "data"),
)
def show_case(selected: dict[str, str], query: dict[str, str], *_changes: Any) -> tuple[Any, ...]:
    selection, kind = Selection(**selected), kind_of(query)
    switch = view_switch(
        {name: (title, selection.href(PATH, kind=name)) for name, title in _KINDS.items()}, kind
    )
    models_link = dcc.Link(
        "Open your tables", href=selection.href("/models", tab="own-table"), className="btn btn-primary"
    )
    try:
        case = case_of(selection, query)
    except InputError as error:
        link = dcc.Link("Choose another point", href=selection.href("/points"), className="btn btn-primary")
        if query.keys() - {"kind"}:
            link = dcc.Link("Start again", href=selection.href(PATH, kind=kind), className="btn btn-primary")
        refusal = error_state("This cannot be explained", str(error), models_link if kind == "row" else link)
        return switch, None, for_point(selection.key, refusal)
    if case:
        return switch, case.controls, for_point(selection.key, _panels(selection, kind, case))
    if kind != "row":
        return switch, None, waiting_for(selection.grid_name, METHODS[kind])
    hint = "Train a model on labelled cases from any simulator, and every row of them can be explained here."
    return switch, None, empty_state("No model of your own table yet", hint, models_link, icon_name="table")


def _panels(selection: Selection, kind: str, case: Case) -> html.Div:
    explanation = case.explanation
    waterfall = graph("explain-waterfall", waterfall_figure(explanation, case.simulated))
    if kind == "row":
        beside = card("This row's inputs", inputs_table(explanation), flush=True)
    else:
        drawing = diagram(
            "explain-diagram",
            selection.grid,
            selection.point.points,
            partial(explain_fault_href, selection),
            colours=contribution_colours(explanation),
            fault=case.fault,
        )
        beside = card("Where in the grid", drawing, element_ranking(explanation, selection.grid), flush=True)
    title = "From the average case to this one"
    return html.Div(
        [
            html.Div(
                [
                    case.banner,
                    card(title, waterfall, actions=contribution_key(explanation), flush=True),
                    beside,
                ],
                className="sw-explain-case",
            ),
            slot("explain-habits", "Explaining other cases for comparison"),
            dcc.Store(id="explain-address", data=case.address),
        ],
        className="sw-explain",
        key=kind,
    )


@callback(
    Output("explain-habits", "children"),
    Input("explain-address", "data"),
    State(SELECTION, "data"),
    State(QUERY, "data"),
)
def show_habits(_address: dict[str, Any], selected: dict[str, str], query: dict[str, str]) -> Any:
    case = _shown(selected, query)
    return habits(case.explanation, case.sample())


@callback(
    Output("explain-dependence", "figure"),
    Input("explain-feature", "value"),
    State(SELECTION, "data"),
    State(QUERY, "data"),
)
def show_dependence(name: str, selected: dict[str, str], query: dict[str, str]) -> Figure:
    case = _shown(selected, query)
    if name not in case.explanation.table.index:
        raise PreventUpdate
    return dependence_figure(case.explanation, case.sample(), name)


def _shown(selected: dict[str, str], query: dict[str, str]) -> Case:
    """The case on show. If the address has moved on to one that is refused, `show_case` says so."""
    with suppress(InputError):
        if case := case_of(Selection(**selected), query):
            return case
    raise PreventUpdate


@callback(
    Output("explain-feature", "value"), Input("explain-importance", "clickData"), prevent_initial_call=True
)
def choose_feature(click: dict[str, Any] | None) -> Any:
    return click["points"][0]["customdata"] if click else dash.no_update


@callback(
    Input("explain-fault", "value"),
    Input("explain-clearing", "value"),
    State("explain-address", "data"),
    State(SELECTION, "data"),
    prevent_initial_call=True,
)
def choose_fault(
    name: str, clearing_ms: float | None, address: dict[str, Any], selected: dict[str, str]
) -> None:
    selection = Selection(**selected)
    if len(ctx.triggered_prop_ids) != 1:  # the controls have just been drawn
        return
    if ctx.triggered_id == "explain-clearing":
        go_to(selection.href(PATH, **address | {"clearing_ms": clearing_ms}))
    elif fault := next((listed for listed in selection.study.contingencies if listed.name == name), None):
        go_to(explain_fault_href(selection, fault, address["clearing_ms"]))


@callback(
    Input("explain-model", "value"),
    Input("explain-row", "value"),
    State("explain-address", "data"),
    State(SELECTION, "data"),
    prevent_initial_call=True,
)
def choose_row(model_id: str, row: int | None, address: dict[str, Any], selected: dict[str, str]) -> None:
    selection = Selection(**selected)
    if len(ctx.triggered_prop_ids) != 1:
        return
    same = model_id == address["model"]
    go_to(explain_row_href(selection, model_id, *((address["table"], row) if same else ())))
