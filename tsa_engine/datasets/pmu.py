"""Simulated measurement: what a fault's channels look like through phasor measurement units."""

from __future__ import annotations

import math

import numpy as np

from tsa_engine.datasets.window import WINDOW_S, Layout, Traces
from tsa_engine.grid.network import Grid

RATES_HZ = (25, 30, 50, 60, 100, 120, 240)
RECORD_UNTIL_S = WINDOW_S[-1] + 1 / RATES_HZ[0]  # the frame that follows the window's end
_PHASOR_ERROR = 0.01 / 3  # a standard deviation, so that 1% of total vector error is three


def noise_of(grid: Grid, layout: Layout) -> np.ndarray:
    """Each channel's standard deviation at noise level 1. An angle or a power takes two phasors' errors."""
    pair = math.sqrt(2) * _PHASOR_ERROR
    return np.concatenate(
        [
            np.full(len(layout.buses), _PHASOR_ERROR),
            np.full(len(layout.machines), math.degrees(pair)),
            pair * np.maximum(abs(grid.units.p_mw), 0.1 * grid.units.base_mva)[layout.units],
        ],
        dtype=np.float32,
    )


def frames(
    traces: Traces, rate_hz: float, noise: np.ndarray, rng: np.random.Generator, jitter: float = 0
) -> Traces:
    """Frames that bear no relation to the fault's start, each up to `jitter` of a step early or late."""
    first, last = math.floor(WINDOW_S[0] * rate_hz) - 1, math.ceil(WINDOW_S[-1] * rate_hz) + 1
    runs, steps = len(traces.time_s), np.arange(first, last + 1)
    steps = steps - rng.random((runs, 1)) + rng.uniform(-jitter, jitter, (runs, len(steps)))
    seen = traces.at(steps / rate_hz)
    if noise.any():
        seen.values[:] += noise * rng.standard_normal(seen.values.shape, np.float32)
    return seen


def frame_images(seen: Traces) -> np.ndarray:
    """As with a recording, the fault is taken to start at the last frame that does not show it."""
    return seen.images(np.where(seen.time_s <= 0, seen.time_s, -np.inf).max(axis=1))


def field_images(traces: Traces, noise: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The runs' images at mixed rates, evenness and noise levels, with the slow rates commonest."""
    images = np.empty((len(traces.time_s), traces.values.shape[2], len(WINDOW_S)), np.float32)
    rate_hz = rng.choice(RATES_HZ[:5], len(images), p=[0.3, 0.3, 0.15, 0.15, 0.1])
    for rate in np.unique(rate_hz):
        rows = (rate_hz == rate).nonzero()[0]
        level = rng.uniform(-0.3, 1.3, (len(rows), 1, 1)).clip(0).astype(np.float32)
        jitter = 0.0 if rate == RATES_HZ[0] else rng.choice([0.0, 0.3])
        images[rows] = frame_images(frames(traces[rows], rate, level * noise, rng, jitter))
    return images
