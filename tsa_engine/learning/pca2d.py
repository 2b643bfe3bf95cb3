"""Two-dimensional principal component analysis (Yang, Zhang, Frangi and Yang, 2004)."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import orthogonal_procrustes


@dataclass(eq=False)
class TwoDPCA:
    """Y = XW for images X as (image, row, column), where W holds the leading eigenvectors of
    G = mean of (X - mean)'(X - mean).
    """

    components: int = 10

    def fit(self, images: np.ndarray, like: np.ndarray | None = None) -> Self:
        """`like` is an earlier W. The new one spans its own subspace, turned to lie nearest to that,
        since eigenvectors flip and swap from one fit to the next.
        """
        rows = (images - images.mean(axis=0)).reshape(-1, images.shape[2]).astype(float)
        variances, vectors = np.linalg.eigh(rows.T @ rows)
        axes = vectors[:, ::-1][:, : self.components]
        if like is None:
            axes = axes * np.sign(axes[abs(axes).argmax(axis=0), np.arange(axes.shape[1])])
        else:
            axes = axes @ orthogonal_procrustes(axes, like)[0]
        self.axes_ = np.ascontiguousarray(axes, np.float32)
        self.variance_kept_ = float(variances[-self.components :].sum() / max(variances.sum(), 1e-30))
        return self

    def transform(self, images: np.ndarray) -> np.ndarray:
        return project(images, self.axes_)


def project(images: np.ndarray, axes: np.ndarray) -> np.ndarray:
    return (images.reshape(-1, images.shape[2]) @ axes).reshape(*images.shape[:2], axes.shape[1])
