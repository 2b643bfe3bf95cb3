"""PSS/E power flow data (RAW), versions 30 to 35."""

from __future__ import annotations

import cmath
import math

from tsa_engine.errors import Approximation, listed
from tsa_engine.formats.networks.case import Branch, Bus, Case, Device, Load, Shunt, ShuntControl, Unit
from tsa_engine.formats.networks.raw_devices import DEVICE_READERS, split_buses
from tsa_engine.formats.networks.raw_records import RawText, Record, section_names
from tsa_engine.formats.networks.raw_transformers import add_transformer, read_correction, read_transformer

_LOAD_BUS, _SWING, _ISOLATED = 1, 3, 4


def parse_raw(content: str, name: str) -> Case:
    text = RawText(content, name)
    case = Case(
        f"PSS/E RAW {text.version}",
        text.header.number("SBASE", 100.0),
        text.header.number("BASFRQ") or None,
        next(filter(None, text.titles), ""),
    )
    if case.base_mva < 1e-3:
        raise text.header.bad("SBASE", "positive")
    if len(text.titles) < 2:
        case.notes.append("The file lacks one or both of its title lines. The data were read from there on.")
    kinds: dict[int, int] = {}
    transformers, corrections, split = [], {}, []
    sections = section_names(text.version)
    for position, section in enumerate(sections):
        for record in text.section(section, may_be_absent=position > sections.index("transformer")):
            if section == "bus":
                kinds[record.bus()] = _add_bus(case, record)
            elif section == "load":
                _add_load(case, record)
            elif section == "fixed shunt" and record.in_service:
                case.shunts.append(Shunt(record.where, record.bus(), record.pair("GL", "BL") / case.base_mva))
            elif section == "switched shunt" and record.in_service:
                case.shunts.append(_switched_shunt(record, text.version, case.base_mva))
            elif section == "generator":
                case.units.append(_unit(record, kinds, case.base_mva))
            elif section in ("branch", "switching device"):
                case.branches.append(_branch(record))
            elif section == "transformer":
                transformers.append(read_transformer(text, record))
            elif section == "impedance correction":
                corrections[record.whole(0)] = read_correction(text, record)
            elif section == "substation":
                split += split_buses(text)
            elif section in DEVICE_READERS and (device := DEVICE_READERS[section](text, record)):
                case.devices.append(device)
    buses = {bus.number: bus for bus in case.buses}
    for transformer in transformers:
        add_transformer(case, transformer, buses, corrections)
    if split:
        case.approximations.append(
            Approximation(
                f"Open switches inside substations split these buses: {listed(split)}.",
                "Each is taken as one bus.",
            )
        )
    return case


def _add_bus(case: Case, record: Record) -> int:
    """Returns the bus's type code."""
    kind = record.whole("IDE", _LOAD_BUS, range(1, 5))
    bus = Bus(
        record.where,
        record.bus(),
        record.text("NAME"),
        record.number("BASKV"),
        record.whole("AREA", 1),
        cmath.rect(record.number("VM", 1.0), math.radians(record.number("VA"))),
        record.number("NVLO", 0.9),
        record.number("NVHI", 1.1),
        is_swing=kind == _SWING,
        in_service=kind != _ISOLATED,
    )
    case.buses.append(bus)
    if y_mva := record.pair("GL", "BL"):
        case.shunts.append(Shunt(record.where, bus.number, y_mva / case.base_mva))
    return kind


def _add_load(case: Case, record: Record) -> None:
    if not record.in_service:
        return
    where, bus = record.where, record.bus()
    impedance_mva = record.pair("YP", "YQ").conjugate()  # YQ is negative for an inductive load
    case.loads.append(Load(where, bus, record.pair("PL", "QL"), record.pair("IP", "IQ"), impedance_mva))
    if record.whole("DGENF") and (fed_mva := record.pair("DGENP", "DGENQ")):
        name = f"{bus}/{record.text('ID', '1')}"
        case.devices.append(Device(where, "distributed generators", name, [(bus, -fed_mva)], is_exact=True))


def _switched_shunt(record: Record, version: int, base_mva: float) -> Shunt:
    shunt = Shunt(record.where, record.bus(), 1j * record.number("BINIT") / base_mva)
    if record.whole("MODSW", 1) in (1, 2):  # it follows a voltage, in steps or smoothly
        # Each block is a number of steps and their size. Version 35 puts a status before them.
        values, width = record.numbers_after("BINIT"), 3 if version >= 35 else 2
        blocks_pu = [
            math.prod(values[at - width : at]) / base_mva for at in range(width, len(values) + 1, width)
        ]
        shunt.control = ShuntControl(
            record.whole("SWREM") or shunt.bus,
            record.number("VSWLO", 1.0),
            record.number("VSWHI", 1.0),
            sum(min(b_pu, 0.0) for b_pu in blocks_pu),
            sum(max(b_pu, 0.0) for b_pu in blocks_pu),
        )
    return shunt


def _unit(record: Record, kinds: dict[int, int], base_mva: float) -> Unit:
    bus, remote = record.bus(), record.whole("IREG")
    unit = Unit(
        record.where,
        bus,
        record.text("ID", "1"),
        record.number("PG"),
        record.number("QG"),
        None if kinds.get(bus) == _LOAD_BUS else record.number("VS", 1.0),
        record.number("MBASE") or base_mva,
        record.number("QB", -9999.0),
        record.number("QT", 9999.0),
        record.number("PB", -9999.0),
        record.number("PT", 9999.0),
        record.in_service,
        complex(record.number("ZR"), record.number("ZX", 1.0)),
        remote if remote and kinds.get(remote) not in (_SWING, _ISOLATED) else None,
        record.number("RMPCT", 100.0),
        record.pair("RT", "XT"),
        record.number("GTAP") or 1.0,
    )
    # PSS/E ignores a unit on a load bus, but other programs write one there for a fixed output.
    unit.is_doubtful = kinds.get(bus) == _LOAD_BUS
    mode = record.whole("WMOD")
    if mode in (2, 3):  # a power factor gives the reactive limits, or the output itself
        factor = record.number("WPF", 1.0)
        if not 0.01 <= abs(factor) <= 1:
            raise record.bad("WPF", "a power factor")
        q_mvar = unit.p_mw * math.sqrt(1 - factor * factor) / factor
        unit.q_min_mvar, unit.q_max_mvar = (-abs(q_mvar), abs(q_mvar)) if mode == 2 else (q_mvar, q_mvar)
    return unit


def _branch(record: Record) -> Branch:
    return Branch(
        record.where,
        record.bus(),
        record.bus("J"),
        record.text("CKT", "1"),
        complex(record.number("R"), record.number("X", None)),
        record.number("B"),
        rating_mva=record.number("RATE"),
        in_service=record.whole("STAT", 1, range(3)) != 0,  # 2 is a breaker that is stuck closed
        from_shunt_pu=record.pair("GI", "BI"),
        to_shunt_pu=record.pair("GJ", "BJ"),
    )
