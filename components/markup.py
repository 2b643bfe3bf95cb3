"""HTML as text, for the parts that `assets/live.js` patches in place. Whatever is not `Markup` is escaped."""

from __future__ import annotations

from typing import Any

from dash.development.base_component import Component
from markupsafe import Markup, escape


def tag(name: str, class_name: str = "", *children: Any, **attributes: Any) -> Markup:
    """An element. `data_id=1` gives `data-id="1"`; an attribute that is None or False is left out."""
    given = {"class": class_name or None} | attributes
    written = "".join(
        f' {key.replace("_", "-")}="{escape(value)}"'
        for key, value in given.items()
        if value is not None and value is not False
    )
    return Markup(f"<{name}{written}>{markup(children)}{'' if name == 'input' else f'</{name}>'}")


def markup(content: Any) -> Markup:
    """Text, `Markup`, Dash's plain HTML components and links, or a list of those."""
    if isinstance(content, list | tuple):
        return Markup("").join(map(markup, content))
    if isinstance(content, Component):
        plain = content.to_plotly_json()
        name, props = "a" if plain["type"] == "Link" else plain["type"].lower(), plain["props"]
        return tag(name, props.pop("className", ""), props.pop("children", None), **props)
    return escape("" if content is None else content)
