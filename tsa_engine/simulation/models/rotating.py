"""What DC and AC excitation systems share: a regulator that drives the field of a saturating exciter."""

from __future__ import annotations

from typing import Any

from tsa_engine.simulation.models.base import Real, indispensable, require, require_positive
from tsa_engine.simulation.models.blocks import Blocks
from tsa_engine.simulation.models.curves import fit_saturation


def check_regulator(p: Any) -> None:
    """Static exciters' too."""
    require_positive(p, "ka")
    require_positive(p, "tr_s", "ta_s", "tb_s", "tc_s", "kf_s", "tf_s", or_zero=True)
    require(p.tf_s > 0 or p.kf_s == 0, "its rate feedback has a gain but no time constant", kf_s=0.0)


def derive_exciter(p: Any) -> Any:
    check_regulator(p)
    knee, gain = fit_saturation(p.e1_pu, p.se1, p.e2_pu, p.se2, se1=0.0, se2=0.0)
    return indispensable(p, te_s=0.02)._replace(knee_pu=knee, saturation_gain=gain)


def regulate(
    p: Any, b: Blocks, order_pu: Real, vm_pu: Real, fed_back_pu: Real, low: Real, high: Real
) -> Real:
    """Transducer, rate feedback, lead-lag and amplifier."""
    error = order_pu - b.lag(vm_pu, p.tr_s) - b.washout(fed_back_pu, p.kf_s, p.tf_s)
    return b.lag(p.ka * b.lead_lag(error, p.tc_s, p.tb_s), p.ta_s, low, high)
