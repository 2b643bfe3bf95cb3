"""The pieces of the Explain page, other than its figures."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import dash_bootstrap_components as dbc
from dash import dcc, html

from components.cards import card, fact, icon
from components.charts import graph
from components.contributions import TOP_FEATURES, importance_figure
from components.controls import named
from components.own_table import model_options
from components.ranking import cct_text
from components.tables import plain_table
from components.verdicts import REASON_WORDS, chance_text, milliseconds, verdict_badge
from tsa_engine.assessment.explanation import Explanation, MarginExplanation, VerdictExplanation, number_text
from tsa_engine.formats.tables import Table
from tsa_engine.grid.network import Grid
from tsa_engine.learning.tree_shap import ShapSample
from tsa_engine.simulation.trajectory import Trajectory
from tsa_engine.workspace.models import ModelVersion

_CAUSES = {
    "undamped": "a growing swing",
    "voltage": "a low voltage",
    "islanding": "islanding",
    "numerical": "a failed simulation",
}
_ELEMENTS_NAMED = 4
_INPUTS_LISTED = 200


def fault_controls(listed: Sequence[str], name: str, clearing_ms: int) -> list[Any]:
    names = list(listed) if name in listed else [name, *listed]
    return [
        *_choice("Fault", dbc.Select(id="explain-fault", options=names, value=name, size="sm")),
        *_choice("Cleared in, ms", _number("explain-clearing", clearing_ms)),
    ]


def row_controls(versions: Sequence[ModelVersion], model_id: str, table: Table, row: int) -> list[Any]:
    models = dbc.Select(id="explain-model", options=model_options(versions), value=model_id, size="sm")
    return [*_choice("Model", models), *_choice(f"Row of {table.name}", _number("explain-row", row))]


def margin_banner(explanation: MarginExplanation, result: Mapping[str, Any], fault_href: str) -> html.Section:
    """`result` is the point's row of `assess`."""
    cautions: list[Any] = []
    if cause := _CAUSES.get(result["reason"]):
        claim = html.B(f"The verdict is set by {cause}, not by the margin explained here. ")
        cautions.append([claim, result["message"], " ", _swing_link(fault_href)])
    if explanation.doubt:
        cautions.append([html.B("Trust these reasons less. "), explanation.doubt])
    elif abs(gap_ms := explanation.output - 1000 * result["margin_s"]) > explanation.error_ms:
        claim = html.B(f"The model is {abs(gap_ms):.0f} ms too {'high' if gap_ms > 0 else 'low'} here. ")
        cautions.append([claim, "Its reasons are incomplete; go by the simulated margin."])
    accuracy = f"9 in 10 are within {explanation.error_ms:.0f} ms"
    estimate = explanation.scale.text(explanation.output)
    facts = [
        fact("Model's estimate", estimate, verdict_badge("uncertain") if explanation.doubt else accuracy),
        fact("Simulated margin", milliseconds(result["margin_s"], signed=True), result["worst_contingency"]),
    ]
    lead = f"{REASON_WORDS[result['reason']]}, simulated" if result["reason"] else "Simulated"
    lead = "No verdict yet" if result["verdict"] == "pending" else lead
    return _banner(result["verdict"], lead, explanation, facts, cautions)


def fault_banner(
    explanation: VerdictExplanation, run: Trajectory, finding: Mapping[str, Any], fault_href: str
) -> html.Section:
    """`finding` is the fault's row of the ranking."""
    cautions = []
    if run.outcome == "stable" and (cause := _CAUSES.get(finding["reason"])):
        span_s = run.time_s[-1] - run.fault_at_s
        claim = html.B(f"This fault is {finding['verdict']} all the same, because of {cause}. ")
        cautions.append([claim, f"Stable here means only that the machines stay in step for {span_s:.0f} s."])
    note = [f"CCT {cct_text(finding)} · ", _swing_link(fault_href)]
    return _verdict_banner(explanation, "The simulator", run.outcome, note, cautions)


def row_banner(explanation: VerdictExplanation, outcome: str, learned_from: bool) -> html.Section:
    note = "The model learned from this row" if learned_from else "Not a training row"
    return _verdict_banner(explanation, "The label", outcome, note, [])


def contribution_key(explanation: Explanation) -> html.Div:
    worse, safer = explanation.scale.directions
    return html.Div(
        [html.Span(worse, className="worse"), html.Span(safer, className="safer")], className="sw-legend"
    )


def element_ranking(explanation: Explanation, grid: Grid) -> html.Div:
    """The diagram's strongest colours in words, and what belongs to no one element."""
    kinds = ["Line" if is_line else "Transformer" for is_line in grid.branches.is_line]
    amounts = [
        *((f"Bus {grid.buses.number[bus]}", amount) for bus, amount in explanation.by_element("bus").items()),
        *((grid.unit_names[unit], amount) for unit, amount in explanation.by_element("unit").items()),
        *(
            (f"{kinds[branch]} {grid.branch_labels[branch]}", amount)
            for branch, amount in explanation.by_element("branch").items()
        ),
    ]
    unplaced = explanation.contributions.sum() - sum(amount for _, amount in amounts)
    named = [*sorted(amounts, key=lambda item: -abs(item[1]))[:_ELEMENTS_NAMED], ("Whole grid", unplaced)]
    return html.Div(
        [html.Span([f"{name} ", html.B(explanation.scale.text(amount))]) for name, amount in named],
        className="sw-elements",
    )


def inputs_table(explanation: Explanation) -> html.Div:
    rows = [
        [
            row.Index,
            number_text(row.value),
            number_text(row.typical),
            explanation.scale.text(row.contribution),
        ]
        for row in explanation.table[:_INPUTS_LISTED].itertuples()
    ]
    return plain_table(
        ["Column", "Value", "Typical", f"Contribution, {explanation.scale.unit}"], rows, "sw-inputs"
    )


def habits(explanation: Explanation, sample: ShapSample) -> list[Any]:
    """What the model relies on over its stored cases."""
    table = explanation.table
    names = dict.fromkeys([*table.index[:TOP_FEATURES], *sample.importance.index[:TOP_FEATURES]])
    options = [{"label": table.description[name], "value": name} for name in names]
    chooser = dbc.Select(id="explain-feature", options=options, value=table.index[0], size="sm")
    importance = graph("explain-importance", importance_figure(explanation, sample))
    purpose = (
        f"Over {len(sample.values)} cases that it did not learn from. Click a bar to see that input alone."
    )
    return [
        html.Div([html.H2("What the model relies on"), html.P(purpose)], className="sw-page-header"),
        html.Div(
            [
                card(
                    f"The {min(TOP_FEATURES, len(table))} most important inputs, and which way each pushes",
                    importance,
                    flush=True,
                ),
                card("One input", graph("explain-dependence"), actions=named("Input", chooser), flush=True),
            ],
            className="sw-habits",
        ),
    ]


def _choice(label: str, control: Any) -> list[Any]:
    return [html.Label(label, htmlFor=control.id, className="sw-label"), control]


def _number(input_id: str, value: int) -> dbc.Input:
    return dbc.Input(id=input_id, type="number", value=value, debounce=500, size="sm")


def _swing_link(href: str) -> dcc.Link:
    return dcc.Link(["See the swing ", icon("arrow-right")], href=href)


def _verdict_banner(
    explanation: VerdictExplanation, source: str, outcome: str, note: Any, cautions: list[Any]
) -> html.Section:
    """`outcome` is what `source` says of the case, if anything."""
    if explanation.doubt:
        cautions = [[html.B("The model is in doubt. "), explanation.doubt], *cautions]
    if {outcome, explanation.verdict} == {"stable", "unstable"}:
        cautions = [[html.B("The model is wrong here. "), f"{source} says {outcome}; go by that."], *cautions]
    facts = [
        fact(
            "Chance of instability",
            chance_text(explanation.p_unstable),
            f"Decided by stage {explanation.stage}",
        )
    ]
    if outcome:
        facts.append(fact(f"{source} says", verdict_badge(outcome), note))
    return _banner(explanation.verdict, "The model's verdict", explanation, facts, cautions)


def _banner(
    verdict: str, lead: str, explanation: Explanation, facts: list[html.Div], cautions: list[Any]
) -> html.Section:
    headline, *rest = explanation.sentences
    top = [
        html.Div([verdict_badge(verdict, large=True), html.Small(lead)], className="sw-lead"),
        html.Div([html.Strong(headline), html.Div(" ".join(rest))], className="sw-why"),
        *facts,
    ]
    rows = [
        html.Div([icon("info-circle-fill"), html.Div(words)], className="sw-caution") for words in cautions
    ]
    return html.Section(
        [html.Div(top, className="sw-banner-top"), *rows], className=f"sw-card sw-banner sw-{verdict}"
    )
