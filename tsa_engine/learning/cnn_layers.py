"""The image classifier's layers, for arrays and tensors alike: torch trains them, and NumPy runs them."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

Weights = dict[str, Any]  # `<layer>` as (input, output), and `<layer>.bias`

KERNELS = 32
_LOGIT_GAIN = 4.0


def initial_weights(rows: int, columns: int, width: int, blocks: int, rng: np.random.Generator) -> Weights:
    """`width` and `blocks` size the bypass; a width of 0 leaves it out."""
    shapes = {
        "conv-1": (9, KERNELS),
        "conv-2": (9 * KERNELS, KERNELS),
        "dense-64": (KERNELS * (rows // 4) * (columns // 4), 64),
        "dense-128": (64, 128),
        "dense-32": (128, 32),
        "output": (32, 2),
    }
    if width:
        shapes |= {"bypass": (rows * columns, width), "join": (width, 128)}
        for block in range(blocks):
            shapes |= {f"{part}-{block}": (width, width) for part in ("gate", "value", "mix")}
    weights = {}
    for name, (inputs, outputs) in shapes.items():
        weights[name] = (rng.uniform(-1, 1, (inputs, outputs)) / np.sqrt(inputs)).astype(np.float32)
        weights[f"{name}.bias"] = np.zeros(outputs, np.float32)
    return weights


def convolve(weights: Weights, inputs: Any) -> dict[str, Any]:
    """From inputs as (image, row, column): twice 32 kernels of 3 x 3 and a 2 x 2 max pool, then 64 units."""
    seen, maps = {}, inputs[..., None]
    for stage in (1, 2):
        seen[f"conv-{stage}"] = maps = _kernels(weights, f"conv-{stage}", maps)
        seen[f"pool-{stage}"] = maps = _pool(maps)
    seen["dense-64"] = _silu(_affine(weights, "dense-64", maps.reshape(len(maps), -1)))
    return seen


def decide(weights: Weights, convolved: Any, inputs: Any | None) -> dict[str, Any]:
    """From `dense-64` to the logit and the margin. The bypass reads `inputs` beside the convolutions, whose
    pooling blurs which row held a value.
    """
    seen, summed = {}, _affine(weights, "dense-128", convolved)
    if inputs is not None and "bypass" in weights:
        state, block = _affine(weights, "bypass", inputs.reshape(len(inputs), -1)), 0
        while f"gate-{block}" in weights:
            level = _normalise(state)
            gated = _silu(_affine(weights, f"gate-{block}", level)) * _affine(
                weights, f"value-{block}", level
            )
            state, block = state + _affine(weights, f"mix-{block}", gated), block + 1
        seen["bypass"], summed = state, summed + _affine(weights, "join", state)
    seen["dense-128"] = _silu(summed)
    seen["dense-32"] = _silu(_affine(weights, "dense-32", seen["dense-128"]))
    seen["output"] = _affine(weights, "output", seen["dense-32"])
    return seen


def logit(output: Any) -> Any:
    return _LOGIT_GAIN * output[:, 0]


def _functional() -> Any:
    from torch.nn import functional

    return functional


def _affine(weights: Weights, name: str, x: Any) -> Any:
    if isinstance(x, np.ndarray):
        return x @ weights[name] + weights[f"{name}.bias"]
    return weights[f"{name}.bias"].addmm(x, weights[name])


def _silu(x: Any) -> Any:
    return x * (0.5 + 0.5 * np.tanh(0.5 * x)) if isinstance(x, np.ndarray) else _functional().silu(x)


def _normalise(x: Any) -> Any:
    if isinstance(x, np.ndarray):
        return (x - x.mean(axis=1, keepdims=True)) / np.sqrt(x.var(axis=1, keepdims=True) + 1e-5)
    return _functional().layer_norm(x, x.shape[1:])


def _kernels(weights: Weights, name: str, maps: Any) -> Any:
    """Maps are (image, row, column, channel), which torch calls channels last."""
    if isinstance(maps, np.ndarray):
        patches = sliding_window_view(np.pad(maps, ((0, 0), (1, 1), (1, 1), (0, 0))), (3, 3), axis=(1, 2))
        flat = patches.transpose(0, 1, 2, 4, 5, 3).reshape(-1, len(weights[name]))
        return np.maximum(_affine(weights, name, flat), 0).reshape(*maps.shape[:3], KERNELS)
    kernels = weights[name].reshape(3, 3, -1, KERNELS).permute(3, 2, 0, 1)
    summed = _functional().conv2d(maps.permute(0, 3, 1, 2), kernels, weights[f"{name}.bias"], padding=1)
    return summed.relu_().permute(0, 2, 3, 1)


def _pool(maps: Any) -> Any:
    if isinstance(maps, np.ndarray):
        tall = np.maximum(maps[:, :-1:2], maps[:, 1::2])
        return np.maximum(tall[:, :, :-1:2], tall[:, :, 1::2])
    return _functional().max_pool2d(maps.permute(0, 3, 1, 2), 2).permute(0, 2, 3, 1)
