"""Conditioning an encoder's features, so that a small data set is enough to train on them."""

from typing import Any

import keras
import numpy as np
from keras import ops

from poikeras.layers.base import Tensor, Tensors
from poikeras.stored_layer import StoredLayer

EPSILON = 1e-6


@keras.saving.register_keras_serializable("poikeras")
class Standardize(StoredLayer):
    """Divides one side's steps and vector by the vector's length, then centres and scales them.

    Dropout takes the same channels from the vector and from every step of the sequence.
    Dropped independently, they would come back as soon as the steps were averaged.

    Args:
        width: The width of the features.
        dropout: The share of the channels that training drops.
    """

    settings = ("width", "dropout")

    def __init__(self, width: int, dropout: float = 0.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.width, self.dropout = width, dropout
        self.drop = keras.layers.Dropout(dropout)

    def build(self, input_shape: Any = None) -> None:
        self.center = self.add_weight((self.width,), "zeros", trainable=False, name="center")
        self.ignored = self.add_weight((self.width,), "zeros", trainable=False, name="ignored")
        self.gain = self.add_weight((), "ones", trainable=False, name="gain")

    def adapt(self, vectors: np.ndarray, spread: float, neutral: np.ndarray | None = None) -> None:
        """Gives `vectors` a mean of zero in each channel, and this standard deviation overall.

        The direction in which `neutral` lies from that mean is removed. The average image is a
        blur, whose features are far from any photo's, and would otherwise read as strong evidence.
        """
        vectors = _unit(vectors)
        center = vectors.mean(axis=0)
        deviation = (vectors - center).std()
        if deviation < 100 * EPSILON:  # All posts look the same.
            return
        self.center.assign(center)
        self.gain.assign(spread / deviation)
        if neutral is not None:
            self.ignored.assign(_unit(_unit(neutral) - center))

    def call(self, features: Tensors, training: bool | None = None) -> Tensors:
        vector = features["vector"]
        length = ops.sqrt(ops.sum(vector * vector, axis=-1, keepdims=True) + EPSILON**2)
        gain = self.drop(self.gain * ops.ones_like(vector), training=training)  # [batch, width]

        def condition(steps: Tensor) -> Tensor:  # [batch, steps, width]
            steps = steps / length[:, None] - self.center
            along = ops.sum(steps * self.ignored, axis=-1, keepdims=True)
            return (steps - along * self.ignored) * gain[:, None]

        steps = {name: condition(features[name]) for name in ("steps", "items") if name in features}
        return features | steps | {"vector": condition(vector[:, None])[:, 0]}


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + EPSILON)
