"""The layers of a head that make several texts, or several photos, into one side for the fusion."""

from typing import Any

import keras
import numpy as np
from keras import ops

from poikeras.layers.base import Features, Tensors, masked_softmax
from poikeras.stored_layer import StoredLayer

ATTENTION_UNITS = 32


class Pooling(StoredLayer):
    """Maps the standardised features to new ones. It trains with the fusion.

    Args:
        side: The side that it reads.
        width: Of that side's features.
    """

    settings = ("side", "width")

    def __init__(self, side: str, width: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.side, self.width = side, width

    def attention_before(self, attention: Tensors, features: Features) -> Tensors:
        """From the fusion's attention by side, to that over the features which this layer read."""
        return attention


@keras.saving.register_keras_serializable("poikeras")
class FieldJoiner(Pooling):
    """Adds another text's tokens and vector to those of the first text.

    Its channels are scaled by weights that start as random signs, so that the same words give other
    features in another field.
    """

    def build(self, input_shape: Any = None) -> None:
        signs = np.random.default_rng(list(self.side.encode())).choice([-1.0, 1.0], self.width)
        self.gain = self.add_weight((self.width,), "ones", name="gain")
        self.gain.assign(signs)
        self.mark = self.add_weight((self.width,), "zeros", name="mark")

    def call(self, features: Features) -> Features:
        first, own = features["text"], features[self.side]
        present = own["present"][:, None]
        joined = {
            "steps": ops.concatenate(
                [first["steps"], own["steps"] * self.gain + self.mark], axis=1
            ),
            "mask": ops.concatenate([first["mask"], own["mask"] & present], axis=1),
            "vector": first["vector"]
            + ops.where(present, own["vector"] * self.gain + self.mark, 0),
            "present": first["present"] | own["present"],
        }
        return features | {"text": joined}

    def attention_before(self, attention: Tensors, features: Features) -> Tensors:
        if "text" not in attention:
            return attention
        joined, length = attention["text"], features[self.side]["mask"].shape[1]
        return attention | {"text": joined[:, :-length], self.side: joined[:, -length:]}


@keras.saving.register_keras_serializable("poikeras")
class PhotoAttention(Pooling):
    """Makes the side's vector a weighted mean of its photos' (Ilse et al., 2018), so that the one
    photo which tells can outweigh the rest. The weights start out equal."""

    def build(self, input_shape: Any = None) -> None:
        self.keys = self.add_weight((self.width, ATTENTION_UNITS), "glorot_uniform", name="keys")
        self.query = self.add_weight((ATTENTION_UNITS,), "zeros", name="query")

    def call(self, features: Features) -> Features:
        own = features[self.side]
        relevance = ops.sum(ops.tanh(ops.matmul(own["items"], self.keys)) * self.query, axis=-1)
        weights = masked_softmax(relevance, own["item_mask"])
        vector = ops.sum(weights[..., None] * own["items"], axis=1)
        return features | {self.side: own | {"vector": vector}}
