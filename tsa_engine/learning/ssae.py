"""The stacked sparse autoencoder. torch trains it; NumPy alone runs it, through the same functions."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from safetensors import safe_open
from safetensors.numpy import save_file
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

Progress = Callable[[int, int, str], None]
Layer = tuple[Any, Any]  # weights as (input, output) and biases, both of NumPy or both of torch

_ROWS_A_CHUNK = 2048
_HUBER_WIDTH = 0.05  # in standard deviations of the target


def quiet(_done: int, _total: int, _message: str) -> None:
    pass


def _sigmoid(z: Any) -> Any:
    return 0.5 + 0.5 * np.tanh(0.5 * z) if isinstance(z, np.ndarray) else z.sigmoid()


def _affine(x: Any, layer: Layer) -> Any:
    return x @ layer[0] + layer[1]


@dataclass(eq=False, repr=False)
class SSAE(BaseEstimator):
    """The encoder alone: `pretrain`, then `transform`. It standardises its inputs itself.

    Each layer first learns to reproduce its input, minimising the squared error plus `sparsity_weight` times
    the sum over its units of KL(`sparsity` || mean firing rate), plus `l2` times its squared weights.
    A unit fires at sigmoid(z). It passes on that rate (`sigmoid`), or z times that rate (`silu`).
    """

    hidden: Sequence[int] = (200, 100, 10)
    activation: Literal["sigmoid", "silu"] = "sigmoid"
    sparsity: float = 0.2
    sparsity_weight: float = 0.1
    l2: float = 1e-4
    pretrain_steps: int = 200  # for each layer
    steps: int = 1000  # of fine-tuning
    batch_size: int = 128
    learning_rate: float = 0.005  # its peak
    weight_decay: float = 0.01  # while fine-tuning
    warm_start: bool = False  # `fit` goes on from the present weights
    threads: int = 1
    seed: int = 0

    def pretrain(self, x: np.ndarray, progress: Progress = quiet) -> Self:
        """Learn the scaling and each layer from unlabelled rows, forgetting whatever was learned before."""
        import torch

        x = np.asarray(x, float)
        low, high = x.min(axis=0), x.max(axis=0)
        # A switch keeps a step of one, or a rare outage would drown every other input.
        switch = ((x == low) | (x == high)).all(axis=0)
        self.mean_, self.scale_ = x.mean(axis=0), np.where(switch, high - low, x.std(axis=0))
        self.scale_[self.scale_ < 1e-9] = 1.0
        self.layers_: list[Layer] = []
        self.head_: Layer | None = None
        rng, inputs = np.random.default_rng(self.seed), torch.from_numpy(self._scaled(x))
        for depth, width in enumerate(self.hidden):
            encoder, decoder = _tensors(
                [_new_layer(inputs.shape[1], width, rng), _new_layer(width, inputs.shape[1], rng)]
            )
            for step, rows in self._descend([encoder, decoder], len(x), self.pretrain_steps, 0.0, rng):
                code, rate = self._fire(inputs[rows], encoder)
                rho, mean = self.sparsity, rate.mean(dim=0).clamp(1e-6, 1 - 1e-6)
                divergence = rho * (rho / mean).log() + (1 - rho) * ((1 - rho) / (1 - mean)).log()
                error = (_affine(code, decoder) - inputs[rows]).square().sum(dim=1).mean() / 2
                size = encoder[0].square().sum() + decoder[0].square().sum()
                (error + self.sparsity_weight * divergence.sum() + self.l2 * size).backward()
                if step % 50 == 0:
                    done = depth * self.pretrain_steps + step
                    progress(done, len(self.hidden) * self.pretrain_steps, f"Pre-training layer {depth + 1}")
            inputs = self._fire(inputs, encoder)[0].detach()
            self.layers_ += _arrays([encoder])
        return self

    def transform(self, x: np.ndarray, depth: int | None = None) -> np.ndarray:
        """The embedding, as float32: what the last hidden layer, or the `depth`-th, passes on."""
        chunks = np.array_split(np.asarray(x), len(x) // _ROWS_A_CHUNK + 1)
        return np.concatenate([self._encode(self._scaled(rows), self.layers_[:depth]) for rows in chunks])

    def save(self, path: Path) -> None:
        """Write one safetensors file."""
        fitted = {name: value for name, value in vars(self).items() if name.endswith("_")}
        layers = [*fitted.pop("layers_"), *filter(None, [fitted.pop("head_")])]
        notes = {"parameters": asdict(self), "classes": fitted.pop("classes_", np.array([])).tolist()}
        for depth, layer in enumerate(layers):
            fitted[f"weight.{depth}"], fitted[f"bias.{depth}"] = layer
        arrays = {name: np.ascontiguousarray(array) for name, array in fitted.items()}
        save_file(arrays, path, {"ssae": json.dumps(notes)})

    @classmethod
    def load(cls, path: Path) -> Self:
        with safe_open(path, "numpy") as file:
            notes = json.loads(file.metadata()["ssae"])
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        model, depth = cls(**notes["parameters"]), len(notes["parameters"]["hidden"])
        layers = [
            (arrays.pop(f"weight.{k}"), arrays.pop(f"bias.{k}"))
            for k in range(depth + (f"bias.{depth}" in arrays))
        ]
        model.layers_, model.head_ = layers[:depth], next(iter(layers[depth:]), None)
        model.__dict__.update(
            arrays, **({"classes_": np.array(notes["classes"])} if notes["classes"] else {})
        )
        return model

    def _scaled(self, x: np.ndarray) -> np.ndarray:
        return ((np.asarray(x) - self.mean_) / self.scale_).astype(np.float32, order="C")

    def _fire(self, x: Any, layer: Layer) -> tuple[Any, Any]:
        """What a layer passes on, and its firing rates."""
        z = _affine(x, layer)
        rate = _sigmoid(z)
        return (z * rate if self.activation == "silu" else rate), rate

    def _encode(self, x: Any, layers: list[Layer]) -> Any:
        for layer in layers:
            x = self._fire(x, layer)[0]
        return x

    def _outputs(self, x: np.ndarray) -> np.ndarray:
        if self.head_ is None:
            raise ValueError("The network is only pre-trained. Call fit first.")
        return _affine(self.transform(x), self.head_)

    def _begin(self, x: np.ndarray, unlabelled: np.ndarray | None, progress: Progress) -> None:
        if not (self.warm_start and hasattr(self, "layers_")):
            self.pretrain(x if unlabelled is None else np.concatenate([x, unlabelled]), progress)

    def _fine_tune(
        self, x: np.ndarray, outputs: int, loss: Callable[[Any, np.ndarray], Any], progress: Progress
    ) -> None:
        """Train every layer under a head. `loss` takes the head's outputs for some rows, and those rows."""
        import torch

        rng = np.random.default_rng([self.seed, 1])
        head = self.head_ or _new_layer(self.hidden[-1], outputs, rng, gain=0.1)
        layers, inputs = _tensors([*self.layers_, head]), torch.from_numpy(self._scaled(x))
        for step, rows in self._descend(layers, len(x), self.steps, self.weight_decay, rng):
            loss(_affine(self._encode(inputs[rows], layers[:-1]), layers[-1]), rows).backward()
            if step % 50 == 0:
                progress(step, self.steps, "Fine-tuning")
        *self.layers_, self.head_ = _arrays(layers)

    def _descend(
        self, layers: list[Layer], count: int, steps: int, weight_decay: float, rng: np.random.Generator
    ) -> Iterator[tuple[int, np.ndarray]]:
        """Give each step's rows, and take the step once the caller has left gradients on `layers`."""
        import torch

        torch.set_num_threads(self.threads)
        weights, biases = zip(*layers, strict=True)
        groups = [{"params": weights, "weight_decay": weight_decay}, {"params": biases, "weight_decay": 0.0}]
        optimiser = torch.optim.AdamW(groups, betas=(0.9, 0.99), fused=True)
        waiting = np.empty(0, int)
        for step in range(steps):
            if len(waiting) < self.batch_size:
                waiting = rng.permutation(count)
            rows, waiting = waiting[: self.batch_size], waiting[self.batch_size :]
            optimiser.zero_grad()
            yield step, rows
            for group in optimiser.param_groups:
                group["lr"] = self.learning_rate * min(20 * (step + 1) / steps, 1 - step / steps)
            optimiser.step()


class SSAEClassifier(ClassifierMixin, SSAE):
    """The encoder under a softmax, fine-tuned on cross-entropy."""

    def fit(
        self, x: np.ndarray, y: np.ndarray, unlabelled: np.ndarray | None = None, progress: Progress = quiet
    ) -> Self:
        """`unlabelled` rows join `x` for pre-training. A warm start keeps the classes of the first fit."""
        import torch

        self._begin(x, unlabelled, progress)
        if self.head_ is None:
            self.classes_ = np.unique(y)
        if not np.isin(y, self.classes_).all():
            raise ValueError("A warm start cannot add a class.")
        target = torch.from_numpy(np.searchsorted(self.classes_, y))
        cross_entropy = torch.nn.functional.cross_entropy
        self._fine_tune(x, len(self.classes_), lambda out, rows: cross_entropy(out, target[rows]), progress)
        return self

    def predict_proba(self, x: np.ndarray) -> np.ndarray:
        return softmax(self._outputs(x).astype(float), axis=1)

    def predict(self, x: np.ndarray) -> np.ndarray:
        return self.classes_[self._outputs(x).argmax(axis=1)]


class SSAERegressor(RegressorMixin, SSAE):
    """The encoder under one linear head for each column of `y`, fine-tuned on Huber's loss."""

    def fit(
        self,
        x: np.ndarray,
        y: np.ndarray,
        unlabelled: np.ndarray | None = None,
        weight: np.ndarray | float = 1.0,
        progress: Progress = quiet,
    ) -> Self:
        """`y` is (row, head), with NaN where a target is unknown. `weight` broadcasts against it.

        The heads share one scale, so that an error counts the same in each.
        """
        import torch

        self._begin(x, unlabelled, progress)
        known = np.ma.masked_invalid(np.asarray(y, float))
        if self.head_ is None:
            self.target_mean_ = known.mean(axis=0).filled(known.mean())
            self.target_scale_ = np.array([(known - self.target_mean_).std() or 1.0])
        target = torch.tensor(((known - self.target_mean_) / self.target_scale_).filled(0.0)).float()
        weights = torch.tensor(~np.ma.getmaskarray(known) * weight).float()

        def loss(out: Any, rows: np.ndarray) -> Any:
            errors = torch.nn.functional.smooth_l1_loss(
                out, target[rows], reduction="none", beta=_HUBER_WIDTH
            )
            return (errors * weights[rows]).mean()

        self._fine_tune(x, known.shape[1], loss, progress)
        return self

    def predict(self, x: np.ndarray) -> np.ndarray:
        return self._outputs(x) * self.target_scale_ + self.target_mean_


def _new_layer(inputs: int, outputs: int, rng: np.random.Generator, gain: float = 1.0) -> Layer:
    weights = rng.normal(0, gain / np.sqrt(inputs), (inputs, outputs))
    return weights.astype(np.float32), np.zeros(outputs, np.float32)


def _tensors(layers: list[Layer]) -> list[Layer]:
    import torch

    return [(torch.tensor(w, requires_grad=True), torch.tensor(b, requires_grad=True)) for w, b in layers]


def _arrays(layers: list[Layer]) -> list[Layer]:
    return [(w.detach().numpy(), b.detach().numpy()) for w, b in layers]
