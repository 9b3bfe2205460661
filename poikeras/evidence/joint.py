"""A probe of all of a post's sides at once, which can learn how they bear on each other."""

from collections.abc import Mapping
from typing import Any, Self

import keras
import numpy as np
from keras import ops

from poikeras.config.posts import PostConfig
from poikeras.evidence.base import Labelled
from poikeras.evidence.probe import EPSILON, Probe
from poikeras.layers.base import Features, Tensor

RANK = 128


@keras.saving.register_keras_serializable("poikeras")
class JointProbe(Probe):
    """Each side is centred and scaled by itself, so that all count alike. A blank one is zero.

    Args:
        widths: The width of each side's pooled vector.
        class_count: The number of classes.
    """

    settings = ("widths", "class_count")

    def __init__(self, widths: Mapping[str, int], class_count: int, **kwargs: Any) -> None:
        super().__init__("joint", sum(widths.values()), class_count, RANK, **kwargs)
        self.widths = dict(sorted(widths.items()))

    @classmethod
    def for_model(
        cls, config: PostConfig, pooled_widths: Mapping[str, int], class_count: int
    ) -> list[Self]:
        """For one text and one photo it adds nothing to their own probes."""
        has_all = len(pooled_widths) == len(config.input_names()) > 1
        is_useful = config.probe_rank and (config.more_texts or config.has_metadata)
        return [cls(pooled_widths, class_count)] if has_all and is_useful else []

    def build(self, input_shape: Any = None) -> None:
        super().build()
        self.gain = self.add_weight((self.width,), "zeros", trainable=False)

    def call(self, features: Features) -> Tensor:
        vectors = [
            ops.where(own["present"][:, None], own.get("pooled", own["vector"]), 0)
            for own in (features[side] for side in self.widths)
        ]
        return self.logits(ops.concatenate(vectors, axis=1))

    def directions(self, vectors: Tensor) -> Tensor:
        sides = [ops.normalize(side, epsilon=EPSILON) for side in self._split(vectors)]
        present = [ops.any(side != 0, axis=1, keepdims=True) for side in sides]
        centers = self._split(self.center[None])
        centred = [
            ops.where(is_there, side - center, 0)
            for is_there, side, center in zip(present, sides, centers, strict=True)
        ]
        return ops.concatenate(centred, axis=1) * self.gain

    def has_content(self, posts: Labelled) -> np.ndarray:
        return np.any([posts.has(side) for side in self.widths], axis=0)

    def vectors(self, posts: Labelled, positions: np.ndarray) -> np.ndarray:
        sides = []
        for side, width in self.widths.items():
            present = posts.has(side)[positions]
            sides.append(np.zeros((len(positions), width), np.float32))
            sides[-1][present] = posts.pooled(side, positions[present])
        return np.hstack(sides)

    def fit_directions(self, vectors: np.ndarray) -> None:
        centers, gains = [], []
        for side in self._split(vectors):
            units = ops.normalize(side, epsilon=EPSILON).numpy()
            units = units[units.any(axis=1)] if units.any() else units
            variance = units.var(axis=0).sum()
            centers.append(units.mean(axis=0))
            gains.append(np.full(units.shape[1], variance**-0.5 if variance > EPSILON else 0))
        self.center.assign(np.concatenate(centers))
        self.gain.assign(np.concatenate(gains))

    def _split(self, vectors: Tensor) -> list[Tensor]:
        ends = np.cumsum(list(self.widths.values())).tolist()
        return [vectors[:, start:end] for start, end in zip([0, *ends], ends, strict=False)]
