"""Round the Feature space's map: the strip of layers, the selected case's form, and a lasso's cases."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import dash_ag_grid as dag
import dash_bootstrap_components as dbc
import numpy as np
import pandas as pd
from dash import dcc, html

from components.cards import empty_state
from components.controls import field
from components.feature_map import error_words, label_words, share_text, thumbnail
from components.tables import ENTER_CLICKS, TAB_LEAVES, plain_table
from components.verdicts import VERDICT_WORDS
from tsa_engine.learning.contrast import NEIGHBOURS
from tsa_engine.workspace.feature_maps import Drawn

SEPARABILITY = (
    f"Separability is how often a case's {NEIGHBOURS} nearest neighbours in that layer tell its label: "
    "50% is mixed, 100% apart."
)


def layer_strip(drawn: Drawn, chosen: str, href: Callable[[str], str]) -> list[dcc.Link]:
    scores = drawn.separability()

    def step(key: str) -> dcc.Link:
        score = scores.get(key)
        picture: Any = html.Span(className="sw-spinner")
        if key in drawn.maps:
            picture = html.Img(src=thumbnail(drawn.maps[key].places, drawn.cases), alt="")
        bar = html.Div(style={"width": f"{max(2 * (score or 0) - 1, 0):.0%}"})
        parts = [
            html.Div(picture, className="picture"),
            html.Span(drawn.titles[key]),
            html.B(share_text(score)),
            html.Div(bar, className="bar"),
        ]
        return dcc.Link(
            parts, href=href(key), title=SEPARABILITY, className="active" if key == chosen else ""
        )

    return list(map(step, drawn.titles))


def choice(name: str, label: str, options: Sequence[Any], value: str) -> html.Label:
    """A list that sets the address's parameter `name`."""
    return field(label, dbc.Select(id=_setting(name), options=list(options), value=value, size="sm"))


def number(name: str, label: str, value: int) -> html.Label:
    return field(label, dbc.Input(id=_setting(name), type="number", value=value, debounce=500, size="sm"))


def _setting(name: str) -> dict[str, str]:
    return {"type": "features-setting", "name": name}


def lasso_hint() -> html.Div:
    message = (
        "They are listed here with what sets them apart, and stay marked as you step through the layers."
    )
    return empty_state("Draw round some cases", message, icon_name="bounding-box-circles")


def lasso_panel(cases: pd.DataFrame, total: int, apart: pd.DataFrame) -> list[Any]:
    """`apart` is from `learning.contrast.contrasts`."""
    counts = [f"{count:,} {word.lower()}" for word, count in label_words(cases).value_counts().items()]
    tally: list[Any] = [html.B(f"{len(cases):,} of {total:,}"), f": {', '.join(counts)}."]
    if "verdict" in cases:
        errors = error_words(cases)
        wrong, unsure = (
            errors.isin(["False alarm", "Missed instability"]).sum(),
            (errors == "Uncertain").sum(),
        )
        tally.append(f" The model has {wrong:,} wrong and {unsure:,} uncertain.")
    rows = [
        [f"{'▲' if row['shift'] > 0 else '▼'} {name}", *_means(row["inside"], row["outside"])]
        for name, row in apart.iterrows()
    ]
    traits: Any = plain_table(["What sets them apart (means)", "These", "Rest"], rows, "sw-apart")
    if not rows:
        traits = html.P("No quantity sets them apart from the rest.", className="sw-note")
    return [html.P(tally), traits, _case_table(cases)]


def _means(*values: float) -> list[str]:
    """With enough decimals to show how they differ."""
    decimals = int(np.clip(1 - np.floor(np.log10(np.ptp(values))), 0, 8))
    return [f"{value:z,.{decimals}f}".replace("-", "−") for value in values]


def _case_table(cases: pd.DataFrame) -> dag.AgGrid:
    shown = cases[["name", "label"]].assign(case=cases.index.astype(str), word=label_words(cases))
    marks: Mapping[str, str] = {f"sw-{label}": f"params.data.label == '{label}'" for label in VERDICT_WORDS}
    columns: list[dict[str, Any]] = [
        {"field": "name", "headerName": "Case", "flex": 47, "tooltipField": "name"},
        {
            "field": "word",
            "headerName": "Label",
            "flex": 24,
            "cellClass": "sw-verdict",
            "cellClassRules": marks,
        },
    ]
    for name, title, factor in (("margin_ms", "Margin, ms", 1), ("p_unstable", "P(unst.), %", 100)):
        if name in cases:
            shown[name] = (factor * cases[name]).round()
            columns.append({"field": name, "headerName": title, "flex": 22, "type": "rightAligned"})
    return dag.AgGrid(
        id={"type": "features-cases", "name": "lasso"},
        rowData=shown.to_dict("records"),
        getRowId="params.data.case",
        columnDefs=columns,
        defaultColDef={"resizable": False, "suppressMovable": True},
        dashGridOptions={"rowHeight": 26, "headerHeight": 28, "animateRows": False} | TAB_LEAVES,
        eventListeners=ENTER_CLICKS,
        className="sw-ranking",
        style={"height": None},
    )
