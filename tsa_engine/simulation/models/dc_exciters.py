"""Excitation systems with a DC exciter: IEEET1 (1968), IEEEX1 and EXDC2 (1981), ESDC1A and ESDC2A."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from tsa_engine.simulation.models.base import Known, Model, Real, Site, equation, require
from tsa_engine.simulation.models.blocks import Blocks
from tsa_engine.simulation.models.curves import saturation
from tsa_engine.simulation.models.rotating import derive_exciter, regulate


class Parameters(NamedTuple):
    tr_s: float
    ka: float
    ta_s: float
    vr_max_pu: float  # 0: what holds the exciter at its higher saturation point
    vr_min_pu: float
    ke: float  # 0: what leaves the regulator at a tenth of its ceiling at the start
    te_s: float
    kf_s: float
    tf_s: float
    switch: float  # unused, as in PSS/E
    e1_pu: float
    se1: float
    e2_pu: float
    se2: float
    tb_s: float = 0.0
    tc_s: float = 0.0
    is_bus_fed: bool = False  # the regulator's limits follow the terminal voltage
    efd_min_pu: float = -math.inf
    knee_pu: float = 0.0
    saturation_gain: float = 0.0


def derive(p: Parameters, _site: Site) -> Parameters:
    p = derive_exciter(p)
    if p.vr_max_pu == 0:
        efd_pu, se = max((p.e1_pu, p.se1), (p.e2_pu, p.se2))
        ceiling_pu = (se + max(p.ke, 0.0)) * efd_pu
        require(ceiling_pu > 0, "VRMAX is 0, with no saturation data to work it out from", vr_max_pu=5.0)
        p = p._replace(vr_max_pu=ceiling_pu, vr_min_pu=-ceiling_pu)
    return p


def start(p: Parameters, known: Known) -> dict[str, Real]:
    efd = known["efd_pu"]
    extra = saturation(efd, p.knee_pu, p.saturation_gain)
    ke = p.ke or (p.vr_max_pu / 10 - extra) / np.maximum(efd, 1e-6)
    return {"exciter_pu": efd, "ke": ke, "v_ref_pu": known["vm_pu"] + (ke * efd + extra) / p.ka}


@equation("efd_pu")
def exciter(
    p: Parameters, b: Blocks, vm_pu: Real, v_ref_pu: Real, ke: Real, vs_pu: Real = 0.0
) -> tuple[Real]:
    efd, supply = b.state("exciter_pu", p.efd_min_pu), vm_pu if p.is_bus_fed else 1.0
    vr = regulate(p, b, v_ref_pu + vs_pu, vm_pu, efd, p.vr_min_pu * supply, p.vr_max_pu * supply)
    b.rates["exciter_pu"] = (vr - ke * efd - saturation(efd, p.knee_pu, p.saturation_gain)) / p.te_s
    return (efd,)


_WITH_LEAD_LAG = "tr_s ka ta_s tb_s tc_s vr_max_pu vr_min_pu ke te_s kf_s tf_s switch e1_pu se1 e2_pu se2"
_FAMILY: dict[str, tuple[str, dict[str, float]]] = {
    "IEEET1": ("", {}),
    "IEEEX1": (_WITH_LEAD_LAG, {}),
    "EXDC2": (_WITH_LEAD_LAG, {"is_bus_fed": True}),
    "ESDC1A": (_WITH_LEAD_LAG, {"efd_min_pu": 0.0}),
    "ESDC2A": (_WITH_LEAD_LAG, {"efd_min_pu": 0.0, "is_bus_fed": True}),
}
MODELS = tuple(
    Model(name, "exciter", Parameters, derive, start, (exciter,), *own, limits=(("vr_min_pu", "vr_max_pu"),))
    for name, own in _FAMILY.items()
)
