"""REPCA1: the WECC generic plant controller, which gives a converter control its power and voltage orders."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from tsa_engine.simulation.models.base import (
    Known,
    Metered,
    Model,
    Phasor,
    Real,
    Site,
    equation,
    require,
    require_positive,
)
from tsa_engine.simulation.models.blocks import Blocks


class Parameters(NamedTuple):
    remote_bus: float
    from_bus: float  # of the monitored branch; 0: the unit's own output is monitored
    to_bus: float
    circuit_id: float | str
    compensates_line_drop: float  # VCFlag; otherwise it has reactive droop
    holds_voltage: float  # RefFlag; otherwise reactive power
    follows_frequency: float  # Fflag
    filter_s: float
    kp: float
    ki: float
    lead_s: float
    lag_s: float
    freeze_pu: float
    rc_pu: float
    xc_pu: float
    kc: float
    error_max_pu: float
    error_min_pu: float
    band_low_pu: float
    band_high_pu: float
    q_max_pu: float
    q_min_pu: float
    kpg: float
    kig: float
    tp_s: float
    f_band_low_pu: float
    f_band_high_pu: float
    p_error_max_pu: float
    p_error_min_pu: float
    p_max_pu: float
    p_min_pu: float
    tg_s: float
    droop_down: float
    droop_up: float
    f_hz: float = 0.0


def derive(p: Parameters, site: Site) -> Parameters:
    require_positive(p, "filter_s", "lag_s", "tp_s", "tg_s", or_zero=True)
    for low, high in (("band_low_pu", "band_high_pu"), ("f_band_low_pu", "f_band_high_pu")):
        mend = {low: -abs(getattr(p, low)), high: abs(getattr(p, high))}
        require(getattr(p, low) <= 0 <= getattr(p, high), "a deadband does not include zero", **mend)
    return p._replace(f_hz=site.grid.f_hz)


def monitored_branch(p: Parameters, site: Site) -> int | None:
    return site.branch(p.from_bus, p.to_bus, p.circuit_id) if p.from_bus and p.to_bus else None


def links(p: Parameters, site: Site) -> dict[str, Metered]:
    found = site.remote_voltage(p.remote_bus, "plant_v_pu")
    if (branch := monitored_branch(p, site)) is not None:
        bus = site.grid.bus_index(int(p.from_bus))
        found |= {"branch_v_pu": Metered((bus,), (1.0,)), "branch_i_pu": site.current_into(branch, bus)}
    return found


@equation("regulated_v_pu", "regulated_pu", "monitored_p_pu")
def measure(
    p: Parameters,
    _b: Blocks,
    v_pu: Phasor,
    i_pu: Phasor,
    plant_v_pu: Phasor = None,
    branch_v_pu: Phasor = None,
    branch_i_pu: Phasor = None,
) -> tuple[Real, ...]:
    voltage = v_pu if plant_v_pu is None else plant_v_pu
    current = i_pu if branch_i_pu is None else branch_i_pu
    flow = (v_pu if branch_v_pu is None else branch_v_pu) * np.conj(current)
    if not p.holds_voltage:
        return voltage, flow.imag, flow.real
    if p.compensates_line_drop:
        return voltage, abs(voltage - current * complex(p.rc_pu, p.xc_pu)), flow.real
    return voltage, abs(voltage) + p.kc * flow.imag, flow.real


def start(p: Parameters, known: Known) -> dict[str, Real]:
    measured = dict(known)
    measure.apply(p, None, measured)
    return {
        "regulated_ref_pu": measured["regulated_pu"],
        "monitored_ref_pu": measured["monitored_p_pu"],
        "plant_q_pu": known["q_ref_pu"],
        "plant_p_pu": known["p_ref_pu"],
        "p_schedule_pu": known["p_ref_pu"],
        "bus_angle_rad": np.angle(measured["regulated_v_pu"]),
    }


@equation("q_ref_pu")
def reactive(
    p: Parameters, b: Blocks, regulated_v_pu: Phasor, regulated_pu: Real, regulated_ref_pu: Real
) -> tuple[Real]:
    error = b.deadband(regulated_ref_pu - b.lag(regulated_pu, p.filter_s), p.band_low_pu, p.band_high_pu)
    error = b.limit(error, p.error_min_pu, p.error_max_pu)
    free = np.where(abs(regulated_v_pu) < p.freeze_pu, 0.0, 1.0)
    return (
        b.lead_lag(b.pi("plant_q_pu", error, p.kp, p.ki, p.q_min_pu, p.q_max_pu, free), p.lead_s, p.lag_s),
    )


@equation("p_ref_pu")
def active(
    p: Parameters,
    b: Blocks,
    regulated_v_pu: Phasor,
    monitored_p_pu: Real,
    monitored_ref_pu: Real,
    p_schedule_pu: Real,
) -> tuple[Real]:
    if not p.follows_frequency:
        return (p_schedule_pu,)
    error = monitored_ref_pu - b.lag(monitored_p_pu, p.tp_s)
    if p.droop_down or p.droop_up:
        low = b.deadband(
            -b.frequency("bus_angle_rad", regulated_v_pu, p.f_hz), p.f_band_low_pu, p.f_band_high_pu
        )
        error = error + np.minimum(p.droop_down * low, 0.0) + np.maximum(p.droop_up * low, 0.0)
    error = b.limit(error, p.p_error_min_pu, p.p_error_max_pu)
    return (b.lag(b.pi("plant_p_pu", error, p.kpg, p.kig, p.p_min_pu, p.p_max_pu), p.tg_s),)


MODELS = (
    Model(
        "REPCA1",
        "plant control",
        Parameters,
        derive,
        start,
        (measure, reactive, active),
        links=links,
        limits=tuple((f"{x}_min_pu", f"{x}_max_pu") for x in ("q", "p", "error", "p_error")),
    ),
)
