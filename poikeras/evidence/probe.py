"""A probe: kernel ridge regression from a frozen encoder's pooled vector, in closed form."""

import math
from collections.abc import Mapping
from typing import Any, Self

import keras
import numpy as np
from keras import ops
from scipy import linalg

from poikeras.config.posts import PostConfig
from poikeras.evidence.base import Evidence, Labelled
from poikeras.layers.base import Features, Tensor
from poikeras.scoring.targets import Target

EPSILON = 1e-6
MAX_QUADRATIC_WEIGHTS = 2**22
# A solve takes the cube of its posts. Blocks are solved apart and averaged, so time is linear.
BLOCK = 6000
RIDGES = (0.1, 0.3, 1.0, 3.0, 10.0)
QUADRATIC_SHARE = 0.35  # Of the kernel.


@keras.saving.register_keras_serializable("poikeras")
class Probe(Evidence):
    """For each class, a linear function of a vector's direction, and a quadratic form of its
    principal components. That is a kernel of degree 2, summed out, so it stores no training post.

    Args:
        side: The side whose pooled vector it reads.
        width: The width of that vector.
        class_count: The number of classes.
        rank: The most principal components.
        masked: Whether a post without content on that side gets no evidence.
    """

    settings = ("side", "width", "class_count", "rank", "masked")

    def __init__(
        self, side: str, width: int, class_count: int, rank: int, masked: bool = True, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.side = self.title = side
        self.width, self.class_count, self.masked = width, class_count, masked
        self.rank = min(rank, width, math.isqrt(MAX_QUADRATIC_WEIGHTS // class_count))

    @classmethod
    def for_model(
        cls, config: PostConfig, pooled_widths: Mapping[str, int], class_count: int
    ) -> list[Self]:
        if not config.probe_rank:
            return []
        sides = sorted(pooled_widths)
        return [cls(side, pooled_widths[side], class_count, config.probe_rank) for side in sides]

    def build(self, input_shape: Any = None) -> None:
        def zeros(*shape: int) -> keras.Variable:
            return self.add_weight(shape, "zeros", trainable=False)

        self.center = zeros(self.width)
        self.basis = zeros(self.width, self.rank)
        self.linear = zeros(self.width, self.class_count)
        self.quadratic = zeros(self.rank, self.rank, self.class_count)

    def call(self, features: Features) -> Tensor:
        own = features[self.side]
        logits = self.logits(own.get("pooled", own["vector"]))
        return ops.where(own["present"][:, None], logits, 0) if self.masked else logits

    def directions(self, vectors: Tensor) -> Tensor:
        return ops.normalize(vectors, epsilon=EPSILON) - self.center

    def logits(self, vectors: Tensor) -> Tensor:
        directions = self.directions(vectors)
        components = ops.matmul(directions, self.basis)  # [batch, rank]
        half = ops.tensordot(components, self.quadratic, 1)  # [batch, rank, classes]
        return ops.matmul(directions, self.linear) + ops.sum(half * components[..., None], axis=1)

    def fit(self, train: Labelled, dev: Labelled, target: Target) -> None:
        """Regresses onto the centred labels, with the ridge that does best on dev."""
        posts = np.random.default_rng(0).permutation(np.flatnonzero(train.has(self.side)))
        if not len(posts):
            return
        blocks = np.array_split(posts, math.ceil(len(posts) / BLOCK))
        variance = self._fit_basis(train.pooled(self.side, blocks[0]))
        if not variance:
            return
        shares = target.indicators(train.labels[posts], self.class_count).mean(axis=0)

        def centred(labels: np.ndarray) -> np.ndarray:
            return target.centred(target.indicators(labels, self.class_count), shares).astype("f4")

        linear = np.zeros((len(RIDGES), *self.linear.shape), "f4")
        quadratic = np.zeros((len(RIDGES), *self.quadratic.shape), "f4")
        for block in blocks:
            wanted = centred(train.labels[block]) / len(blocks)
            self._solve(train.pooled(self.side, block), wanted, variance, linear, quadratic)
        judges = np.flatnonzero(dev.has(self.side))[:BLOCK]
        dev_vectors = dev.pooled(self.side, judges)

        def use(ridge: int) -> None:
            self.linear.assign(linear[ridge])
            self.quadratic.assign(quadratic[ridge])

        def dev_error(ridge: int) -> float:
            use(ridge)
            return np.square(self.logits(dev_vectors) - centred(dev.labels[judges])).sum()

        use(min(range(len(RIDGES)), key=dev_error) if len(judges) else len(RIDGES) // 2)

    def _fit_basis(self, vectors: np.ndarray) -> float:
        """Returns the directions' total variance, or 0 if all posts look the same."""
        sample = ops.normalize(vectors, epsilon=EPSILON).numpy()
        center = sample.mean(axis=0)
        sample -= center
        variances, axes = np.linalg.eigh(sample.T @ sample / len(sample))
        if variances.sum() < EPSILON:
            return 0
        self.center.assign(center)
        self.basis.assign(axes[:, -self.rank :] / np.sqrt(variances[-self.rank :].sum()))
        return variances.sum()

    def _solve(
        self,
        vectors: np.ndarray,
        wanted: np.ndarray,
        variance: float,
        linear: np.ndarray,
        quadratic: np.ndarray,
    ) -> None:
        """Adds one block's solution for each ridge to `linear` and `quadratic`."""
        x = self.directions(vectors).numpy()  # [posts, width]
        p = x @ self.basis.numpy()  # [posts, rank]
        scale = (1 - QUADRATIC_SHARE) / variance
        kernel = scale * x @ x.T + QUADRATIC_SHARE * (p @ p.T) ** 2
        # Among near copies, an odd post's entry is so large that rounding would swallow the ridge.
        diagonal = kernel.diagonal() * (1 + 1e-5)
        for at, ridge in enumerate(RIDGES):
            np.fill_diagonal(kernel, diagonal + ridge)
            factor = linalg.cho_factor(kernel.T, lower=True, check_finite=False)
            duals = linalg.cho_solve(factor, wanted)
            linear[at] += scale * x.T @ duals
            quadratic[at] += QUADRATIC_SHARE * np.dstack([(p.T * dual) @ p for dual in duals.T])
