"""The presenter's tour: what there is to say on each page, and the bar that shows it."""

from __future__ import annotations

from typing import Any

from dash import dcc, html

from components.cards import icon

SCRIPT = {
    "/": "This is a replay of simulated data. Each section is tested against every listed fault, and an "
    "alarm rises as soon as the grid would not survive one.",
    "/points": "Plans and what-ifs come as a table, one operating point a row. A model estimates them at "
    "once, and the simulator then confirms every row.",
    "/fault": "This fault raised the alarm. Drag the clearing time across the "
    "critical clearing time (CCT), and see whether the machines stay in step.",
    "/explain": "What sets this margin? Each bar is the milliseconds that one quantity adds or takes "
    "away, and the diagram shows where it is.",
    "/features": "Each dot is a simulated fault, and faults that the model sees as alike lie together. "
    "Step through the layers to see stable and unstable drift apart.",
    "/similar": "When did the grid last look like this? Here are the nearest past sections, how they "
    "differ, and the work tickets of the time.",
    "/map": "The map sorts operating points by how long a fault they can stand. It marks this point, "
    "and says which quantities would move it to another level.",
    "/models": "Every model is scored on simulated cases that it never saw, beside simpler methods. "
    "Missed instability is the figure that matters most.",
    "/grids": "Bring your own grid as PSS/E, MATPOWER or pandapower files, and choose its faults. "
    "Every page then works on it.",
}


def tour_bar(steps: list[dict[str, str]]) -> html.Section:
    """`assets/tour.js` fills it from `steps`, which give each one's `title` and `words`."""
    announced: dict[str, Any] = {"aria-live": "polite"}
    words = [
        html.Div([html.Span(id="tour-count", className="sw-label"), html.Strong(id="tour-title")]),
        html.P([html.Span(id="tour-words"), " ", html.Span(id="tour-wait")]),
    ]
    buttons = [
        html.Button("Back", id="tour-back", className="btn btn-secondary", title="Left arrow or Page Up"),
        html.Button("Next", id="tour-next", className="btn btn-primary", title="Right arrow or Page Down"),
        html.Button(icon("x-lg"), id="tour-end", className="sw-icon-button", title="End the tour (Esc)"),
    ]
    named: dict[str, Any] = {"aria-label": "Tour"}
    return html.Section(
        [
            html.Div(words, className="sw-tour-words", **announced),
            html.Div(buttons, className="sw-actions"),
            dcc.Store(id="tour-script", data=steps),
            dcc.Store(id="tour-step", storage_type="session"),
            dcc.Store(id="tour-example", storage_type="session"),
            dcc.Store(id="tour-move"),
        ],
        id="tour",
        className="sw-tour",
        hidden=True,
        **named,
    )
