"""Plain meanings of the terms that the pages use: at the term itself, and listed in a drawer."""

from __future__ import annotations

import re
from typing import Any

from dash import html

# Each term's meaning, and the pages on which it is met.
_TERMS = {
    "CCT": (
        "Critical clearing time: the longest that a fault may last before machines fall out of step.",
        "/ /points /fault /explain /similar /map /models",
    ),
    "Margin": (
        "The critical clearing time less the time that the protection takes. Below zero, it is too slow.",
        "/ /points /fault /explain /features /similar /map /models /grids",
    ),
    "Contingency": (
        "A fault that could come next: a short circuit at a bus, and the line that opens to clear it.",
        "/ /points /fault /map /grids",
    ),
    "Operating point": ("One state of the grid: its loads, outputs and outages.", "/ /points"),
    "Section": ("The operating point at one moment, from the feed or the history.", "/ /similar /features"),
    "Secure": ("The machines stay in step after every listed fault, with margin to spare.", "/ /points"),
    "Marginal": ("Stable, but the margin is thin, or a fault would cut off units or load.", "/ /points"),
    "Insecure": (
        "After some listed fault, machines fall out of step, a swing grows or a voltage stays low.",
        "/ /points",
    ),
    "Critical machines": ("Those that break away first if the fault lasts too long.", "/"),
    "Growing swing": (
        "The machines ride through the fault, but then rock ever harder. A good margin does not prevent it.",
        "/ /points /fault /similar",
    ),
    "Redispatch": ("Lowering some units and raising others by as much.", "/"),
    "pu": ("Per unit: a share of the rated value. 0.95 pu is 95% of the rated voltage.", "/ /points /fault"),
    "Mvar": ("Reactive power, which holds the voltage up.", "/ /points /explain /map"),
    "Slack": ("The unit that makes up whatever the others leave, losses included.", "/points"),
    "Seed": ("The same number gives the same random draw again.", "/points /models"),
    "Rotor angle": (
        "How far a machine's rotor runs ahead of the rest. Two that part by 360° are out of step.",
        "/ /fault",
    ),
    "Centre of inertia": ("The average rotor angle, with heavier machines counting for more.", "/fault"),
    "TSI": (
        "Transient stability index: near +1 while the rotors stay together, and negative once out of step.",
        "/fault",
    ),
    "SHAP": (
        "A way to split a model's answer among its inputs, so that their shares add up to that answer.",
        "/explain",
    ),
    "t-SNE": (
        "A way to draw cases with many inputs on a flat map. Near means alike; the axes mean nothing.",
        "/features",
    ),
    "Layer": ("One step of a neural network, which reworks what the step before gave it.", "/features"),
    "Topology": ("Which lines, transformers and units are in service.", "/similar"),
    "Similarity": ("100 for sections whose faults would go the same way. From 50 up is close.", "/similar"),
    "Level": ("Low, medium or high: the range in which a point's critical clearing time lies.", "/map"),
    "Boundary samples": ("Simulated points that lie next to points of another level.", "/map"),
    "CatBoost": (
        "A model made of many small decision trees. In two stages, a second one takes the doubtful cases.",
        "/fault /explain /features /models",
    ),
    "CNN": (
        "Convolutional neural network: it reads the first moments of a fault as a picture.",
        "/fault /features /models",
    ),
    "2D-PCA": (
        "A way to shrink the picture of a fault to the few columns that hold most of it.",
        "/fault /features /models",
    ),
    "Log-odds": (
        "A chance on a scale where shares add up: 0 is 50%, +3 about 95% and −3 about 5%.",
        "/explain",
    ),
    "PMU": ("Phasor measurement unit: it measures voltage and angle many times a second.", "/models"),
    "SSAE": (
        "Stacked sparse autoencoder: a neural network that first learns from points with no verdict.",
        "/features /models",
    ),
    "Missed instability": ("Unstable cases that a model called stable: the dangerous error.", "/models"),
    "False alarms": ("Stable cases that a model called unstable.", "/models"),
    "Calibration": ("Whether cases given a 70% chance turn out so 70% of the time.", "/models"),
    "DYR": ("PSS/E's file of machine, exciter and governor data. Its RAW file holds the network.", "/grids"),
    "Flat start": ("A run with no fault, in which nothing should move.", "/grids"),
}
_MARKED = re.compile(
    r"\b(CCT|TSI|SHAP|t-SNE|CNN|2D-PCA|SSAE|CatBoost|pu|[Mm]argin|Slack|Critical machines|Missed instability"
    r"|False alarms|Calibration|Similarity)\b"
)
_BY_LOWER = {term.lower(): words for term, (words, _) in _TERMS.items()}


def meaning(term: str) -> str:
    return _BY_LOWER[term.lower()]


def explained(text: Any) -> Any:
    """Text whose technical terms show their meaning under the pointer. Anything else is left as it is."""
    parts = _MARKED.split(text) if isinstance(text, str) else []
    if len(parts) < 2:
        return text
    return [html.Abbr(part, title=meaning(part)) if k % 2 else part for k, part in enumerate(parts)]


def glossary(path: str) -> list[Any]:
    """The terms of the page at `path`, and then the others."""
    listed: list[Any] = []
    for title, here in (("On this page", True), ("On other pages", False)):
        entries = [
            part
            for term, (words, paths) in _TERMS.items()
            if (path in paths.split()) == here
            for part in (html.Dt(term), html.Dd(words))
        ]
        listed += [html.H3(title), html.Dl(entries)] if entries else []
    return listed
