"""The blocks with memory or limits that models are built from."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tsa_engine.simulation.models.base import NEGLIGIBLE_S, Phasor, Real
from tsa_engine.simulation.models.curves import clip, rotation

DERIVATIVE_FILTER_S = 0.04  # on a bus's frequency, and on the rate of change of its voltage
Path = Callable[["Blocks", Real], Real]


class Blocks:
    """One evaluation of a unit. Each block returns its output, and notes its state's derivative in `rates`.

    States are read from `values`. An integrator's has a name, under which a `start` function sets it. A
    filter's is known by the order of the calls; while it has no value yet, it starts at rest on its input.
    """

    def __init__(self, values: dict[Any, Any], limited: bool = True) -> None:
        self.values = values
        self.rates: dict[Any, Real] = {}
        self.moved: dict[Any, Real] = {}  # states put back within their limits, so that they do not wind up
        self._limited, self._filters = limited, 0

    def state(self, name: Any, low: Real = -math.inf, high: Real = math.inf) -> Real:
        value = self.limit(self.values[name], low, high)
        if value is not self.values[name]:
            self.moved[name] = value
        return value

    def limit(self, signal: Real, low: Real, high: Real) -> Real:
        return clip(signal, low, high) if self._limited else signal

    def deadband(self, signal: Real, low: float, high: float) -> Real:
        return signal - clip(signal, low, high) if self._limited and low < high else signal

    def lag(
        self,
        signal: Real,
        t_s: float,
        low: Real = -math.inf,
        high: Real = math.inf,
        restrain: Callable[[Real], Real] = lambda rate: rate,
    ) -> Real:
        """1 / (1 + sT), with non-windup limits. `restrain` may slow or freeze it."""
        if t_s < NEGLIGIBLE_S:
            return self.limit(signal, low, high)
        key = self._filter(signal)
        output = self.state(key, low, high)
        self.rates[key] = restrain((signal - output) / t_s)
        return output

    def lead_lag(self, signal: Real, lead_s: float, lag_s: float) -> Real:
        """(1 + s lead) / (1 + s lag). As in PSS/E, a lag of 0 bypasses the whole block."""
        if _is_bypassed(lead_s, lag_s):
            return signal
        lag_s = max(lag_s, NEGLIGIBLE_S)
        lagged = self.lag(signal, lag_s)
        return lagged + lead_s / lag_s * (signal - lagged) if lead_s else lagged

    def washout(self, signal: Real, gain_s: float, t_s: float) -> Real:
        """s gain / (1 + sT)."""
        if gain_s == 0:
            return 0.0
        t_s = max(t_s, NEGLIGIBLE_S)
        return gain_s / t_s * (signal - self.lag(signal, t_s))

    def transfer(self, signal: Real, numerator: Sequence[float], denominator: Sequence[float]) -> Real:
        """A proper ratio of polynomials in s, each given from its constant term of 1 upwards."""
        order = len(denominator) - 1
        keys = [self._filter(0.0 if k else signal) for k in range(order)]
        # The input through 1 / denominator, and then its derivatives.
        chain = [self.state(key) for key in keys]
        chain.append(
            (signal - sum(a * z for a, z in zip(denominator, chain, strict=False))) / denominator[-1]
        )
        self.rates.update(zip(keys, chain[1:], strict=True))
        return sum(b * z for b, z in zip(numerator, chain, strict=False))

    def pi(
        self, name: str, error: Real, kp: float, ki: float, low: Real, high: Real, free: Real = 1.0
    ) -> Real:
        """Proportional plus integral, with non-windup limits. The integral stands still where `free` is 0."""
        self.rates[name] = free * ki * error
        return self.limit(self.state(name, low, high) + kp * error, low, high)

    def rate_feedback(self, forward: Path, direct: float, gain_s: float, t_s: float) -> Real:
        """The output y of `forward(blocks, feedback)`, where the feedback is y through a washout.

        `direct` is how much y falls at once for each unit of feedback, short of the limits. Unless it is 0
        the loop is algebraic. Limits only flatten `forward`, so the linear solution, once limited, is exact.
        """
        if gain_s == 0:
            return forward(self, 0.0)
        t_s, key = max(t_s, NEGLIGIBLE_S), self._filters
        self._filters += 1
        if key not in self.values:
            self.values[key] = self._try(forward, 0.0)
        lagged, slope, feedback = self.state(key), gain_s / t_s, 0.0
        if direct:
            open_loop = self._try(forward, 0.0, limited=False)
            feedback = slope / (1 + direct * slope) * (open_loop - lagged)
        change = self._try(forward, feedback) - lagged
        self.rates[key] = change / t_s
        return forward(self, slope * change)

    def frequency(self, name: str, v_pu: Phasor, f_hz: float) -> Real:
        """A bus's frequency deviation: the speed of the state `name`, which follows its voltage's angle."""
        behind_rad = (v_pu * np.conj(rotation(self.state(name)))).imag / np.maximum(abs(v_pu), 0.1)
        self.rates[name] = behind_rad / DERIVATIVE_FILTER_S
        return self.rates[name] / (2 * math.pi * f_hz)

    def hold(self, active: Any, t_s: float) -> Any:
        """True while `active` is, and for `t_s` after."""
        key = self._filter(0.0)
        self.moved[key] = left_s = np.where(active, t_s, self.state(key))
        self.rates[key] = np.where(left_s > 0.0, -1.0, 0.0) if self._limited else 0.0
        return active | (left_s > 0.0)

    def sample(self, signal: Real, taking: Any) -> Real:
        """The signal as it was when `taking` was last true."""
        key = self._filter(signal)
        self.moved[key], self.rates[key] = np.where(taking, signal, self.state(key)), 0.0
        return self.moved[key]

    def _filter(self, at_rest: Real) -> int:
        self.values.setdefault(self._filters, at_rest)
        self._filters += 1
        return self._filters - 1

    def _try(self, forward: Path, signal: Real, limited: bool = True) -> Real:
        """The output of the blocks that come next, with no lasting effect on their states."""
        trial = Blocks(self.values, self._limited and limited)
        trial._filters = self._filters
        return forward(trial, signal)


def _is_bypassed(lead_s: float, lag_s: float) -> bool:
    return lag_s == 0 or lead_s == lag_s or max(abs(lead_s), lag_s) < NEGLIGIBLE_S


def direct_gain(lead_s: float, lag_s: float) -> float:
    """The share of a step that a lead-lag, or with no lead a lag, passes at once."""
    return 1.0 if _is_bypassed(lead_s, lag_s) else lead_s / max(lag_s, NEGLIGIBLE_S)
