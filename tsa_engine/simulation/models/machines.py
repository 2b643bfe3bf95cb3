"""Synchronous machines: GENCLS, the round-rotor GENROU and GENROE, and the salient-pole GENSAL and GENSAE.

Stator transients and the effect of speed on stator voltage are left out, and x''q equals x''d, so the network
sees a voltage behind one fixed impedance. Phasors in the rotor's frame are q - jd.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from tsa_engine.simulation.models.base import (
    Known,
    Model,
    Phasor,
    Real,
    Site,
    equation,
    indispensable,
    require,
    require_positive,
)
from tsa_engine.simulation.models.blocks import Blocks
from tsa_engine.simulation.models.curves import fit_saturation, power, rotation, saturation
from tsa_engine.simulation.tracing import phasor

_RIGID_PU = 1e-6j  # behind an infinite bus that is given no impedance


@equation()
def swing(p: Any, b: Blocks, pm_pu: Real, te_pu: Real) -> None:
    """The angle is in electrical radians, and `dw_pu` is speed minus one."""
    if p.h_s < math.inf:
        dw = b.state("dw_pu")
        b.rates["delta_rad"] = 2 * math.pi * p.f_hz * dw
        b.rates["dw_pu"] = (pm_pu - te_pu - p.d_pu * dw if p.d_pu else pm_pu - te_pu) / (2 * p.h_s)


class Classical(NamedTuple):
    h_s: float  # 0 in a record, and infinite here, for an infinite bus
    d_pu: float
    g_pu: float = 0.0
    b_pu: float = 0.0
    f_hz: float = 0.0


def derive_classical(p: Classical, site: Site) -> Classical:
    if p.h_s:
        require_positive(p, "h_s")
    z_pu = site.z_source_pu or (0 if p.h_s else _RIGID_PU)
    require(z_pu != 0 and z_pu.imag >= 0, "the network data give it no source reactance")
    y_pu = 1 / z_pu
    return p._replace(h_s=p.h_s or math.inf, g_pu=y_pu.real, b_pu=y_pu.imag, f_hz=site.grid.f_hz)


def start_classical(p: Classical, known: Known) -> dict[str, Real]:
    emf = known["v_pu"] + known["i_pu"] / complex(p.g_pu, p.b_pu)
    pm = (emf * np.conj(known["i_pu"])).real
    return {"delta_rad": np.angle(emf), "dw_pu": 0.0, "emf_size_pu": abs(emf), "pm_pu": pm}


@equation("source_pu", "emf_pu")
def classical_source(p: Classical, b: Blocks, emf_size_pu: Real) -> tuple[Phasor, ...]:
    emf = emf_size_pu * rotation(b.state("delta_rad"))
    return emf * complex(p.g_pu, p.b_pu), emf


@equation("te_pu")
def classical_torque(_p: Classical, _b: Blocks, emf_pu: Phasor, i_pu: Phasor) -> tuple[Real]:
    return ((emf_pu * np.conj(i_pu)).real,)


class Wound(NamedTuple):
    td1_s: float  # T'do
    td2_s: float  # T''do
    tq2_s: float
    h_s: float
    d_pu: float
    xd_pu: float
    xq_pu: float
    xd1_pu: float
    x2_pu: float  # x''d
    xl_pu: float
    s10: float
    s12: float
    tq1_s: float = 0.0
    xq1_pu: float = 0.0
    is_salient: bool = False  # with one winding on the q axis
    is_exponential: bool = False  # its saturation; otherwise quadratic
    g_pu: float = 0.0
    b_pu: float = 0.0
    f_hz: float = 0.0
    knee_pu: float = 0.0
    saturation_gain: float = 0.0
    exponent: float = 0.0

    @property
    def saturates_on_field(self) -> bool:
        """GENSAL saturates with e'q and on the d axis only; the others with the air-gap flux."""
        return self.is_salient and not self.is_exponential

    @property
    def q_saturation(self) -> float:
        """The q axis's saturation against the d axis's."""
        return 0.0 if self.saturates_on_field else (self.xq_pu - self.xl_pu) / (self.xd_pu - self.xl_pu)

    def damper_share(self, x1_pu: float) -> float:
        """Of the subtransient flux, on the axis that has this transient reactance."""
        return (x1_pu - self.x2_pu) / (x1_pu - self.xl_pu)


def derive_wound(p: Wound, site: Site) -> Wound:
    require_positive(p, "td1_s", "h_s", "xd_pu", "xq_pu", "xd1_pu")
    p = indispensable(p, td1_s=5.0, td2_s=0.03, tq2_s=0.05)
    require(p.xd1_pu <= p.xd_pu, "x'd is above xd", xd1_pu=p.xd_pu)
    require(0 < p.x2_pu <= p.xd1_pu, "x'' is not between 0 and x'd", x2_pu=0.8 * p.xd1_pu)
    require(0 <= p.xl_pu < p.x2_pu, "xl is not between 0 and x''", xl_pu=0.8 * p.x2_pu)
    require(p.x2_pu <= p.xq_pu, "xq is below x''", xq_pu=p.x2_pu)
    if p.is_salient or p.tq1_s == 0:
        p = p._replace(tq1_s=p.tq2_s, xq1_pu=p.x2_pu, tq2_s=0.0)
    else:
        p = indispensable(p, tq1_s=1.0)
        require(p.xq1_pu <= p.xq_pu, "x'q is above xq", xq1_pu=p.xq_pu)
        require(p.x2_pu <= p.xq1_pu, "x'q is below x''", xq1_pu=p.x2_pu)
    knee, gain = fit_saturation(1.0, p.s10, 1.2, p.s12, s10=0.0, s12=0.0)
    y_pu = 1 / complex(site.z_source_pu.real, p.x2_pu)
    p = p._replace(g_pu=y_pu.real, b_pu=y_pu.imag, f_hz=site.grid.f_hz)
    if p.is_exponential:
        return p._replace(exponent=math.log(p.s12 / p.s10, 1.2)) if gain else p._replace(s10=0.0)
    return p._replace(knee_pu=knee, saturation_gain=gain)


def _saturation_factor(p: Wound, flux_pu: Phasor) -> Real:
    if p.is_exponential:
        return p.s10 * power(abs(flux_pu), p.exponent) if p.s10 else 0.0
    if p.saturates_on_field or p.saturation_gain == 0:
        return 0.0
    size = np.maximum(abs(flux_pu), 1e-9)
    return saturation(size, p.knee_pu, p.saturation_gain) / size


def _field_saturation(p: Wound, factor: Real, flux_pu: Phasor, eq1_pu: Real) -> Real:
    return saturation(eq1_pu, p.knee_pu, p.saturation_gain) if p.saturates_on_field else factor * flux_pu.real


def start_wound(p: Wound, known: Known) -> dict[str, Real]:
    emf = known["v_pu"] + known["i_pu"] / complex(p.g_pu, p.b_pu)
    se = _saturation_factor(p, emf)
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
        "efd_pu": flux.real + (p.xd_pu - p.x2_pu) * id_ + _field_saturation(p, se, flux, eq1),
        "pm_pu": (flux * np.conj(current)).real,
    }


@equation("source_pu", "flux_pu", "q_axis")
def wound_source(p: Wound, b: Blocks) -> tuple[Phasor, ...]:
    eq1, ed1 = b.state("eq1_pu"), b.state("ed1_pu")
    on_d = eq1 + p.damper_share(p.xd1_pu) * (b.state("psi_kd_pu") - eq1)
    on_q = p.damper_share(p.xq1_pu) * (ed1 - b.state("psi_kq_pu")) - ed1 if p.tq2_s else -ed1
    flux, q_axis = phasor(on_d, on_q), rotation(b.state("delta_rad"))
    return flux * q_axis * complex(p.g_pu, p.b_pu), flux, q_axis


@equation("ifd_pu", "te_pu")
def windings(p: Wound, b: Blocks, flux_pu: Phasor, q_axis: Phasor, v_pu: Phasor) -> tuple[Real, ...]:
    current = (flux_pu - v_pu * np.conj(q_axis)) * complex(p.g_pu, p.b_pu)
    eq1, ed1, iq, id_ = b.state("eq1_pu"), b.state("ed1_pu"), current.real, -current.imag
    d_drive = eq1 - b.state("psi_kd_pu") - (p.xd1_pu - p.xl_pu) * id_
    b.rates["psi_kd_pu"] = d_drive / p.td2_s
    d_reaction = id_ + p.damper_share(p.xd1_pu) / (p.xd1_pu - p.xl_pu) * d_drive
    q_reaction = -iq
    if p.tq2_s:
        q_drive = ed1 - b.state("psi_kq_pu") + (p.xq1_pu - p.xl_pu) * iq
        b.rates["psi_kq_pu"] = q_drive / p.tq2_s
        q_reaction = p.damper_share(p.xq1_pu) / (p.xq1_pu - p.xl_pu) * q_drive - iq
    field, q_winding = eq1 + (p.xd_pu - p.xd1_pu) * d_reaction, ed1 + (p.xq_pu - p.xq1_pu) * q_reaction
    if p.saturation_gain or p.s10:
        se = _saturation_factor(p, flux_pu)
        field = field + _field_saturation(p, se, flux_pu, eq1)
        q_winding = q_winding - se * p.q_saturation * flux_pu.imag
    b.rates["ed1_pu"] = q_winding / -p.tq1_s
    return field, (flux_pu * np.conj(current)).real


@equation()
def field_winding(p: Wound, b: Blocks, efd_pu: Real, ifd_pu: Real) -> None:
    b.rates["eq1_pu"] = (efd_pu - ifd_pu) / p.td1_s


def _wound(name: str, is_salient: bool, is_exponential: bool) -> Model:
    layout = "td1_s td2_s tq1_s tq2_s h_s d_pu xd_pu xq_pu xd1_pu xq1_pu x2_pu xl_pu s10 s12"
    return Model(
        name,
        "machine",
        Wound,
        derive_wound,
        start_wound,
        (windings, field_winding, swing),
        layout.replace("tq1_s", "").replace("xq1_pu", "") if is_salient else layout,
        {"is_salient": is_salient, "is_exponential": is_exponential},
        wound_source,
    )


MODELS = (
    Model(
        "GENCLS",
        "machine",
        Classical,
        derive_classical,
        start_classical,
        (classical_torque, swing),
        source=classical_source,
    ),
    _wound("GENROU", is_salient=False, is_exponential=False),
    _wound("GENROE", is_salient=False, is_exponential=True),
    _wound("GENSAL", is_salient=True, is_exponential=False),
    _wound("GENSAE", is_salient=True, is_exponential=True),
)
