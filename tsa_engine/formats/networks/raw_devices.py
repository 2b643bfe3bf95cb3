"""What a RAW file holds that has no model here: DC lines, FACTS, motors and switches inside substations."""

from __future__ import annotations

import math
from collections.abc import Callable

from scipy.cluster.hierarchy import DisjointSet

from tsa_engine.formats.networks.case import Device
from tsa_engine.formats.networks.raw_records import RawText, Record

_MVAR_PER_MW = 0.5  # what a line-commutated converter or a motor typically draws
_COUNTS = range(1000)


def _with_mvar(p_mw: float) -> complex:
    return complex(p_mw, _MVAR_PER_MW * abs(p_mw))


def _two_terminal(text: RawText, head: Record) -> Device | None:
    rectifier, inverter = text.take("converter"), text.take("converter")
    mode, setting, kv = head.whole("MDC"), head.number("SETVL"), head.number("VSCHD")
    p_mw = abs(setting) * (kv / 1000 if mode == 2 else 1)
    loss_mw = head.number("RDC") * (p_mw / kv) ** 2 if kv > 1 else 0.0
    sent_mw = p_mw + loss_mw if setting < 0 or mode == 2 else p_mw
    drawn = [(rectifier.bus(), _with_mvar(sent_mw)), (inverter.bus(), _with_mvar(loss_mw - sent_mw))]
    return Device(head.where, "DC lines", head.text("NAME"), drawn) if mode else None


def _voltage_source(text: RawText, head: Record) -> Device | None:
    ends = [text.take("converter"), text.take("converter")]
    if not head.whole("MDC", 1) or not all(end.whole("TYPE") for end in ends):
        return None
    fed_mw = sum(end.number("DCSET") for end in ends if end.whole("TYPE") == 2)
    drawn = [(end.bus(), complex(-fed_mw if end.whole("TYPE") == 2 else fed_mw)) for end in ends]
    return Device(head.where, "DC lines", head.text("NAME"), drawn)


def _multi_terminal(text: RawText, head: Record) -> Device | None:
    ends = [text.take("multi-terminal converter") for _ in range(head.whole("NCONV", None, _COUNTS))]
    for _ in range(head.whole("NDCBS", None, _COUNTS) + head.whole("NDCLN", None, _COUNTS)):
        text.take("DC network")
    mode, holder = head.whole("MDC"), head.whole("VCONV")  # this converter's setting is the voltage
    kv = next((abs(end.number("SETVL")) for end in ends if end.bus() == holder), 0.0)
    scale = kv / 1000 if mode == 2 else 1
    drawn_mw = [(end.bus(), end.number("SETVL") * scale) for end in ends if end.bus() != holder]
    drawn_mw.append((holder, -sum(p_mw for _, p_mw in drawn_mw)))
    drawn = [(bus, _with_mvar(p_mw)) for bus, p_mw in drawn_mw]
    return Device(head.where, "DC lines", head.text("NAME"), drawn) if mode else None


def _facts(text: RawText, head: Record) -> Device | None:
    through_mva, far = head.pair("PDES", "QDES"), head.whole("J")
    drawn = [(head.bus(), through_mva), (far, -through_mva)] if far else [(head.bus(), 0j)]
    return Device(head.where, "FACTS devices", head.text("NAME"), drawn) if head.whole("MODE", 1) else None


def _user_defined(text: RawText, head: Record) -> Device | None:
    terminals = head.whole("NTERM", 1, _COUNTS)
    status = text.take("GNE status")
    for at in range(3 + terminals, 6 + terminals):  # how many reals, integers and texts follow, ten a line
        for _ in range(math.ceil(head.whole(at, 0, _COUNTS) / 10)):
            text.take("GNE values")
    drawn = [(head.bus(3 + terminal), 0j) for terminal in range(terminals)]
    return Device(head.where, "GNE devices", head.text("NAME"), drawn) if status.in_service else None


def _induction(text: RawText, head: Record) -> Device | None:
    name, drawn = f"{head.bus()}/{head.text('ID', '1')}", [(head.bus(), _with_mvar(head.number("PSET")))]
    return Device(head.where, "induction machines", name, drawn) if head.in_service else None


DEVICE_READERS: dict[str, Callable[[RawText, Record], Device | None]] = {
    "two-terminal DC": _two_terminal,
    "VSC DC": _voltage_source,
    "multi-terminal DC": _multi_terminal,
    "FACTS": _facts,
    "GNE": _user_defined,
    "induction machine": _induction,
}


def split_buses(text: RawText) -> list[int]:
    """Read the rest of a substation. These buses have equipment on both sides of its open switches."""
    joined = DisjointSet(node.whole("NI") for node in text.section("substation node"))
    for switch in text.section("substation switch"):
        ends = switch.whole("NI"), switch.whole("NJ")
        if switch.whole("STAT", 1) and all(end in joined for end in ends):
            joined.merge(*ends)
    parts: dict[int, set[int]] = {}
    for terminal in text.section("substation terminal"):
        if (node := terminal.whole("NI")) in joined:
            parts.setdefault(terminal.bus(), set()).add(joined[node])
    return [bus for bus, roots in parts.items() if len(roots) > 1]
