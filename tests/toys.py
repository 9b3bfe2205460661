"""An input and a fusion from outside the package. docs/development.md shows the same two."""

import keras
import tensorflow as tf

from poikeras.inputs.base import Input
from poikeras.layers import Fusion


@keras.saving.register_keras_serializable("toys")
class StarDecoder(keras.layers.Layer):
    """From a rating of "1" to "5" to one step of five values. Anything else is no rating."""

    def call(self, ratings):
        matches = tf.equal(ratings[:, None, None], ["1", "2", "3", "4", "5"])
        return {"values": tf.cast(matches, tf.float32), "mask": tf.reduce_any(matches, axis=2)}


class Stars(Input):
    column = side = "stars"
    layer_names = ("star_decoder",)
    width = 5

    @classmethod
    def create(cls, config, data, earlier):
        return cls(star_decoder=StarDecoder())

    def prepare(self, strings):
        return self.star_decoder(strings)

    def encode(self, batch, training):
        own = batch[self.side]
        return {"vector": own["values"][:, 0], "present": own["mask"][:, 0]}

    def recipe(self):
        return "one of five"


class TextAndStars(Fusion):
    def fuse(self, features, training=None):
        vectors = [features["text"]["vector"], features["stars"]["vector"]]
        return {"embedding": keras.ops.concatenate(vectors, axis=-1)}
