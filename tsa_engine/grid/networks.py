"""The built-in networks in pandapower's form, and their conversion to ours. Slow to import."""

from __future__ import annotations

import numpy as np
import pandapower as pp
import pandapower.networks
from pandapower.pypower import idx_brch, idx_bus

from tsa_engine.grid.network import Branches, Buses, Grid, Loads, Units

_UNIT_COLUMNS = {
    "vm_pu": "vm_pu",
    "p_min_mw": "min_p_mw",
    "p_max_mw": "max_p_mw",
    "q_min_mvar": "min_q_mvar",
    "q_max_mvar": "max_q_mvar",
    "base_mva": "sn_mva",
}


def ieee39() -> pp.pandapowerNet:
    """The New England system. Its data give no machine ratings, so those are our choice."""
    net = pandapower.networks.case39()
    _rate_units(
        net,
        {
            30: (1000, 0.31),
            31: (800, 0.5576),
            32: (800, 0.4248),
            33: (800, 0.3488),
            34: (600, 0.792),
            35: (800, 0.4),
            36: (700, 0.343),
            37: (700, 0.399),
            38: (1000, 0.57),
            39: (10000, 0.6),
        },
    )
    return net


def ieee39_wind() -> pp.pandapowerNet:
    """The same, with wind farms of equal rating in place of four machines."""
    net = ieee39()
    net.gen.loc[(net.gen.bus + 1).isin([32, 33, 35, 37]), "type"] = "wind"
    return net


def ieee9() -> pp.pandapowerNet:
    """The WSCC system, numbered and dispatched as by Anderson and Fouad (pandapower's `case9` is not)."""
    net = pp.create_empty_network(f_hz=60, sn_mva=100)
    pp.create_buses(net, 9, vn_kv=[16.5, 18, 13.8, *[230] * 6], min_vm_pu=0.9, max_vm_pu=1.1)
    pp.create_loads(net, [4, 5, 7], p_mw=[125, 90, 100], q_mvar=[50, 30, 35])
    limits = {"min_p_mw": 0, "min_q_mvar": -300, "max_q_mvar": 300}
    pp.create_ext_grid(net, 0, vm_pu=1.04, max_p_mw=247.5, **limits)
    pp.create_gen(net, 1, p_mw=163, vm_pu=1.025, max_p_mw=192, **limits)
    pp.create_gen(net, 2, p_mw=85, vm_pu=1.025, max_p_mw=128, **limits)
    base_ohm = 230**2 / 100
    for from_bus, to_bus, r_pu, x_pu, b_pu in (
        (4, 5, 0.01, 0.085, 0.176),
        (4, 6, 0.017, 0.092, 0.158),
        (5, 7, 0.032, 0.161, 0.306),
        (6, 9, 0.039, 0.17, 0.358),
        (7, 8, 0.0085, 0.072, 0.149),
        (8, 9, 0.0119, 0.1008, 0.209),
    ):
        c_nf = 1e9 * b_pu / base_ohm / (2 * np.pi * 60)
        pp.create_line_from_parameters(
            net, from_bus - 1, to_bus - 1, 1, r_pu * base_ohm, x_pu * base_ohm, c_nf, 250 / (230 * 3**0.5)
        )
    for high, low, x_pu in ((4, 1, 0.0576), (7, 2, 0.0625), (9, 3, 0.0586)):
        low_kv = net.bus.vn_kv[low - 1]
        pp.create_transformer_from_parameters(net, high - 1, low - 1, 300, 230, low_kv, 0, 300 * x_pu, 0, 0)
    _rate_units(net, {1: (247.5, 0.15048), 2: (192, 0.230016), 3: (128, 0.232064)})
    return net


def _rate_units(net: pp.pandapowerNet, ratings: dict[int, tuple[float, float]]) -> None:
    """Give each unit, by bus number, its MVA base and its transient reactance on that base."""
    for table in (net.ext_grid, net.gen):
        table[["sn_mva", "x_source_pu"]] = np.array([ratings[bus + 1] for bus in table.bus], float)


def to_grid(net: pp.pandapowerNet, name: str, title: str) -> Grid:
    """Take the per-unit network that pandapower itself solves. Bus numbers are its indices plus one."""
    pp.runpp(net, numba=False, tolerance_mva=1e-9)
    bus, branch = net._ppc["bus"], net._ppc["branch"].real
    line_mva = 3**0.5 * net.line.max_i_ka * net.bus.vn_kv[net.line.from_bus].to_numpy()
    units = net.gen.copy()
    units.loc[len(units)] = {**net.ext_grid.iloc[0], "p_mw": net.res_ext_grid.p_mw.iloc[0]}
    units = units.sort_values("bus")
    loads = net.load.groupby("bus")[["p_mw", "q_mvar"]].sum()
    return Grid(
        name,
        title,
        float(net.sn_mva),
        float(net.f_hz),
        Buses(
            net.bus.index.to_numpy(np.int64) + 1,
            (bus[:, idx_bus.GS] + 1j * bus[:, idx_bus.BS]) / net.sn_mva,
            net.bus.min_vm_pu.to_numpy(float),
            net.bus.max_vm_pu.to_numpy(float),
            name=np.full(len(bus), ""),
            base_kv=net.bus.vn_kv.to_numpy(float),
            area=np.ones(len(bus), np.int64),
            v_start_pu=np.ones(len(bus), complex),
        ),
        Branches(
            branch[:, idx_brch.F_BUS].astype(np.int64),
            branch[:, idx_brch.T_BUS].astype(np.int64),
            np.full(len(branch), "1"),
            branch[:, idx_brch.BR_R] + 1j * branch[:, idx_brch.BR_X],
            branch[:, idx_brch.BR_B],
            branch[:, idx_brch.TAP] * np.exp(1j * np.radians(branch[:, idx_brch.SHIFT])),
            np.concatenate([line_mva, net.trafo.sn_mva]).round(3),
            np.arange(len(branch)) < len(net.line),
            from_shunt_pu=np.zeros(len(branch), complex),
            to_shunt_pu=np.zeros(len(branch), complex),
            in_service=np.ones(len(branch), bool),
        ),
        Loads(loads.index.to_numpy(np.int64), *loads.to_numpy(float).T, *np.zeros((2, len(loads)), complex)),
        Units(
            **dict.fromkeys(("bus", "regulated_bus", "named_bus"), units.bus.to_numpy(np.int64)),
            in_service=np.ones(len(units), bool),
            q_mvar=np.zeros(len(units)),
            q_weight=units.sn_mva.to_numpy(float),
            id=np.full(len(units), "1"),
            p_mw=units.p_mw.to_numpy(float).round(6),
            z_source_pu=1j * units.x_source_pu.to_numpy(float),
            is_wind=(units.type == "wind").to_numpy(),
            **{ours: units[theirs].to_numpy(float) for ours, theirs in _UNIT_COLUMNS.items()},
        ),
        slack=units.bus.tolist().index(net.ext_grid.bus.iloc[0]),
        dynamics=(),
    )
