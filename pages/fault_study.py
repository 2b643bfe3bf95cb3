"""One fault on the selected point, simulated at any clearing time.

The URL names the fault. `fault-case` then holds that fault, and `fault-run` adds the clearing time and the
run's length, which the browser writes back to the URL as they change.
"""

from __future__ import annotations

from dataclasses import asdict, replace
from functools import partial
from typing import Any

import dash
from dash import ClientsideFunction, Input, Output, State, callback, clientside_callback, ctx, dcc, html

from components.cards import card, empty_state, error_state, for_point, icon, page_header, slot
from components.charts import graph
from components.diagram import diagram, legend
from components.fault_form import NO_LINE, OWN_FAULT, fault_form, replay_controls
from components.swing import outcome_banner, replay_frames, swing_figure
from pages.explain_links import explain_fault_href
from pages.fault_links import PATH, fault_href, read_clearing_ms, read_fault, read_number
from pages.fault_recording import fault_views, recording_view
from pages.fault_window import window_row
from pages.model_verdicts import model_verdicts
from pages.results import deciding_fault, finding_of
from pages.selection import QUERY, SELECTION, Selection, go_to
from pages.settling import SETTLED, is_settling
from tsa_engine.errors import InputError
from tsa_engine.grid.contingencies import Contingency
from tsa_engine.simulation.aftermath import FOLLOW_TO_S
from tsa_engine.simulation.trajectory import FAULT_AT_S, simulate

dash.register_page(__name__, path=PATH, name="Fault study", order=2, icon="lightning-charge")


def layout(_selection: Selection) -> list[Any]:
    purpose = "Simulate one fault and watch the machines swing, or judge a recording of one."
    header = page_header("Fault study", purpose, html.Div(id="fault-view"))
    return [header, slot("fault-study", "Finding the fault that matters most")]


@callback(Output("fault-view", "children"), Input(SELECTION, "data"), Input(QUERY, "data"))
def offer_other_view(selected: dict[str, str], query: dict[str, str]) -> html.Div:
    return fault_views(Selection(**selected), "recording" in query)


@callback(
    Output("fault-study", "children"), Input(SELECTION, "data"), Input(QUERY, "data"), Input(SETTLED, "data")
)
def show_fault(selected: dict[str, str], query: dict[str, str], _settled: str | None) -> Any:
    selection = Selection(**selected)
    if list(ctx.triggered_prop_ids.values()) == [SETTLED] and query.keys() & {"bus", "trip", "recording"}:
        return dash.no_update  # the user has moved on, and is not to be disturbed
    if "recording" in query:
        return recording_view(selection, query["recording"])
    try:
        deciding = deciding_fault(selection)
    except InputError as error:
        link = dcc.Link("Choose another point", href=selection.href("/points"), className="btn btn-primary")
        return for_point(
            selection.key, error_state("No fault can be simulated on this point", str(error), link)
        )
    try:
        named = read_fault(query)
        if named is None and is_settling(selection):
            return for_point(selection.key, _still_searching(fault_href(selection, deciding)))
        return for_point(selection.key, *_study(selection, named or deciding, query))
    except InputError as error:
        link = dcc.Link("Open the deciding fault", href=selection.href(PATH), className="btn btn-primary")
        return for_point(selection.key, error_state("This fault cannot be simulated", str(error), link))


def _still_searching(href: str) -> html.Div:
    link = dcc.Link("Study a fault meanwhile", href=href, className="btn btn-secondary")
    words = "Every contingency is being simulated. The one that decides the verdict then opens here."
    return empty_state("Finding the fault that matters most", words, link, icon_name="hourglass-split")


def _study(selection: Selection, fault: Contingency, query: dict[str, str]) -> list[Any]:
    study = selection.study
    # A listed fault may have a clearing time of its own.
    fault = next((listed for listed in study.contingencies if listed.name == fault.name), fault)
    finding = finding_of(selection, fault)
    clearing_ms = read_clearing_ms(query, finding["clearing_s"])
    spans_s = (study.settings.horizon_s, FOLLOW_TO_S)
    span_s = read_number(query, "span_s")
    if span_s is None:
        span_s = spans_s[finding["reason"] in ("undamped", "voltage")]
    if span_s not in spans_s:
        raise InputError(f"A run lasts {spans_s[0]:g} or {spans_s[1]:g} s, not {span_s:g} s.")

    href = partial(fault_href, selection)
    key = legend(
        ("fault", "Fault"), ("needle", "Rotor angle"), ("sag", "Voltage under 0.8 pu"), ("out", "Open")
    )
    drawing = diagram("fault-diagram", study.grid, selection.point.points, href, fault=fault)
    curves = html.Div([graph("fault-curves"), html.Div(id="replay-cursor")], className="sw-curves")
    body = [
        html.Section(fault_form(study, fault, finding, clearing_ms, spans_s, span_s), className="sw-card"),
        html.Div(slot("fault-outcome", "Simulating"), className="sw-banner-place"),
        model_verdicts(),
        html.Div(
            [
                card("Angles, speeds and voltages", curves, actions=html.Div(id="fault-explain"), flush=True),
                card("Replay", drawing, replay_controls(), actions=key, flush=True),
            ],
            className="sw-fault-panels",
        ),
        window_row(),
        dcc.Store(
            id="fault-case",
            data={"selection": asdict(selection), "fault": asdict(fault), "href": href(fault)},
        ),
        dcc.Store(id="fault-run"),
        dcc.Store(id="fault-frames"),
    ]
    # A new key gives each fault fresh components, so that nothing of the last one stays on show.
    return [html.Div(body, className="sw-fault", key=f"{href(fault)} {clearing_ms} {span_s}")]


@callback(
    Input("fault-listed", "value"),
    Input("fault-bus", "value"),
    Input("fault-line", "value"),
    Input("fault-position", "value"),
    State("fault-case", "data"),
    prevent_initial_call=True,
)
def choose_fault(name: str, bus: str, line: str, percent: float | None, case: dict[str, Any]) -> None:
    selection, shown = Selection(**case["selection"]), Contingency(**case["fault"])
    fault: Contingency | None = shown
    if len(ctx.triggered_prop_ids) != 1:  # the form has just been drawn
        return
    if ctx.triggered_id == "fault-listed" and name != OWN_FAULT:
        fault = next(listed for listed in selection.study.contingencies if listed.name == name)
    elif ctx.triggered_id == "fault-position":
        at_bus = replace(shown, position=None)
        fault = (
            at_bus
            if percent is None
            else replace(
                shown, fault_bus=shown.trip_from or shown.fault_bus, position=round(percent / 100, 8)
            )
        )
    elif ctx.triggered_id in ("fault-bus", "fault-line"):
        fault = read_fault({"bus": bus, "trip": "" if line == NO_LINE else line})
    if fault and fault != shown:
        go_to(fault_href(selection, fault))


clientside_callback(
    ClientsideFunction("replay", "request"),
    Output("fault-run", "data"),
    Input("fault-clearing", "value"),
    Input("fault-span", "value"),
    Input("fault-case", "data"),
)


@callback(
    Output("fault-outcome", "children"),
    Output("fault-curves", "figure"),
    Output("fault-frames", "data"),
    Input("fault-run", "data"),
)
def run_fault(request: dict[str, Any] | None) -> Any:
    if request is None:
        return dash.no_update
    selection, fault = Selection(**request["selection"]), Contingency(**request["fault"])
    timed = replace(fault, clearing_s=request["clearing_ms"] / 1000)
    run = simulate(selection.study, timed, selection.point.points, FAULT_AT_S + request["span_s"])
    frames = replay_frames(run, fault.branch(selection.grid))
    banner = outcome_banner(run, finding_of(selection, fault), selection.study.settings.horizon_s)
    return banner, swing_figure(run), frames


@callback(Output("fault-explain", "children"), Input("fault-run", "data"))
def link_explanation(request: dict[str, Any] | None) -> dcc.Link | None:
    if request is None:
        return None
    selection, fault = Selection(**request["selection"]), Contingency(**request["fault"])
    href = explain_fault_href(selection, fault, request["clearing_ms"])
    return dcc.Link(["Explain the model's verdict ", icon("arrow-right")], href=href)


clientside_callback(ClientsideFunction("replay", "load"), Input("fault-frames", "data"))
