"""What each post-fault model says of the fault on the Fault study page. To add one, extend `JUDGES`."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from dash import Input, Output, callback, html, no_update

from components.model_verdicts import ModelVerdict, model_verdict
from pages.explain_links import explain_fault_href
from pages.fault_window import cnn_verdict
from pages.preparation import MODELS, ready_model, waiting_for
from pages.selection import Selection
from tsa_engine.datasets.snapshot import measure_fault
from tsa_engine.errors import InputError
from tsa_engine.grid.contingencies import Contingency
from tsa_engine.training import method
from tsa_engine.training.snapshot_model import DOUBTS, SnapshotModel


def model_verdicts() -> html.Div:
    """The strip that follows the page's `fault-run` store."""
    label = html.Span("Model estimates", className="sw-label")
    return html.Div([label, html.Div(id="fault-models")], className="sw-card sw-model-verdicts")


def _two_stage(model: SnapshotModel, selection: Selection, fault: Contingency) -> ModelVerdict:
    judged = model.judge(selection.grid, measure_fault(selection.study, fault, selection.point.points))
    note = DOUBTS.get(judged.doubt[0], f"Stage {judged.stage[0]}, 10 ms after clearing.")
    href = explain_fault_href(selection, fault, round(1000 * (fault.clearing_s or 0)))
    return ModelVerdict(str(judged.verdict[0]), float(judged.p_unstable[0]), note, href)


# By method: (its model, the selection, the fault with its clearing time) to a verdict.
JUDGES: dict[str, Callable[[Any, Selection, Contingency], ModelVerdict]] = {
    "two-stage": _two_stage,
    "image-cnn": cnn_verdict,
}


@callback(Output("fault-models", "children"), Input("fault-run", "data"), Input(MODELS, "data"))
def show_model_verdicts(request: dict[str, Any] | None, _revision: int) -> Any:
    if request is None:
        return no_update
    selection = Selection(**request["selection"])
    fault = replace(Contingency(**request["fault"]), clearing_s=request["clearing_ms"] / 1000)
    return [_shown(name, selection, fault) for name in JUDGES]


def _shown(name: str, selection: Selection, fault: Contingency) -> html.Div:
    try:
        model = ready_model(selection.grid_name, name)
        if model is None:
            return waiting_for(selection.grid_name, name, compact=True)
        said = JUDGES[name](model, selection, fault)
    except InputError as error:
        said = ModelVerdict("uncertain", None, str(error))
    return model_verdict(method(name).TITLE, said)
