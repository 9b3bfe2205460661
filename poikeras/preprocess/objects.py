"""A photo's detected objects, from their bytes to a sequence that is never empty."""

from typing import Any

import keras
import tensorflow as tf

from poikeras.data.limits import MAX_OBJECTS
from poikeras.layers.base import Tensors, masked_mean
from poikeras.stored_layer import StoredLayer

LARGEST_VALUE = 6e4  # The cache is in half precision.


@keras.saving.register_keras_serializable("poikeras")
class ObjectDecoder(StoredLayer):
    """Maps string [batch] to [batch, objects, 4 + width], and the mask of the real objects.

    A string holds float32 rows: a box's corners, as shares of the photo, and then its features.
    One that is not 1 to 36 whole rows of ordinary numbers has no objects.
    """

    settings = ("width",)

    def __init__(self, width: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.width = width
        self.supports_jit = False

    def call(self, packed: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        size, length = 4 * (4 + self.width), tf.strings.length(packed)
        counts = tf.where((length % size == 0) & (length <= MAX_OBJECTS * size), length // size, 0)
        most = tf.maximum(tf.reduce_max(counts), 1)
        values = tf.io.decode_raw(packed, tf.float32, fixed_length=most * size)
        values = tf.reshape(values, [-1, most, 4 + self.width])
        ordinary = tf.reduce_all(tf.abs(values) < LARGEST_VALUE, axis=[1, 2])
        mask = tf.sequence_mask(counts, most) & ordinary[:, None]
        return tf.where(mask[..., None], values, 0.0), mask

    def compute_output_spec(self, packed: keras.KerasTensor) -> tuple[keras.KerasTensor, ...]:
        shape = (packed.shape[0], None)
        return keras.KerasTensor((*shape, 4 + self.width)), keras.KerasTensor(shape, "bool")


@keras.saving.register_keras_serializable("poikeras")
class ObjectFiller(StoredLayer):
    """Gives a post with no objects one: the mean of the training objects, over the whole photo."""

    settings = ("width",)

    def __init__(self, width: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.width = width

    def build(self, input_shape: Any = None) -> None:
        self.average = self.add_weight((self.width,), "zeros", trainable=False, name="average")

    def call(self, objects: tf.Tensor, valid: tf.Tensor) -> Tensors:
        present = tf.reduce_any(valid, axis=1)
        stand_in = ~present[:, None] & tf.equal(tf.range(tf.shape(valid)[1]), 0)
        average = tf.concat([[0.0, 0.0, 1.0, 1.0], self.average], axis=0)
        objects, valid = tf.where(stand_in[..., None], average, objects), valid | stand_in
        return {
            "boxes": objects[..., :4],
            "steps": objects[..., 4:],
            "mask": valid,
            "vector": masked_mean(objects[..., 4:], valid),
            "present": present,
        }
