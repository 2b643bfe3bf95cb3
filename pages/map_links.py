"""The map in the address: a fault as on the Fault study, and thresholds as `medium=150&high=300`, in ms."""

from __future__ import annotations

from collections.abc import Mapping

from pages import engine
from pages.fault_links import fault_query, read_fault, read_number
from pages.selection import Selection
from tsa_engine.errors import InputError
from tsa_engine.training.stability_map import StabilityMap
from tsa_engine.workspace.maps import MapChoice, load_map

PATH = "/map"


def map_href(selection: Selection, choice: MapChoice) -> str:
    medium, high = (f"{1000 * threshold_s:g}" for threshold_s in choice.thresholds_s or (0, 0))
    limits = {"medium": medium, "high": high} if choice.thresholds_s else {}
    return selection.href(PATH, **(fault_query(choice.fault) if choice.fault else {}), **limits)


def read_choice(query: Mapping[str, str]) -> MapChoice:
    medium_ms, high_ms = read_number(query, "medium"), read_number(query, "high")
    if medium_ms is None and high_ms is None:
        return MapChoice(read_fault(query))
    if medium_ms is None or high_ms is None:
        raise InputError("Give the CCT at which medium begins and that at which high begins, or neither.")
    return MapChoice(read_fault(query), (medium_ms / 1000, high_ms / 1000))


def stored_map(version_id: str) -> StabilityMap:
    return load_map(engine.workspace(), engine.workspace().models.version(version_id))
