"""IEEET1: the 1968 IEEE type 1 excitation system, a DC exciter with rate feedback and constant limits."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from tsa_engine.simulation.lanes import Phasor, Real
from tsa_engine.simulation.models.base import Model, Nameplate, equation, require, require_positive
from tsa_engine.simulation.models.blocks import (
    fit_saturation,
    lag,
    limited_lag,
    magnitude,
    saturation,
    washout,
)


class Parameters(NamedTuple):
    tr_s: float
    ka: float
    ta_s: float
    vr_max_pu: float
    vr_min_pu: float
    ke: float
    te_s: float
    kf_s: float
    tf_s: float
    switch: float  # unused, as in PSS/E
    e1_pu: float
    se1: float
    e2_pu: float
    se2: float
    knee_pu: float = 0.0
    saturation_gain: float = 0.0


def derive(p: Parameters, _nameplate: Nameplate) -> Parameters:
    # PSS/E reads a zero in KE or VRMAX as "work it out", which is not done here.
    require_positive(p, "ka", "te_s", "vr_max_pu")
    require(p.ke != 0, "ke is 0; give its value")
    require_positive(p, "tr_s", "ta_s", "kf_s", "tf_s", or_zero=True)
    require(p.tf_s > 0 or p.kf_s == 0, "tf_s must be positive where kf_s is")
    require(p.vr_min_pu < p.vr_max_pu, "vr_min_pu must be below vr_max_pu")
    knee, gain = fit_saturation(p.e1_pu, p.se1, p.e2_pu, p.se2)
    return p._replace(knee_pu=knee, saturation_gain=gain)


def start(p: Parameters, known: Mapping[str, Phasor]) -> dict[str, Real]:
    efd, vm = known["efd_pu"], abs(known["v_pu"])
    vr = p.ke * efd + saturation(efd, p.knee_pu, p.saturation_gain)
    return {"v_sensed_pu": vm, "vr_pu": vr, "efd_lagged_pu": efd, "v_ref_pu": vm + vr / p.ka}


@equation("vr_pu", "d_v_sensed_pu", "d_vr_pu", "d_efd_pu", "d_efd_lagged_pu")
def exciter(
    p: Parameters,
    v_pu: Phasor,
    v_ref_pu: Real,
    v_sensed_pu: Real,
    vr_pu: Real,
    efd_pu: Real,
    efd_lagged_pu: Real,
) -> tuple[Real, ...]:
    sensed, d_sensed = lag(v_sensed_pu, magnitude(v_pu), p.tr_s)
    feedback, d_lagged = washout(efd_lagged_pu, efd_pu, p.kf_s, p.tf_s)
    vr, d_vr = limited_lag(vr_pu, p.ka * (v_ref_pu - sensed - feedback), p.ta_s, p.vr_min_pu, p.vr_max_pu)
    d_efd = (vr - p.ke * efd_pu - saturation(efd_pu, p.knee_pu, p.saturation_gain)) / p.te_s
    return vr, d_sensed, d_vr, d_efd, d_lagged


MODEL = Model("IEEET1", "exciter", Parameters, derive, start, (exciter,))
