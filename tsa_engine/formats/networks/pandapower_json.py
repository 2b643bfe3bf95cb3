"""pandapower networks (JSON). pandapower itself works out the branches and shunts. Slow to import."""

from __future__ import annotations

import cmath
import math
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandapower as pp
import pandas as pd
from pandapower.auxiliary import _init_runpp_options
from pandapower.pd2ppc import _pd2ppc
from pandapower.pypower import idx_brch, idx_bus

from tsa_engine.errors import Approximation, InputError
from tsa_engine.formats.networks.case import Branch, Bus, Case, Device, Load, Shunt, Unit
from tsa_engine.formats.networks.pandapower_tables import DEVICE_TABLES, read_net

BASE_MVA = 100.0  # the file's own is often 1, and nothing in it depends on that
_RUNPP_OPTIONS: dict[str, Any] = {
    "algorithm": "nr",
    "calculate_voltage_angles": True,
    "init": "flat",
    "max_iteration": 1,
    "tolerance_mva": 1e-8,
    "trafo_model": "t",
    "trafo_loading": "current",
    **dict.fromkeys(
        ("enforce_p_lims", "enforce_q_lims", "check_connectivity", "voltage_depend_loads"), False
    ),
    **dict.fromkeys(("numba", "lightsim2grid"), False),
}
Row = dict[str, Any]


def parse_pandapower(text: str, name: str) -> Case:
    try:
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            return _Reader(*read_net(text, name), name).case
    except InputError:
        raise
    except Exception as error:  # pandapower answers a damaged table with any error, even UserWarning
        raise InputError(
            f"{name} has a table with a missing or wrong value ({type(error).__name__}: {str(error)[:150]}). "
            "Check that pandapower.runpp solves the network, and save it again."
        ) from error


class _Reader:
    """Takes what generates, draws or switches out of the network, and has pandapower convert the rest."""

    def __init__(self, net: pp.pandapowerNet, version: str, name: str) -> None:
        self.net, self.name = net, name
        self.case = Case(f"pandapower {version}", BASE_MVA, float(net.f_hz), net.name)
        self.buses = self._read_buses()
        self._read_loads()
        self._read_units()
        self._read_devices()
        self._read_machines_among_loads()
        self._read_bus_switches()
        self._fix_tap_impedances()
        self._read_network()

    def _rows(self, table: str) -> Iterator[tuple[str, int, Row]]:
        """Each row's place, index and cells, without the empty ones."""
        for index, cells in self.net.get(table, pd.DataFrame()).to_dict("index").items():
            yield f"{self.name}, {table} {index}", index, {k: v for k, v in cells.items() if not pd.isna(v)}

    def _bus(self, where: str, index: int) -> Bus:
        if index not in self.buses:
            raise InputError(f"{where} names bus {index}, which the file lacks.")
        return self.buses[index]

    def _result(self, table: str, index: int, column: str) -> float:
        value = self.net[f"res_{table}"].get(column, {}).get(index)
        return 0.0 if pd.isna(value) else float(value)

    def _stored_pu(self, table: str, index: int, vm: str, va: str) -> complex | None:
        return (
            cmath.rect(self._result(table, index, vm), math.radians(self._result(table, index, va))) or None
        )

    def _read_buses(self) -> dict[int, Bus]:
        names = pd.to_numeric(self.net.bus["name"], errors="coerce")
        by_name = names.is_unique and bool(((names % 1 == 0) & (names >= 0) & (names < 1e9)).all())
        self.case.notes.append(
            f"Buses are numbered by their {'name' if by_name else 'index'} in the bus table."
        )
        buses = {
            index: Bus(
                where,
                int(names[index] if by_name else index),
                "" if by_name else str(row.get("name", "")),
                float(row["vn_kv"]),
                int(row["zone"]) if str(row.get("zone")).removesuffix(".0").isdecimal() else 1,
                self._stored_pu("bus", index, "vm_pu", "va_degree"),
                float(row.get("min_vm_pu", 0.9)),
                float(row.get("max_vm_pu", 1.1)),
                in_service=bool(row["in_service"]),
            )
            for where, index, row in self._rows("bus")
        }
        self.case.buses += buses.values()
        return buses

    def _read_loads(self) -> None:
        for where, _, row in self._rows("load"):
            if row["in_service"]:
                s_mva = _scaled_mva(row)
                current, impedance = (
                    complex(
                        s_mva.real * row.get(f"const_{part}_p_percent", 0) / 100,
                        s_mva.imag * row.get(f"const_{part}_q_percent", 0) / 100,
                    )
                    for part in "iz"
                )
                bus = self._bus(where, row["bus"]).number
                self.case.loads.append(Load(where, bus, s_mva - current - impedance, current, impedance))

    def _read_units(self) -> None:
        for table in ("ext_grid", "gen", "sgen"):
            for where, index, row in self._rows(table):
                bus, s_mva = self._bus(where, row["bus"]), _scaled_mva(row)
                is_slack = table == "ext_grid" or bool(row.get("slack"))
                bus.is_swing |= is_slack and bool(row["in_service"])
                p_mw = (self._result(table, index, "p_mw") if is_slack else 0.0) or s_mva.real
                unit = Unit(
                    where,
                    bus.number,
                    "",
                    p_mw,
                    s_mva.imag if table == "sgen" else self._result(table, index, "q_mvar"),
                    None if table == "sgen" else float(row["vm_pu"]),
                    float(row.get("sn_mva", 0)) or BASE_MVA,
                    float(row.get("min_q_mvar", -math.inf)),
                    float(row.get("max_q_mvar", math.inf)),
                    float(row.get("min_p_mw", -math.inf)),
                    float(row.get("max_p_mw", math.inf)),
                    bool(row["in_service"]),
                    is_rated=bool(row.get("sn_mva")),
                )
                self.case.units.append(unit)

    def _read_devices(self) -> None:
        for table in ("storage", *DEVICE_TABLES):
            for where, index, row in self._rows(table):
                if not row["in_service"]:
                    continue
                ends = [
                    self._bus(where, row[end]).number for end in ("bus", "from_bus", "to_bus") if end in row
                ]
                drawn_mva, kind = [0j] * len(ends), "FACTS devices and converters"
                if table == "storage":
                    drawn_mva, kind = [_scaled_mva(row)], "storage units"
                elif table == "dcline":
                    sent_mw = abs(row["p_mw"])
                    arriving_mw = sent_mw * (1 - row.get("loss_percent", 0) / 100) - row.get("loss_mw", 0)
                    drawn_mva, kind = (
                        [sent_mw + 0j, -arriving_mw + 0j][:: 1 if row["p_mw"] >= 0 else -1],
                        "DC lines",
                    )
                drawn = list(zip(ends, drawn_mva, strict=True))
                self.case.devices.append(Device(where, kind, f"{table} {index}", drawn, table == "storage"))

    def _read_machines_among_loads(self) -> None:
        """pandapower counts these with the load, which is exact only in the steady state."""
        for table, kind in (("motor", "induction machines"), ("asymmetric_sgen", "unbalanced generators")):
            for where, index, row in self._rows(table):
                if row["in_service"]:
                    no_more = [(self._bus(where, row["bus"]).number, 0j)]
                    self.case.devices.append(Device(where, kind, f"{table} {index}", no_more, is_exact=True))

    def _read_bus_switches(self) -> None:
        """As branches, so that every bus keeps its number."""
        for where, _, row in self._rows("switch"):
            if row["et"] == "b":
                near, far = self._bus(where, row["bus"]), self._bus(where, row["element"])
                z_pu = row.get("z_ohm", 0.0) * BASE_MVA / near.base_kv**2 * (2 + 1j) / 5**0.5  # as in runpp
                self.case.branches.append(
                    Branch(where, near.number, far.number, "", z_pu, in_service=bool(row["closed"]))
                )

    def _read_network(self) -> None:
        net, case = self.net, self.case
        for table in ("load", "storage", "ext_grid", "gen", "sgen", *DEVICE_TABLES):
            if table in net:
                net[table] = net[table].iloc[:0]
        net.switch, net.sn_mva = net.switch[net.switch["et"] != "b"], BASE_MVA
        net.xward = net.xward[net.xward["in_service"]]
        # pandapower insists on a slack, at a bus with a branch.
        pp.create_line_from_parameters(net, *pp.create_buses(net, 2, 1.0), 1, 1, 1, 0, 1)
        pp.create_ext_grid(net, net.bus.index[-1])
        _init_runpp_options(net, **_RUNPP_OPTIONS)
        ppc, _ = _pd2ppc(net)  # the public `to_ppc` drops conductances, and whatever is out of service
        rows, lookups = ppc["bus"], net._pd2ppc_lookups
        at = {int(lookups["bus"][index]): bus for index, bus in self.buses.items()}
        for position, bus in at.items():
            if s_mva := complex(*rows[position, [idx_bus.PD, idx_bus.QD]]):
                case.loads.append(Load(bus.where, bus.number, s_mva))
            if y_mva := complex(*rows[position, [idx_bus.GS, idx_bus.BS]]):
                case.shunts.append(Shunt(bus.where, bus.number, y_mva / BASE_MVA))
        net.line = net.line.iloc[:-1]
        for table, (first, _) in lookups["branch"].items():
            for number, (where, index, row) in enumerate(self._rows(table)):
                for winding in range(3 if table == "trafo3w" else 1):
                    values = ppc["branch"][first + winding * len(net[table]) + number].real
                    branch = self._add_branch(where, values, at)
                    branch.is_line = table == "line"
                    branch.rating_mva = _rating_mva(table, row, winding, at[int(values[0])].base_kv)
                if table == "xward":
                    inner = at[int(values[idx_brch.T_BUS])]
                    inner.v_pu = self._stored_pu("xward", index, "vm_internal_pu", "va_internal_degree")
                    case.units.append(
                        Unit(where, inner.number, "", 0, 0, row["vm_pu"], BASE_MVA, is_rated=False)
                    )
        if uneven := ppc["branch"][:, [idx_brch.BR_R_ASYM, idx_brch.BR_X_ASYM]].any(axis=1).sum():
            case.approximations.append(
                Approximation(
                    f"Some impedances differ with the direction of flow ({uneven}).",
                    "The value from the first bus to the second is used both ways.",
                )
            )

    def _fix_tap_impedances(self) -> None:
        """Up to version 2, curves give the impedances that follow the tap."""
        for table in ("trafo", "trafo3w"):
            for where, index, row in self._rows(table):
                curved = [
                    c for c in row if c.endswith("_characteristic") and row.get("tap_dependent_impedance")
                ]
                for column in curved:
                    taps, values = self.net.tap_curves[row[column]]
                    value = np.interp(row["tap_pos"], taps, values)
                    self.net[table].loc[index, column.removesuffix("_characteristic")] = value
                    if row["tap_pos"] not in taps:
                        self.case.notes.append(f"{where}: {column} is taken as straight between its points.")
            self.net[table] = self.net[table].drop(columns="tap_dependent_impedance", errors="ignore")

    def _add_branch(self, where: str, values: np.ndarray, at: dict[int, Bus]) -> Branch:
        """pandapower adds buses of its own: star points, and the open ends of branches."""
        ends = values[[idx_brch.F_BUS, idx_brch.T_BUS]].astype(int).tolist()
        for end, other in (ends, ends[::-1]):
            if end not in at:
                like = at.get(other, self.case.buses[0])
                at[end] = self.case.add_bus(where, f"In {where.rpartition(', ')[2]}", like, None)
        tap = cmath.rect(values[idx_brch.TAP] or 1.0, math.radians(values[idx_brch.SHIFT]))
        g_pu = values[idx_brch.BR_G]
        branch = Branch(
            where,
            at[ends[0]].number,
            at[ends[1]].number,
            "",
            complex(values[idx_brch.BR_R], values[idx_brch.BR_X]),
            values[idx_brch.BR_B],
            tap,
            in_service=bool(values[idx_brch.BR_STATUS]),
            from_shunt_pu=g_pu / 2 / abs(tap) ** 2,
            to_shunt_pu=complex(g_pu + values[idx_brch.BR_G_ASYM], values[idx_brch.BR_B_ASYM]) / 2,
        )
        self.case.branches.append(branch)
        return branch


def _scaled_mva(row: Row) -> complex:
    return complex(row.get("p_mw", 0), row.get("q_mvar", 0)) * row.get("scaling", 1)


def _rating_mva(table: str, row: Row, winding: int, base_kv: float) -> float:
    if table == "line":
        one_mva = 3**0.5 * base_kv * row.get("max_i_ka", 0)
    else:
        one_mva = row.get({"trafo": "sn_mva", "trafo3w": f"sn_{'hml'[winding]}v_mva"}.get(table, ""), 0)
    return round(float(one_mva * row.get("df", 1) * row.get("parallel", 1)), 3)
