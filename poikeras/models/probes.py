"""Residual paths from the encoders' pooled vectors to the scores, around the fusion."""

import math
from typing import Any

import keras
from keras import ops

from poikeras.layers.base import Tensor
from poikeras.models.standardize import EPSILON
from poikeras.scoring.calibration import FLOOR

MAX_QUADRATIC_WEIGHTS = 2**22


class Probe(keras.layers.Layer):
    """Maps vectors [batch, width] to evidence [batch, classes]: for each class, a linear function
    of the vector's direction, and a quadratic form of its `rank` principal components.

    That is kernel regression of degree 2, summed out, so that it stores no training post.
    """

    def __init__(self, width: int, class_count: int, rank: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.rank = min(rank, width, math.isqrt(MAX_QUADRATIC_WEIGHTS // class_count))
        shapes = {
            "center": (width,),
            "basis": (width, self.rank),
            "linear": (width, class_count),
            "quadratic": (self.rank, self.rank, class_count),
        }
        self.center, self.basis, self.linear, self.quadratic = (
            self.add_weight(shape, "zeros", trainable=False, name=name)
            for name, shape in shapes.items()
        )
        self.built = True

    def directions(self, vectors: Tensor) -> Tensor:
        return ops.normalize(vectors, epsilon=EPSILON) - self.center

    def call(self, vectors: Tensor) -> Tensor:
        directions = self.directions(vectors)
        components = ops.matmul(directions, self.basis)  # [batch, rank]
        half = ops.tensordot(components, self.quadratic, 1)  # [batch, rank, classes]
        return ops.matmul(directions, self.linear) + ops.sum(half * components[..., None], axis=1)


class Probes(keras.layers.Layer):
    """Adds each modality's evidence to the fusion's log scores. Until fitted, it changes nothing.

    `mix` weighs the fusion, then each probe. A post without a photo gets no image evidence.
    """

    def __init__(self, widths: dict[str, int], class_count: int, rank: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.modalities = sorted(widths)
        self.probes = [Probe(widths[name], class_count, rank) for name in self.modalities]
        self.mix = self.add_weight((1 + len(widths),), "ones", trainable=False, name="mix")
        self.offset = self.add_weight((class_count,), "zeros", trainable=False, name="offset")
        self.built = True

    def terms(self, scores: Tensor, features: dict[str, Tensor]) -> Tensor:
        """What `mix` weighs, [batch, classes, terms]."""
        terms = [ops.log(scores + FLOOR)]
        for name, probe in zip(self.modalities, self.probes, strict=True):
            evidence = probe(features[f"{name}_vector"])
            if name == "image":
                evidence = ops.where(features["has_image"][:, None], evidence, 0)
            terms.append(evidence)
        return ops.stack(terms, axis=-1)

    def soften(self, temperature: float) -> None:
        """Scales the scores by a temperature, from now on."""
        self.mix.assign(self.mix / temperature)
        self.offset.assign(self.offset / temperature)

    def call(self, scores: Tensor, features: dict[str, Tensor]) -> Tensor:
        return ops.softmax(ops.sum(self.terms(scores, features) * self.mix, axis=-1) + self.offset)
