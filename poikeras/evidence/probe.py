"""A probe: kernel ridge regression from a frozen encoder's pooled vector, in closed form."""

import math
from collections.abc import Iterator, Mapping, Sequence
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
LEFT_OUT_POSTS = 1000  # Without dev, the ridge is chosen on this many at most.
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

    settings: tuple[str, ...] = ("side", "width", "class_count", "rank", "masked")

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

    def has_content(self, posts: Labelled) -> np.ndarray:
        return posts.has(self.side)

    def vectors(self, posts: Labelled, positions: np.ndarray) -> np.ndarray:
        return posts.pooled(self.side, positions)

    def fit_directions(self, vectors: np.ndarray) -> None:
        self.center.assign(ops.mean(ops.normalize(vectors, epsilon=EPSILON), axis=0))

    def fit(self, train: Labelled, dev: Labelled, target: Target) -> None:
        """Regresses onto the centred labels, with the ridge that does best on dev, or without dev
        on training posts that are left out one at a time."""
        for weight in self.weights:
            weight.assign(ops.zeros(weight.shape))
        posts = np.random.default_rng(0).permutation(np.flatnonzero(self.has_content(train)))
        if not len(posts):
            return
        blocks = np.array_split(posts, math.ceil(len(posts) / BLOCK))
        sample = self.vectors(train, blocks[0])
        variance = self._fit_basis(sample)
        if not variance:
            return
        shares = target.indicators(train.labels[posts], self.class_count).mean(axis=0)

        def centred(labels: np.ndarray) -> np.ndarray:
            return target.centred(target.indicators(labels, self.class_count), shares).astype("f4")

        judges = np.flatnonzero(self.has_content(dev))[:BLOCK]
        ridges: Sequence[float] = RIDGES
        if not len(judges):
            kernel = self._kernel(sample[:LEFT_OUT_POSTS], variance)[0]
            ridges = [_best_left_out(kernel, centred(train.labels[blocks[0][:LEFT_OUT_POSTS]]))]
        linear = np.zeros((len(ridges), *self.linear.shape), "f4")
        quadratic = np.zeros((len(ridges), *self.quadratic.shape), "f4")
        for block in blocks:
            wanted = centred(train.labels[block]) / len(blocks)
            solutions = self._solve(self.vectors(train, block), wanted, variance, ridges)
            for at, (own_linear, own_quadratic) in enumerate(solutions):
                linear[at] += own_linear
                quadratic[at] += own_quadratic
        dev_vectors = self.vectors(dev, judges)

        def use(ridge: int) -> None:
            self.linear.assign(linear[ridge])
            self.quadratic.assign(quadratic[ridge])

        def dev_error(ridge: int) -> float:
            use(ridge)
            return np.square(self.logits(dev_vectors) - centred(dev.labels[judges])).sum()

        use(min(range(len(ridges)), key=dev_error) if len(judges) else 0)

    def _fit_basis(self, vectors: np.ndarray) -> float:
        """Returns the directions' total variance, or 0 if all posts look the same."""
        self.fit_directions(vectors)
        sample = self.directions(vectors).numpy()
        variance = np.square(sample).sum() / len(sample)
        if variance < EPSILON:
            return 0
        if len(sample) < self.width:  # The smaller of the two products has the same eigenvalues.
            squares, mixtures = np.linalg.eigh(sample @ sample.T)
            squares = squares[-self.rank :].clip(EPSILON * squares[-1])
            axes = sample.T @ mixtures[:, -self.rank :] / np.sqrt(squares)
        else:
            squares, axes = (part[..., -self.rank :] for part in np.linalg.eigh(sample.T @ sample))
        basis = axes / np.sqrt(squares.sum() / len(sample))
        self.basis.assign(np.pad(basis, [(0, 0), (self.rank - basis.shape[1], 0)]))
        return variance

    def _kernel(self, vectors: np.ndarray, variance: float) -> tuple[np.ndarray, ...]:
        """Also returns what the duals are summed out over, for each of the two kinds of weight."""
        x = self.directions(vectors).numpy()  # [posts, width]
        p = x @ self.basis.numpy()  # [posts, rank]
        scaled = (1 - QUADRATIC_SHARE) / variance * x
        kernel = scaled @ x.T + QUADRATIC_SHARE * (p @ p.T) ** 2
        # Among near copies, an odd post's entry is so large that rounding would swallow the ridge.
        np.fill_diagonal(kernel, kernel.diagonal() * (1 + 1e-5))
        return kernel, scaled, p

    def _solve(
        self, vectors: np.ndarray, wanted: np.ndarray, variance: float, ridges: Sequence[float]
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """One block's linear and quadratic weights, for each ridge."""
        kernel, x, p = self._kernel(vectors, variance)
        diagonal = kernel.diagonal().copy()
        for ridge in ridges:
            np.fill_diagonal(kernel, diagonal + ridge)
            factor = linalg.cho_factor(kernel.T, lower=True, check_finite=False)
            duals = linalg.cho_solve(factor, wanted)
            yield x.T @ duals, QUADRATIC_SHARE * np.dstack([(p.T * dual) @ p for dual in duals.T])


def _best_left_out(kernel: np.ndarray, wanted: np.ndarray) -> float:
    """The ridge with the least leave-one-out error, which has a closed form."""
    values, axes = np.linalg.eigh(kernel + 1)  # The constant refits the mean of the labels.
    along = axes.T @ wanted

    def error(ridge: float) -> float:
        inverses = 1 / (values.clip(0) + ridge)
        residuals = (axes * inverses) @ along / (np.square(axes) @ inverses)[:, None]
        return np.square(residuals).sum()

    return min(RIDGES, key=error)
