"""Weights that an export stores in float16, and makes float32 once, as it is loaded."""

from collections.abc import Sequence

import keras
import tensorflow as tf


class Widener(tf.saved_model.experimental.TrackableResource):
    """Every loader, TF Serving's too, initialises a resource after it has restored the variables.

    The float32 variables are stored empty. A cast in the graph would be repeated on every call.
    """

    def __init__(self, halves: Sequence[tuple[keras.Variable, tf.Tensor]]) -> None:
        super().__init__()
        self.stored = [tf.Variable(half, trainable=False) for _, half in halves]
        self.wide = [tf.Variable([], trainable=False, shape=tf.TensorShape(None)) for _ in halves]
        self._originals = [weight for weight, _ in halves]

    def reading(self) -> keras.StatelessScope:
        """For use in a graph. Inside the block, the model reads these weights for its own."""
        pairs = zip(self._originals, self.wide, strict=True)
        values = [(weight, tf.ensure_shape(wide, weight.shape)) for weight, wide in pairs]
        return keras.StatelessScope(values)

    def _create_resource(self) -> tf.Tensor:
        """A resource needs a handle. Nothing reads this one."""
        return tf.raw_ops.VarHandleOp(dtype=tf.float32, shape=[], shared_name="widener")

    def _initialize(self) -> None:
        for wide, stored in zip(self.wide, self.stored, strict=True):
            wide.assign(tf.cast(stored, tf.float32), read_value=False)
