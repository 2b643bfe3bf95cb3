"""Excitation systems with an alternator and a diode rectifier: EXAC1 (1981) and ESAC1A."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from tsa_engine.simulation.models.base import Known, Model, Real, Site, equation, require_positive
from tsa_engine.simulation.models.blocks import Blocks
from tsa_engine.simulation.models.curves import saturation
from tsa_engine.simulation.models.rotating import derive_exciter, regulate

_LIGHT, _HEAVY = 0.433, 0.75  # the loads at which the rectifier changes its mode
_LIGHT_DROP, _HEAVY_DROP = 0.577, 1.732


class Parameters(NamedTuple):
    tr_s: float
    tb_s: float
    tc_s: float
    ka: float
    ta_s: float
    va_max_pu: float  # the amplifier's limits, which EXAC1 calls VRMAX and VRMIN
    va_min_pu: float
    te_s: float
    kf_s: float
    tf_s: float
    kc: float
    kd: float
    ke: float
    e1_pu: float
    se1: float
    e2_pu: float
    se2: float
    vr_max_pu: float = math.inf
    vr_min_pu: float = -math.inf
    knee_pu: float = 0.0
    saturation_gain: float = 0.0


def derive(p: Parameters, _site: Site) -> Parameters:
    require_positive(p, "kc", or_zero=True)
    return derive_exciter(p)


def rectified(ve_pu: Real, load_pu: Real) -> Real:
    """The rectifier's output, VE FEX(load / VE), where the load is KC times the field current."""
    middle = np.sqrt(np.maximum(0.75 * ve_pu * ve_pu - load_pu * load_pu, 0.0))
    heavy = np.where(load_pu < _HEAVY * ve_pu, middle, np.maximum(_HEAVY_DROP * (ve_pu - load_pu), 0.0))
    return np.where(load_pu > _LIGHT * ve_pu, heavy, ve_pu - _LIGHT_DROP * np.maximum(load_pu, 0.0))


def _exciter_field(p: Parameters, ve_pu: Real, ifd_pu: Real) -> Real:
    return p.ke * ve_pu + saturation(ve_pu, p.knee_pu, p.saturation_gain) + p.kd * ifd_pu


def start(p: Parameters, known: Known) -> dict[str, Real]:
    efd = known["efd_pu"]
    load = p.kc * efd  # at rest the field's current equals its voltage
    light, middle = efd + _LIGHT_DROP * load, np.sqrt((efd**2 + load**2) / 0.75)
    ve = np.select(
        [load <= _LIGHT * light, load < _HEAVY * middle], [light, middle], efd / _HEAVY_DROP + load
    )
    return {"exciter_pu": ve, "v_ref_pu": known["vm_pu"] + _exciter_field(p, ve, efd) / p.ka}


@equation("efd_pu")
def exciter(
    p: Parameters, b: Blocks, vm_pu: Real, ifd_pu: Real, v_ref_pu: Real, vs_pu: Real = 0.0
) -> tuple[Real]:
    ve = b.state("exciter_pu", 0.0)
    field = _exciter_field(p, ve, ifd_pu)
    va = regulate(p, b, v_ref_pu + vs_pu, vm_pu, field, p.va_min_pu, p.va_max_pu)
    b.rates["exciter_pu"] = (b.limit(va, p.vr_min_pu, p.vr_max_pu) - field) / p.te_s
    return (rectified(ve, p.kc * ifd_pu) if p.kc else ve,)


_AMPLIFIER, _OUTPUT = ("va_min_pu", "va_max_pu"), ("vr_min_pu", "vr_max_pu")
_EXAC1 = Model("EXAC1", "exciter", Parameters, derive, start, (exciter,), limits=(_AMPLIFIER,))
_LAYOUT = " ".join([*_EXAC1.fields, "vr_max_pu", "vr_min_pu"])
MODELS = (
    _EXAC1,
    Model("ESAC1A", "exciter", Parameters, derive, start, (exciter,), _LAYOUT, limits=(_AMPLIFIER, _OUTPUT)),
)
