"""Excitation systems with no rotating exciter: SEXS, and the bus-fed EXST1 (1981) and ESST1A."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from tsa_engine.simulation.models.base import Known, Model, Real, Site, equation, require, require_positive
from tsa_engine.simulation.models.blocks import Blocks, direct_gain
from tsa_engine.simulation.models.rotating import check_regulator


class Simplified(NamedTuple):
    lead_ratio: float  # TA / TB
    tb_s: float
    ka: float
    te_s: float
    efd_min_pu: float
    efd_max_pu: float


def derive_simplified(p: Simplified, _site: Site) -> Simplified:
    require_positive(p, "ka")
    require_positive(p, "lead_ratio", "tb_s", "te_s", or_zero=True)
    return p


def start_simplified(p: Simplified, known: Known) -> dict[str, Real]:
    return {"v_ref_pu": known["vm_pu"] + known["efd_pu"] / p.ka}


@equation("efd_pu")
def simplified(p: Simplified, b: Blocks, vm_pu: Real, v_ref_pu: Real, vs_pu: Real = 0.0) -> tuple[Real]:
    error = b.lead_lag(v_ref_pu + vs_pu - vm_pu, p.lead_ratio * p.tb_s, p.tb_s)
    return (b.lag(p.ka * error, p.te_s, p.efd_min_pu, p.efd_max_pu),)


class BusFed(NamedTuple):
    tr_s: float
    vi_max_pu: float
    vi_min_pu: float
    tc_s: float
    tb_s: float
    ka: float
    ta_s: float
    vr_max_pu: float
    vr_min_pu: float
    kc: float
    kf_s: float
    tf_s: float
    limiter_input: float = 1  # UEL; unused, since no under-excitation limiter is modelled
    stabiliser_input: float = 1  # VOS: 1 at the error, 2 after the amplifier
    tc1_s: float = 0.0
    tb1_s: float = 0.0
    va_max_pu: float = math.inf
    va_min_pu: float = -math.inf
    klr: float = 0.0
    ilr_pu: float = 0.0
    is_1981: bool = False  # its lower limit falls with field current too


def derive_bus_fed(p: BusFed, _site: Site) -> BusFed:
    check_regulator(p)
    require_positive(p, "tc1_s", "tb1_s", "klr", or_zero=True)
    require(p.stabiliser_input in (1, 2), "VOS is neither 1 nor 2", stabiliser_input=1)
    return p


def _field_limiter(p: BusFed, ifd_pu: Real) -> Real:
    return p.klr * np.maximum(ifd_pu - p.ilr_pu, 0.0) if p.klr else 0.0


def start_bus_fed(p: BusFed, known: Known) -> dict[str, Real]:
    return {"v_ref_pu": known["vm_pu"] + (known["efd_pu"] + _field_limiter(p, known["efd_pu"])) / p.ka}


@equation("efd_pu")
def bus_fed(
    p: BusFed, b: Blocks, vm_pu: Real, ifd_pu: Real, v_ref_pu: Real, vs_pu: Real = 0.0
) -> tuple[Real]:
    early_pu, late_pu = (vs_pu, 0.0) if p.stabiliser_input == 1 else (0.0, vs_pu)
    error_pu = v_ref_pu + early_pu - b.lag(vm_pu, p.tr_s)

    def regulator(b: Blocks, feedback_pu: Real) -> Real:
        error = b.limit(error_pu - feedback_pu, p.vi_min_pu, p.vi_max_pu)
        error = b.lead_lag(b.lead_lag(error, p.tc_s, p.tb_s), p.tc1_s, p.tb1_s)
        return b.lag(p.ka * error, p.ta_s, p.va_min_pu, p.va_max_pu) + late_pu - _field_limiter(p, ifd_pu)

    direct = p.ka * direct_gain(p.tc_s, p.tb_s) * direct_gain(p.tc1_s, p.tb1_s) * direct_gain(0.0, p.ta_s)
    order = b.rate_feedback(regulator, direct, p.kf_s, p.tf_s)
    drop = p.kc * ifd_pu
    return (b.limit(order, vm_pu * p.vr_min_pu - (drop if p.is_1981 else 0.0), vm_pu * p.vr_max_pu - drop),)


_LIMITS = (("vi_min_pu", "vi_max_pu"), ("vr_min_pu", "vr_max_pu"))
MODELS = (
    Model(
        "SEXS",
        "exciter",
        Simplified,
        derive_simplified,
        start_simplified,
        (simplified,),
        limits=(("efd_min_pu", "efd_max_pu"),),
    ),
    Model(
        "EXST1",
        "exciter",
        BusFed,
        derive_bus_fed,
        start_bus_fed,
        (bus_fed,),
        "",
        {"is_1981": True},
        limits=_LIMITS,
    ),
    Model(
        "ESST1A",
        "exciter",
        BusFed,
        derive_bus_fed,
        start_bus_fed,
        (bus_fed,),
        "limiter_input stabiliser_input tr_s vi_max_pu vi_min_pu tc_s tb_s tc1_s tb1_s ka ta_s "
        "va_max_pu va_min_pu vr_max_pu vr_min_pu kc kf_s tf_s klr ilr_pu",
        limits=(*_LIMITS, ("va_min_pu", "va_max_pu")),
    ),
)
