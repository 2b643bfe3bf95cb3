"""2D-PCA and a convolutional network that sort images into two classes (Peng, Liu, Liu, Li, Liu and Zhao)."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from safetensors import safe_open
from safetensors.numpy import save_file
from scipy.special import expit

from tsa_engine.learning import cnn_layers
from tsa_engine.learning.pca2d import TwoDPCA, project

Progress = Callable[[int, int, str], None]

LAYERS = {
    "image": "Raw image",
    "2d-pca": "2D-PCA",
    "conv-1": "Convolution 1",
    "pool-1": "Pooling 1",
    "conv-2": "Convolution 2",
    "pool-2": "Pooling 2",
    "dense-64": "Dense 64",
    "bypass": "Bypass",
    "dense-128": "Dense 128",
    "dense-32": "Dense 32",
    "output": "Output",
}
_IMAGES_A_CHUNK = 128
_WHITENING_FLOOR = 0.1  # added to each variance, so that what never varies is not magnified without end
_LARGEST_INPUT = 1e4
_MARGIN_WEIGHT = 10.0
_CONV_BATCH = 64


def _quiet(_done: int, _total: int, _message: str) -> None:
    pass


@dataclass(eq=False)
class ImageCnn:
    """Images are (image, row, column). `y` is true, or a probability, for the second class.

    The convolutions learn first, alone. They are then held while the bypass and the last layers learn, which
    costs far less for each image. With `bypass_width=0` and `whiten=False` this is the published network.
    """

    components: int | None = 10  # None: no 2D-PCA
    whiten: bool = True
    bypass_width: int = 128
    bypass_blocks: int = 3
    conv_steps: int = 1000
    steps: int = 3000
    batch_size: int = 512
    learning_rate: float = 0.003  # its peak
    weight_decay: float = 0.2
    warm_start: bool = False  # `fit` keeps the scaling and goes on from the present weights
    threads: int = 1
    seed: int = 0

    def fit(
        self, images: np.ndarray, y: np.ndarray, margin: np.ndarray | None = None, progress: Progress = _quiet
    ) -> Self:
        """`margin`, from -1 to 1 or NaN, is how far an image lies from the other class. It aids learning."""
        if not self.warm_start:
            self.fit_scaling(images)
        return self.fit_inputs(self.inputs(images), y, margin, progress)

    def fit_scaling(self, images: np.ndarray) -> Self:
        """Learn how images become the network's inputs."""
        spread = images.std(axis=(0, 2), dtype=float)[:, None]
        self.scaling_ = scaling = {
            "mean": images.mean(axis=0, dtype=float).astype(np.float32),
            "scale": np.where(spread > 1e-6, spread, 1).astype(np.float32),
            "axes": np.eye(images.shape[2], dtype=np.float32),
        }
        if self.components:
            scaling["axes"] = TwoDPCA(self.components).fit(self.standardise(images)).axes_
        if self.whiten:
            # Rows move together, and what tells cases apart hides in their small differences.
            columns = self.reduce(images).transpose(2, 0, 1).astype(float)
            spread = columns.std(axis=1)[..., None] + 1e-4
            columns /= spread.transpose(0, 2, 1)
            variances, vectors = np.linalg.eigh(columns.transpose(0, 2, 1) @ columns / len(images))
            mixing = vectors / np.sqrt(variances + _WHITENING_FLOOR)[:, None] @ vectors.transpose(0, 2, 1)
            scaling["whitening"] = (mixing / spread / max((columns @ mixing).std(), 1e-6)).astype(np.float32)
        return self

    def realign(self, images: np.ndarray) -> Self:
        """Take W from these images, turned to match the present one so that the network still fits it."""
        present = self.scaling_["axes"]
        axes = TwoDPCA(present.shape[1]).fit(self.standardise(images), like=present).axes_
        self.scaling_ = {**self.scaling_, "axes": axes}
        return self

    def standardise(self, images: np.ndarray) -> np.ndarray:
        return (np.asarray(images, np.float32) - self.scaling_["mean"]) / self.scaling_["scale"]

    def reduce(self, images: np.ndarray) -> np.ndarray:
        return project(self.standardise(images), self.scaling_["axes"])

    def inputs(self, images: np.ndarray) -> np.ndarray:
        """What the network reads: the reduced images, whitened."""
        reduced = np.concatenate([self.reduce(chunk) for chunk in _chunks(images)])
        if self.whiten:
            columns = np.ascontiguousarray(reduced.transpose(2, 0, 1))
            reduced = (columns @ self.scaling_["whitening"]).transpose(1, 2, 0)
        return np.ascontiguousarray(reduced).clip(-_LARGEST_INPUT, _LARGEST_INPUT)

    def fit_inputs(
        self, inputs: np.ndarray, y: np.ndarray, margin: np.ndarray | None = None, progress: Progress = _quiet
    ) -> Self:
        """Train the network on `inputs`, which may be half precision to save memory."""
        import torch

        torch.set_num_threads(self.threads)
        rng = np.random.default_rng(self.seed)
        if not self.warm_start:
            _, rows, columns = inputs.shape
            self.weights_ = cnn_layers.initial_weights(
                rows, columns, self.bypass_width, self.bypass_blocks, rng
            )
        weights = {name: torch.tensor(value, requires_grad=True) for name, value in self.weights_.items()}
        margin = np.full(len(y), np.nan) if margin is None else margin
        x, targets = torch.from_numpy(inputs), torch.tensor(np.column_stack([y, margin]), dtype=torch.float32)

        def convolved(rows: Any) -> Any:
            return cnn_layers.convolve(weights, x[rows].float())["dense-64"]

        def descend(steps: int, batch: int, message: str, layers: Callable[[Any], dict[str, Any]]) -> None:
            optimiser = torch.optim.AdamW(weights.values(), weight_decay=self.weight_decay, fused=True)
            for step in range(steps):
                if step % 100 == 0:
                    progress(step, steps, message)
                rise, fall = 20 * (step + 1) / steps, 1 - step / steps
                optimiser.param_groups[0]["lr"] = self.learning_rate * min(rise, fall)
                rows = torch.from_numpy(rng.integers(len(x), size=batch))
                with _fast_arithmetic():
                    output = layers(rows)["output"]
                _loss(output.float(), targets[rows]).backward()
                torch.nn.utils.clip_grad_norm_(weights.values(), 5.0, foreach=True)
                optimiser.step()
                optimiser.zero_grad()

        descend(
            self.conv_steps,
            _CONV_BATCH,
            "Training the convolutions",
            lambda rows: cnn_layers.decide(weights, convolved(rows), None),
        )
        if self.bypass_width:
            held = torch.empty(len(x), 64)
            for first in range(0, len(x), _IMAGES_A_CHUNK):
                if first % (200 * _IMAGES_A_CHUNK) == 0:
                    progress(first, len(x), "Convolving the cases")
                with torch.no_grad(), _fast_arithmetic():
                    held[first : first + _IMAGES_A_CHUNK] = convolved(slice(first, first + _IMAGES_A_CHUNK))
            descend(
                self.steps,
                self.batch_size,
                "Training the dense layers",
                lambda rows: cnn_layers.decide(weights, held[rows], x.index_select(0, rows).float()),
            )
        self.weights_ = {name: value.detach().numpy() for name, value in weights.items()}
        return self

    @property
    def layers(self) -> list[str]:
        """The keys of `LAYERS` that this network has, in order."""
        return [name for name in LAYERS if name != "bypass" or self.bypass_width]

    def activations(self, images: np.ndarray, layers: Sequence[str] | None = None) -> dict[str, np.ndarray]:
        """What each of these layers (by default, all) makes of the images, one flat row an image."""
        kept: dict[str, list[np.ndarray]] = {name: [] for name in layers or self.layers}
        for chunk in _chunks(images):
            seen = {"image": self.standardise(chunk), "2d-pca": self.reduce(chunk)}
            seen |= self._run(self.inputs(chunk))
            for name, parts in kept.items():
                parts.append(seen[name].reshape(len(chunk), -1))
        return {name: np.concatenate(parts) for name, parts in kept.items()}

    def probability(self, inputs: np.ndarray) -> np.ndarray:
        """Of the second class, from `inputs`."""
        logits = [cnn_layers.logit(self._run(chunk)["output"]) for chunk in _chunks(inputs)]
        return expit(np.concatenate(logits).astype(float))

    def predict_proba(self, images: np.ndarray) -> np.ndarray:
        second = self.probability(self.inputs(images))
        return np.column_stack([1 - second, second])

    def predict(self, images: np.ndarray) -> np.ndarray:
        return self.predict_proba(images)[:, 1] >= 0.5

    def _run(self, inputs: np.ndarray) -> dict[str, np.ndarray]:
        seen = cnn_layers.convolve(self.weights_, inputs)
        return seen | cnn_layers.decide(self.weights_, seen["dense-64"], inputs)

    def save(self, path: Path) -> None:
        parts = {"scaling": self.scaling_, "weights": self.weights_}
        arrays = {f"{part}/{k}": np.ascontiguousarray(v) for part in parts for k, v in parts[part].items()}
        save_file(arrays, path, {"parameters": json.dumps(asdict(self))})

    @classmethod
    def load(cls, path: Path) -> Self:
        with safe_open(path, "numpy") as file:
            network, keys = cls(**json.loads(file.metadata()["parameters"])), file.keys()
            network.scaling_, network.weights_ = (
                {key.removeprefix(part): file.get_tensor(key) for key in keys if key.startswith(part)}
                for part in ("scaling/", "weights/")
            )
        return network


def _chunks(images: np.ndarray) -> list[np.ndarray]:
    return [images[first : first + _IMAGES_A_CHUNK] for first in range(0, len(images), _IMAGES_A_CHUNK)]


def _fast_arithmetic() -> Any:
    """bfloat16 where the processor has it. Elsewhere it is emulated, and slower than single precision."""
    import torch

    return torch.autocast(
        "cpu", torch.bfloat16, enabled=torch.cpu.get_capabilities().get("avx512_bf16", False)
    )


def _loss(output: Any, targets: Any) -> Any:
    from torch.nn import functional

    label, margin = targets.T
    error = functional.smooth_l1_loss(output[:, 1], margin.nan_to_num(), beta=0.05, reduction="none")
    entropy = functional.binary_cross_entropy_with_logits(cnn_layers.logit(output), label)
    return entropy + _MARGIN_WEIGHT * (error * margin.isfinite()).mean()
