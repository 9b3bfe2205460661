"""Logistic regression on scaled features, with the scaling folded back into its weights."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import keras
import numpy as np
from scipy import sparse, special
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

type Matrix = sparse.csr_array | np.ndarray

STRENGTHS = (0.06, 0.25, 1.0, 4.0, 16.0, 64.0, 256.0)  # scikit-learn's C, for a variance of 1.
MAX_ITERATIONS = 200
TOLERANCE = 1e-5


@dataclass(frozen=True)
class Design:
    """Every author's raw features, and each column's statistics over the `rows` that are fitted.

    The classifier sees `matrix * scale`. Its intercept is free, so centring would change nothing.
    """

    matrix: Matrix
    rows: np.ndarray
    mean: np.ndarray
    variance: np.ndarray
    scale: np.ndarray

    @classmethod
    def of(cls, matrix: Matrix, rows: np.ndarray) -> Design:
        """The unscaled design of `matrix`, [authors, features], with `rows` to be fitted."""
        scaler = StandardScaler(with_mean=False).fit(matrix[rows])
        return cls(matrix, rows, scaler.mean_, scaler.var_, np.ones(matrix.shape[1]))

    @classmethod
    def join(cls, designs: Sequence[Design]) -> Design:
        """The columns of several designs, which have the same rows, side by side."""
        if len(designs) == 1:
            return designs[0]
        matrix = sparse.hstack([sparse.csr_array(design.matrix) for design in designs], "csr")
        columns = zip(*((d.mean, d.variance, d.scale) for d in designs), strict=True)
        return cls(matrix, designs[0].rows, *map(np.concatenate, columns))

    def standardized(self) -> Design:
        """Each column scaled to a variance of 1. A constant one is scaled to 0."""
        varies = self.variance > 1e-12
        return replace(self, scale=varies / np.sqrt(np.where(varies, self.variance, 1)))

    def with_variance(self, total: float) -> Design:
        """Scaled as a whole, so that the columns' variances sum to `total`."""
        now = float(self.variance @ self.scale**2)
        return replace(self, scale=self.scale * np.sqrt(total / now if now else 0))

    def emphasized(self, labels: np.ndarray) -> Design:
        """Scales up the columns whose means differ between classes, by the correlation ratio."""
        members = sparse.csr_array(
            (np.ones(len(self.rows), "f"), (labels[self.rows], self.rows)),
            (labels.max() + 1, len(labels)),
        )
        sizes = members.sum(axis=1)
        means = sparse.csr_array(members @ self.matrix).toarray() / sizes[:, None]
        ratio = np.sqrt(sizes @ (means - self.mean) ** 2 / (self.variance + 1e-12))
        return replace(self, scale=self.scale * np.sqrt(0.5 + ratio / (ratio.mean() or 1)))


@dataclass(frozen=True)
class Linear:
    """A fitted classifier, whose weights apply to unscaled features."""

    kernel: np.ndarray  # [raw features, classes]
    bias: np.ndarray

    @classmethod
    def prior(cls, labels: np.ndarray) -> Linear:
        """Gives the classes' shares, from one feature that is zero."""
        counts = np.bincount(labels)
        return cls(np.zeros((1, len(counts))), np.log(counts / counts.sum()))

    def scores(self, matrix: Matrix) -> np.ndarray:
        """The probability of each class, for each row of `matrix`."""
        return special.softmax(matrix @ self.kernel.astype(np.float32) + self.bias, axis=1)

    def copy_to(self, layer: keras.layers.Dense) -> None:
        """Gives its weights to a built `layer` of the same shape."""
        layer.kernel.assign(self.kernel)
        layer.bias.assign(self.bias)


def fit_path(design: Design, labels: np.ndarray, strengths: Sequence[float]) -> Iterator[Linear]:
    """One classifier for each strength. Each fit starts from the one before.

    Args:
        design: The features, and the rows to fit.
        labels: Every author's class, as a number.
        strengths: Values of scikit-learn's C.
    """
    design = design.with_variance(1)
    features, scale = design.matrix[design.rows], design.scale.astype(np.float32)
    if sparse.issparse(features):
        features.data *= scale[features.indices]
        center = np.zeros_like(design.mean)
    else:
        center = design.mean  # The solver is much quicker for it.
        features = (features - center.astype(np.float32)) * scale
    model = LogisticRegression(warm_start=True, max_iter=MAX_ITERATIONS, tol=TOLERANCE)
    for strength in strengths:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            model.set_params(alpha=1 / strength).fit(features, labels[design.rows])
        kernel = model.coef_.T * design.scale[:, None]
        bias = model.intercept_ - center @ kernel
        if len(bias) == 1:  # Of two classes, scikit-learn scores only the second.
            kernel, bias = kernel * [-0.5, 0.5], bias * [-0.5, 0.5]
        yield Linear(kernel, bias)
