"""GENCLS: the classical machine, a voltage of constant size behind the unit's source impedance."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from tsa_engine.simulation.lanes import Phasor, Real, conj
from tsa_engine.simulation.models.base import Model, Nameplate, equation, require_positive
from tsa_engine.simulation.models.blocks import rotation, swing


class Parameters(NamedTuple):
    h_s: float
    d_pu: float
    g_pu: float = 0.0
    b_pu: float = 0.0
    f_hz: float = 0.0


def derive(p: Parameters, nameplate: Nameplate) -> Parameters:
    require_positive(p, "h_s")
    y_pu = 1 / nameplate.z_source_pu
    return p._replace(g_pu=y_pu.real, b_pu=y_pu.imag, f_hz=nameplate.f_hz)


def start(p: Parameters, known: Mapping[str, Phasor]) -> dict[str, Real]:
    emf = known["v_pu"] + known["i_pu"] / complex(p.g_pu, p.b_pu)
    pm = (emf * np.conj(known["i_pu"])).real
    return {"delta_rad": np.angle(emf), "dw_pu": 0.0, "emf_size_pu": abs(emf), "pm_pu": pm}


@equation("source_pu", "emf_pu")
def source(p: Parameters, delta_rad: Real, emf_size_pu: Real) -> tuple[Phasor, ...]:
    emf = emf_size_pu * rotation(delta_rad)
    return emf * complex(p.g_pu, p.b_pu), emf


@equation("d_delta_rad", "d_dw_pu")
def rotor(p: Parameters, emf_pu: Phasor, v_pu: Phasor, dw_pu: Real, pm_pu: Real) -> tuple[Real, ...]:
    current = (emf_pu - v_pu) * complex(p.g_pu, p.b_pu)
    return swing(dw_pu, pm_pu, (emf_pu * conj(current)).real, p.h_s, p.d_pu, p.f_hz)


MODEL = Model("GENCLS", "machine", Parameters, derive, start, (rotor,), source)
