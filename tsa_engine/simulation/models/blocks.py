"""The blocks that models are built from. Each returns its output, then its state's derivative."""

from __future__ import annotations

import math

from tsa_engine.compiled import inlined
from tsa_engine.simulation.lanes import Phasor, Real, floor, maximum, minimum, phasor, spread, sqrt
from tsa_engine.simulation.models.base import require

_SINE = tuple((-1) ** k / math.factorial(2 * k + 1) for k in range(7, -1, -1))
_COSINE = tuple((-1) ** k / math.factorial(2 * k) for k in range(8, -1, -1))


@inlined
def rotation(angle_rad: Real) -> Phasor:
    """exp(j angle) to 2e-11, by Taylor series of the half angle: libm has no vector sine."""
    half = 0.5 * angle_rad - math.pi * floor(angle_rad * (0.5 / math.pi) + 0.5)
    square = half * half
    sine, cosine = spread(_SINE[0]), spread(_COSINE[0])
    for k in range(1, len(_SINE)):
        sine = sine * square + _SINE[k]
    for k in range(1, len(_COSINE)):
        cosine = cosine * square + _COSINE[k]
    sine = sine * half
    return phasor(1.0 - 2.0 * sine * sine, 2.0 * sine * cosine)


@inlined
def magnitude(value: Phasor) -> Real:
    return sqrt(value.real * value.real + value.imag * value.imag)


@inlined
def clip(value: Real, low: Real, high: Real) -> Real:
    return minimum(maximum(value, low), high)


@inlined
def lag(state: Real, signal: Real, t_s: float) -> tuple[Real, Real]:
    """1 / (1 + sT). With T = 0 the signal passes straight through."""
    if t_s == 0:
        return signal, spread(0.0)
    return state, (signal - state) / t_s


@inlined
def limited_lag(state: Real, signal: Real, t_s: float, low: Real, high: Real) -> tuple[Real, Real]:
    """A lag with non-windup limits. The equation must return the output under the state's name."""
    output, rate = lag(clip(state, low, high), signal, t_s)
    return clip(output, low, high), rate


@inlined
def lead_lag(state: Real, signal: Real, lead_s: float, lag_s: float) -> tuple[Real, Real]:
    """(1 + s lead) / (1 + s lag)."""
    lagged, rate = lag(state, signal, lag_s)
    return lagged + lead_s * rate, rate


@inlined
def washout(state: Real, signal: Real, gain_s: float, t_s: float) -> tuple[Real, Real]:
    """s gain / (1 + sT)."""
    rate = lag(state, signal, t_s)[1]
    return gain_s * rate, rate


@inlined
def saturation(value: Real, knee: float, gain: float) -> Real:
    """The extra excitation, S(value) times value, on the quadratic curve from `fit_saturation`."""
    excess = maximum(value - knee, 0.0)
    return gain * excess * excess


def fit_saturation(e1: float, s1: float, e2: float, s2: float) -> tuple[float, float]:
    """Knee and gain of the curve S(E) = gain (E - knee)^2 / E through two points."""
    (e1, s1), (e2, s2) = sorted([(e1, s1), (e2, s2)])
    if e1 == 0 or s2 == 0:
        return 0.0, 0.0
    require(0 < e1 < e2 and 0 <= s1 * e1 < s2 * e2, "its saturation must rise with voltage")
    ratio = math.sqrt(s1 * e1 / (s2 * e2))
    knee = (e1 - ratio * e2) / (1 - ratio)
    return knee, s2 * e2 / (e2 - knee) ** 2


@inlined
def swing(dw_pu: Real, pm_pu: Real, te_pu: Real, h_s: float, d_pu: float, f_hz: float) -> tuple[Real, Real]:
    """The derivatives of rotor angle (electrical rad/s) and of speed; `dw_pu` is speed minus one."""
    return 2 * math.pi * f_hz * dw_pu, (pm_pu - te_pu - d_pu * dw_pu) / (2 * h_s)


@inlined
def deadband(value: Real, low: float, high: float) -> Real:
    return value - clip(value, low, high)


@inlined
def limited_pi(
    state: Real, error: Real, kp: float, ki: float, low: Real, high: Real
) -> tuple[Real, Real, Real]:
    """Proportional plus integral with non-windup limits: its output, limited state and derivative."""
    integral = clip(state, low, high)
    return clip(integral + kp * error, low, high), integral, ki * error
