"""GENROU: a round-rotor machine with two windings on each axis and quadratic saturation.

Stator transients and the effect of speed on stator voltage are left out, and x''q equals x''d, so the
network sees a voltage behind one fixed impedance. Phasors in the rotor's frame are q - jd.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from tsa_engine.compiled import inlined
from tsa_engine.simulation.lanes import Phasor, Real, conj, phasor, spread
from tsa_engine.simulation.models.base import Model, Nameplate, equation, require, require_positive
from tsa_engine.simulation.models.blocks import fit_saturation, magnitude, rotation, saturation, swing


class Parameters(NamedTuple):
    td1_s: float  # T'do
    td2_s: float  # T''do
    tq1_s: float
    tq2_s: float
    h_s: float
    d_pu: float
    xd_pu: float
    xq_pu: float
    xd1_pu: float
    xq1_pu: float
    x2_pu: float  # x''d
    xl_pu: float
    s10: float
    s12: float
    g_pu: float = 0.0
    b_pu: float = 0.0
    f_hz: float = 0.0
    knee_pu: float = 0.0
    saturation_gain: float = 0.0
    q_saturation: float = 0.0  # the q axis's saturation against the d axis's
    d_damper: float = 0.0  # the damper winding's share of the subtransient flux
    q_damper: float = 0.0
    d_coupling: float = 0.0  # how a change of damper flux acts on the transient winding
    q_coupling: float = 0.0


def derive(p: Parameters, nameplate: Nameplate) -> Parameters:
    require_positive(p, "td1_s", "td2_s", "tq1_s", "tq2_s", "h_s")
    require(
        0 <= p.xl_pu < p.x2_pu <= p.xd1_pu <= p.xd_pu and p.x2_pu <= p.xq1_pu <= p.xq_pu,
        "its reactances must be in the order xl < x'' <= x' <= x on both axes",
    )
    y_pu = 1 / complex(nameplate.z_source_pu.real, p.x2_pu)
    knee, gain = fit_saturation(1.0, p.s10, 1.2, p.s12)
    d_damper = (p.xd1_pu - p.x2_pu) / (p.xd1_pu - p.xl_pu)
    q_damper = (p.xq1_pu - p.x2_pu) / (p.xq1_pu - p.xl_pu)
    return p._replace(
        g_pu=y_pu.real,
        b_pu=y_pu.imag,
        f_hz=nameplate.f_hz,
        knee_pu=knee,
        saturation_gain=gain,
        q_saturation=(p.xq_pu - p.xl_pu) / (p.xd_pu - p.xl_pu),
        d_damper=d_damper,
        q_damper=q_damper,
        d_coupling=d_damper / (p.xd1_pu - p.xl_pu),
        q_coupling=q_damper / (p.xq1_pu - p.xl_pu),
    )


@inlined
def saturation_factor(p: Parameters, flux_pu: Phasor) -> Real:
    if p.saturation_gain == 0:
        return spread(0.0)
    size = magnitude(flux_pu)
    return saturation(size, p.knee_pu, p.saturation_gain) / size


def start(p: Parameters, known: Mapping[str, Phasor]) -> dict[str, Real]:
    emf = known["v_pu"] + known["i_pu"] / complex(p.g_pu, p.b_pu)
    se = saturation_factor(p, emf)
    delta = np.angle(emf * (1 + se * p.q_saturation) + 1j * (p.xq_pu - p.x2_pu) * known["i_pu"])
    flux, current = emf * np.exp(-1j * delta), known["i_pu"] * np.exp(-1j * delta)
    iq, id_ = current.real, -current.imag
    eq1 = flux.real + (p.xd1_pu - p.x2_pu) * id_
    ed1 = -flux.imag - (p.xq1_pu - p.x2_pu) * iq
    return {
        "delta_rad": delta,
        "dw_pu": 0.0,
        "eq1_pu": eq1,
        "ed1_pu": ed1,
        "psi_kd_pu": eq1 - (p.xd1_pu - p.xl_pu) * id_,
        "psi_kq_pu": ed1 + (p.xq1_pu - p.xl_pu) * iq,
        "efd_pu": flux.real * (1 + se) + (p.xd_pu - p.x2_pu) * id_,
        "pm_pu": (flux * np.conj(current)).real,
    }


@equation("source_pu", "flux_pu", "q_axis")
def source(
    p: Parameters, delta_rad: Real, eq1_pu: Real, ed1_pu: Real, psi_kd_pu: Real, psi_kq_pu: Real
) -> tuple[Phasor, ...]:
    flux = phasor(eq1_pu + p.d_damper * (psi_kd_pu - eq1_pu), p.q_damper * (ed1_pu - psi_kq_pu) - ed1_pu)
    q_axis = rotation(delta_rad)
    return flux * q_axis * complex(p.g_pu, p.b_pu), flux, q_axis


@equation("d_delta_rad", "d_dw_pu", "d_eq1_pu", "d_ed1_pu", "d_psi_kd_pu", "d_psi_kq_pu")
def rotor(
    p: Parameters,
    flux_pu: Phasor,
    q_axis: Phasor,
    v_pu: Phasor,
    dw_pu: Real,
    eq1_pu: Real,
    ed1_pu: Real,
    psi_kd_pu: Real,
    psi_kq_pu: Real,
    efd_pu: Real,
    pm_pu: Real,
) -> tuple[Real, ...]:
    current = (flux_pu - v_pu * conj(q_axis)) * complex(p.g_pu, p.b_pu)
    iq, id_ = current.real, -current.imag
    se = saturation_factor(p, flux_pu)
    d_drive = eq1_pu - psi_kd_pu - (p.xd1_pu - p.xl_pu) * id_
    q_drive = ed1_pu - psi_kq_pu + (p.xq1_pu - p.xl_pu) * iq
    field = eq1_pu + (p.xd_pu - p.xd1_pu) * (id_ + p.d_coupling * d_drive) + se * flux_pu.real
    q_winding = (
        ed1_pu + (p.xq_pu - p.xq1_pu) * (p.q_coupling * q_drive - iq) - se * p.q_saturation * flux_pu.imag
    )
    d_delta, d_dw = swing(dw_pu, pm_pu, (flux_pu * conj(current)).real, p.h_s, p.d_pu, p.f_hz)
    return (
        d_delta,
        d_dw,
        (efd_pu - field) / p.td1_s,
        -q_winding / p.tq1_s,
        d_drive / p.td2_s,
        q_drive / p.tq2_s,
    )


MODEL = Model("GENROU", "machine", Parameters, derive, start, (rotor,), source)
