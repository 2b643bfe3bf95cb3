"""The place to drop a file, and the notice that answers it."""

from __future__ import annotations

from typing import Any

from dash import dcc, html

from components.cards import icon
from tsa_engine.formats.tables import MAX_FILE_BYTES

_HINT = f"Drop or choose CSV, xlsx or Parquet, up to {MAX_FILE_BYTES / 1e6:,.0f} MB"


def drop_button(title: str, url: str, reply_id: str, hint: str = _HINT, **props: Any) -> html.Button:
    """`assets/uploads.js` posts the file to `url`, and puts the answer in the store `reply_id`."""
    props |= {"data-send-to": url, "data-reply": reply_id, "data-limit": MAX_FILE_BYTES}
    return html.Button([icon("upload"), html.Strong(title), html.Small(hint)], className="sw-drop", **props)


def drop_zone(title: str, url: str, reply_id: str) -> html.Div:
    """A `drop_button` with a store of its own."""
    return html.Div([drop_button(title, url, reply_id), dcc.Store(id=reply_id)], className="d-grid")


def message(text: str, kind: str = "error", *actions: Any) -> html.Div:
    """`kind` is `busy`, `info` or `error`."""
    symbol = icon("exclamation-diamond" if kind == "error" else "info-circle")
    return html.Div(
        [html.Span(className="sw-spinner") if kind == "busy" else symbol, html.Div(text), *actions],
        className=f"sw-notice {kind}",
        role="alert" if kind == "error" else "status",
    )
