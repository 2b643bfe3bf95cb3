"""The selected point's verdict, its weak spots and its contingencies."""

from __future__ import annotations

from functools import partial
from typing import Any

import dash
import pandas as pd
from dash import Input, Output, State, callback, dcc, html

from components.cards import card, empty_state, for_point, page_header, slot, waiting_state
from components.charts import Figure, graph
from components.diagram import diagram
from components.ranking import EXPLAIN_COLUMN, ranking_table, weak_spot_key, weak_spots
from components.summary import verdict_banner
from components.trend import trend_figure
from pages import advice, engine, explain_links, fault_links
from pages.fault_links import fault_href
from pages.live_overview import BUTTON, PURPOSE, action_button
from pages.results import progress_of, ranking_of, verdict_of
from pages.selection import LIVE, SELECTION, Selection, go_to
from tsa_engine.assessment.estimates import is_estimate
from tsa_engine.errors import InputError

dash.register_page(__name__, path="/", name="Overview", order=0, icon="speedometer2")

_HINT = "Click a row to study its fault"


def layout(selection: Selection) -> list[Any]:
    key = weak_spot_key()
    panels = [
        card("One-line diagram", slot("overview-diagram", "Solving the power flow"), actions=key, flush=True),
        html.Div(
            [
                card(
                    "Contingencies, worst first",
                    slot("overview-ranking", "Finding each critical clearing time"),
                    actions=html.Span(_HINT, id="overview-note", className="sw-note"),
                    flush=True,
                ),
                html.Div(id="overview-batch"),
            ],
            className="sw-overview-side",
        ),
    ]
    return [
        page_header(
            "Overview",
            PURPOSE,
            html.Span("Not live", className="sw-source"),
            dcc.Link("Go live", href=Selection(selection.grid_name, LIVE).href("/"), className=BUTTON),
            action_button("printer", "Report", "point-report"),
            advice.opener(),
        ),
        advice.drawer(selection),
        html.Div(slot("overview-verdict", "Simulating every contingency"), className="sw-banner-place"),
        html.Div(panels, className="sw-overview"),
        dcc.Interval(id="overview-poll", interval=700, disabled=True),
        dcc.Store(id="overview-judged"),
        dcc.Store(id="overview-drawn"),
        dcc.Store(id="overview-batch-id"),
    ]


@callback(
    Output("overview-verdict", "children"),
    Output("overview-note", "children"),
    Output("overview-poll", "disabled"),
    Output("overview-judged", "data"),
    Input(SELECTION, "data"),
    Input("overview-poll", "n_intervals"),
    State("overview-judged", "data"),
    State("overview-drawn", "data"),
)
def show_verdict(selected: dict[str, str], _ticks: int | None, judged: Any, drawn: Any) -> tuple:
    """On a large grid this is asked again and again, until every contingency is ranked."""
    selection = Selection(**selected)
    count, progress = len(selection.study.contingencies), progress_of(selection)
    banner = verdict_banner(
        progress.verdict if progress else verdict_of(selection),
        selection.study,
        selection.href(fault_links.PATH),
        selection.href(explain_links.PATH),
        to_come=progress.listed - progress.simulated if progress else 0,
    )
    is_done = progress is None or progress.done
    note = f"{progress.ranked:,} of {count:,} ranked so far" if progress and not is_done else _HINT
    now = {"selection": selected, "ranked": progress and progress.ranked, "done": is_done}
    # Dash drops an answer that is overtaken, so the ranking is not asked for again until it has come.
    waits = judged and judged["selection"] == selected and (not drawn or drawn["judged"] != judged)
    asks = now != judged and not waits
    return (
        for_point(selection.key, banner),
        note,
        is_done and (asks or now == judged),
        now if asks else dash.no_update,
    )


@callback(
    Output("overview-diagram", "children"),
    Output("overview-ranking", "children"),
    Output("overview-drawn", "data"),
    Input("overview-judged", "data"),
    State("overview-drawn", "data"),
)
def show_ranking(judged: dict[str, Any], drawn: dict[str, Any] | None) -> tuple:
    """Follows the verdict, so that the two do not compete for the processor.

    As more rows come in, the table keeps its order and its place, and only a new weak spot is drawn.
    """
    selection = Selection(**judged["selection"])
    point, href = selection.point, partial(fault_href, selection)
    try:
        ranking = ranking_of(selection)
    except InputError:
        ranking = pd.DataFrame(columns=["verdict"])
    spots = weak_spots(ranking, selection.study.contingencies)
    now = {"judged": judged, "spots": len(spots), "has_rows": not ranking.empty}
    before = drawn if drawn and drawn["judged"]["selection"] == judged["selection"] else {}

    table: Any
    if not ranking.empty:
        listed = selection.study.contingencies
        hrefs = {listed[row].name: href(listed[row]) for row in ranking.index}
        table = ranking_table("ranking", ranking, hrefs, max(len(fault.name) for fault in listed))
    elif judged["done"]:
        table = empty_state("No ranking", "No fault can be simulated on this point.", icon_name="list-ol")
    else:
        table = waiting_state("Simulating the likeliest trouble first")
    if before.get("has_rows") and now["has_rows"]:
        dash.set_props("ranking", {"rowData": table.rowData})
        table = dash.no_update
    else:
        table = for_point(selection.key, table)

    if before.get("spots") == len(spots):
        return dash.no_update, table, now
    if point.problem:
        drawing = empty_state("Nothing to draw", "Mend the row and upload it again.", icon_name="diagram-3")
    else:
        drawing = diagram("grid-diagram", selection.grid, point.points, href, weak_spots=spots)
    return for_point(selection.key, drawing), table, now


@callback(Input("ranking", "cellClicked"), prevent_initial_call=True)
def open_fault(cell: dict[str, Any] | None) -> None:
    if cell:
        go_to(
            explain_links.explanation_of(cell["rowId"])
            if cell["colId"] == EXPLAIN_COLUMN["colId"]
            else cell["rowId"]
        )


@callback(
    Output("overview-batch", "children"),
    Output("overview-batch-id", "data"),
    Input(SELECTION, "data"),
    State("overview-batch-id", "data"),
)
def show_batch(selected: dict[str, str], shown_id: int | None) -> Any:
    """The trend's card stays in place, with its zoom, while the selection moves within one batch."""
    selection = Selection(**selected)
    batch_id = selection.point.batch_id
    if batch_id == shown_id:
        return dash.no_update
    batch = engine.workspace().batches.get(selection.grid, batch_id) if batch_id else None
    if batch is None or batch.size == 1:
        return None, None
    name = html.Span(batch.name, className="sw-note text-truncate")
    poll = dcc.Interval(id="trend-poll", interval=3000)
    return card("Margin trend", graph("trend"), poll, actions=name, flush=True), batch_id


@callback(
    Output("trend", "figure"),
    Output("trend-poll", "disabled"),
    Input(SELECTION, "data"),
    Input("trend", "relayoutData"),
    Input("trend-poll", "n_intervals"),
    State("overview-batch-id", "data"),
)
def show_trend(
    selected: dict[str, str], view: dict[str, Any] | None, _ticks: int | None, batch_id: int
) -> tuple[Figure | dash.NoUpdate, bool]:
    selection, workspace = Selection(**selected), engine.workspace()
    try:
        batch = workspace.batches.get(selection.grid, batch_id)
    except InputError:  # deleted in another tab, or the grid has just been changed
        return dash.no_update, True
    verdicts = workspace.verdicts(selection.study, batch_id)
    window = [view[f"xaxis.range[{end}]"] for end in (0, 1)] if view and "xaxis.range[0]" in view else None
    complete = len(verdicts) == batch.size and not is_estimate(verdicts).any()
    return trend_figure(verdicts, selection.point_id, window), complete


@callback(Input("trend", "clickData"), State(SELECTION, "data"), prevent_initial_call=True)
def select_point(click: dict[str, Any] | None, selected: dict[str, str]) -> None:
    if click:
        go_to(Selection(selected["grid_name"], click["points"][0]["customdata"]).href("/"))
        dash.set_props("trend", {"clickData": None})  # or a second click on that mark would go unnoticed
