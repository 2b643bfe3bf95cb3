"""The functions without memory that models are built from. libm has no vector versions, hence the series."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from tsa_engine.simulation.models.base import Phasor, Real, require
from tsa_engine.simulation.tracing import phasor

_SINE = [(-1) ** k / math.factorial(2 * k + 1) for k in range(8)]
_COSINE = [(-1) ** k / math.factorial(2 * k) for k in range(9)]
_ARTANH = [1 / (2 * k + 1) for k in range(5)]
_EXPONENTIAL = [1 / math.factorial(k) for k in range(8)]


def _series(terms: Sequence[float], x: Real) -> Real:
    total = terms[-1]
    for term in reversed(terms[:-1]):
        total = total * x + term
    return total


def rotation(angle_rad: Real) -> Phasor:
    """exp(j angle) to 2e-11, from the half angle."""
    half = 0.5 * angle_rad - math.pi * np.floor(angle_rad * (0.5 / math.pi) + 0.5)
    sine, cosine = _series(_SINE, half * half) * half, _series(_COSINE, half * half)
    return phasor(1.0 - 2.0 * sine * sine, 2.0 * sine * cosine)


def power(base: Real, exponent: float) -> Real:
    """For a base near 1, as a flux is."""
    root = np.sqrt(np.sqrt(base))
    ratio = (root - 1.0) / (root + 1.0)
    logarithm = np.maximum(8 * exponent * ratio * _series(_ARTANH, ratio * ratio), -32.0)
    result = _series(_EXPONENTIAL, logarithm / 32)
    for _ in range(5):
        result = result * result
    return result


def clip(value: Real, low: Real, high: Real) -> Real:
    if not (isinstance(low, float) and low == -math.inf):
        value = np.maximum(value, low)
    return value if isinstance(high, float) and high == math.inf else np.minimum(value, high)


def interpolate(x: Real, points: Sequence[tuple[float, float]]) -> Real:
    """Straight lines through the points, level beyond the first and last."""
    y: Real = points[0][1]
    for (x1, y1), (x2, y2) in pairwise(points):
        y = y + (y2 - y1) * clip((x - x1) / max(x2 - x1, 1e-6), 0.0, 1.0)
    return y


def saturation(value: Real, knee: float, gain: float) -> Real:
    """The extra excitation, S(value) times value, on the quadratic curve from `fit_saturation`."""
    if gain == 0:
        return 0.0
    excess = np.maximum(value - knee, 0.0)
    return gain * excess * excess


def fit_saturation(e1: float, s1: float, e2: float, s2: float, **mend: float) -> tuple[float, float]:
    """Knee and gain of the curve S(E) = gain (E - knee)^2 / E through two points. A zero means none."""
    (e1, s1), (e2, s2) = sorted([(e1, s1), (e2, s2)])
    if 0 in (e1, s1, s2):
        return 0.0, 0.0
    require(0 < e1 < e2 and 0 < s1 * e1 < s2 * e2, "its saturation does not rise with voltage", **mend)
    ratio = math.sqrt(s1 * e1 / (s2 * e2))
    knee = (e1 - ratio * e2) / (1 - ratio)
    return knee, s2 * e2 / (e2 - knee) ** 2
