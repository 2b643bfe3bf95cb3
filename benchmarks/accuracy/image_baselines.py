"""The classifiers that Peng et al. compare, with their settings where they give them."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from tsa_engine.learning.image_cnn import ImageCnn

Predict = Callable[[np.ndarray], np.ndarray]
Fit = Callable[[np.ndarray, np.ndarray], Predict]

_KEPT = 10  # values a channel, as with 2D-PCA
_STEPS = 1200  # of 64 images


def _flat(estimator: Any) -> Fit:
    def fit(images: np.ndarray, y: np.ndarray) -> Predict:
        model = make_pipeline(StandardScaler(), estimator).fit(images.reshape(len(images), -1), y)
        return lambda test: model.predict(test.reshape(len(test), -1))

    return fit


def _published(components: int | None = None) -> ImageCnn:
    return ImageCnn(components, whiten=False, bypass_width=0, conv_steps=_STEPS, weight_decay=0.01)


def _pca_cnn(images: np.ndarray, y: np.ndarray) -> Predict:
    """Ordinary PCA, of each channel on its own."""
    fitted = [PCA(_KEPT, svd_solver="covariance_eigh").fit(row) for row in images.transpose(1, 0, 2)]

    def reduce(given: np.ndarray) -> np.ndarray:
        return np.stack([pca.transform(given[:, row]) for row, pca in enumerate(fitted)], axis=1)

    network = _published().fit(reduce(images), y)
    return lambda test: network.predict(reduce(test))


def _filter_cnn(images: np.ndarray, y: np.ndarray) -> Predict:
    """Each channel's instants of greatest information gain, over ten bins of equal count."""
    order = images.argsort(axis=0)
    share = np.array([y[part].mean(axis=0) for part in np.array_split(order, 10)]).clip(1e-9, 1 - 1e-9)
    entropy = -(share * np.log(share) + (1 - share) * np.log(1 - share)).sum(axis=0)
    kept = np.sort(entropy.argsort(axis=1)[:, :_KEPT], axis=1)[None]
    network = _published().fit(np.take_along_axis(images, kept, axis=2), y)
    return lambda test: network.predict(np.take_along_axis(test, kept, axis=2))


BASELINES: dict[str, Fit] = {
    "Logistic regression": _flat(LogisticRegression(max_iter=300)),
    "SVM": _flat(SVC(C=100)),
    "Random forest": _flat(RandomForestClassifier(120, max_depth=15, max_features=12, random_state=0)),
    "MLP": _flat(MLPClassifier((64, 256, 128, 32), early_stopping=True, random_state=0)),
    "Plain CNN": lambda images, y: _published().fit(images, y).predict,
    "PCA + CNN": _pca_cnn,
    "Information-gain filter + CNN": _filter_cnn,
    "2D-PCA + CNN, as published": lambda images, y: _published(_KEPT).fit(images, y).predict,
    "With whitening and the bypass": lambda images, y: (
        ImageCnn(conv_steps=400, steps=400).fit(images, y).predict
    ),
}
