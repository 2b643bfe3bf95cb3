"""The pieces that every page is built from."""

from __future__ import annotations

from typing import Any

from dash import html

from components.terms import explained


def icon(name: str) -> html.I:
    """A Bootstrap icon."""
    unread: dict[str, Any] = {"aria-hidden": "true"}
    return html.I(className=f"bi bi-{name}", **unread)


def page_header(title: str, purpose: str, *actions: Any) -> html.Div:
    return html.Div(
        [html.H1(title), html.P(explained(purpose)), html.Div(list(actions), className="sw-actions")],
        className="sw-page-header",
    )


def card(
    title: Any, *body: Any, actions: Any = None, flush: bool = False, class_name: str = ""
) -> html.Section:
    """A titled panel. `flush` drops the padding, for a table or a chart that fills it."""
    return html.Section(
        [
            html.Header([html.H2(explained(title)), html.Div(actions, className="sw-actions")]),
            html.Div(list(body), className="sw-card-body flush" if flush else "sw-card-body"),
        ],
        className=f"sw-card {class_name}",
    )


def fact(label: str, value: Any, note: Any = None) -> html.Div:
    """One labelled figure."""
    return html.Div(
        [
            html.Div(explained(label), className="sw-label"),
            html.Div(value, className="sw-value"),
            html.Small(explained(note)),
        ],
        className="sw-fact",
    )


def for_point(key: str, *children: Any) -> html.Div:
    """A result that belongs to the selection with this `key`.

    The browser hides it the moment another point is selected, so that it cannot pass for that point's.
    """
    marks: dict[str, Any] = {"data-point": key}
    return html.Div(list(children), className="sw-result", **marks)


def slot(slot_id: str, waiting: str) -> html.Div:
    """The place that a callback fills with a result. Until then it says what is being done."""
    return html.Div(waiting_state(waiting), id=slot_id, className="sw-slot")


def empty_state(title: str, message: Any, *actions: Any, icon_name: str = "inbox") -> html.Div:
    return _state("", icon(icon_name), title, message, *actions)


def error_state(title: str, message: Any, *actions: Any) -> html.Div:
    return _state("error", icon("exclamation-diamond"), title, message, *actions)


def waiting_state(title: str) -> html.Div:
    return _state("waiting", html.Span(className="sw-spinner"), title, None)


def _state(kind: str, symbol: Any, title: str, message: Any, *actions: Any) -> html.Div:
    return html.Div(
        [symbol, html.H3(title), html.P(message), html.Div(list(actions), className="sw-actions")],
        className=f"sw-state {kind}",
        role="alert" if kind == "error" else "status",
    )
