"""Fusions of one vector a modality: `text` [batch, text_width] and `image` [batch, image_width]."""

from typing import Any

import keras
from keras import ops

from poikeras.layers.base import Fusion, GatedFusion, Shape, Tensor, require_rank


@keras.saving.register_keras_serializable("poikeras")
class Concat(keras.layers.Layer):
    """The text vector beside the image vector, which is projected to the text's width.

    Example:
        fused = Concat()(text, image)  # [batch, 2 * text_width]
    """

    def build(self, text_shape: Shape, image_shape: Shape) -> None:
        require_rank(self, 2, text_shape, image_shape)
        self.image_projection = keras.layers.Dense(
            text_shape[-1], dtype=self.dtype_policy, name="image_projection"
        )
        self.image_projection.build(image_shape)

    def call(self, text: Tensor, image: Tensor) -> Tensor:
        return ops.concatenate([text, self.image_projection(image)], axis=-1)


@keras.saving.register_keras_serializable("poikeras")
class ModalityAttention(Fusion):
    """A weighted sum of the two tanh projections, with a softmax over the two modalities.

    Example:
        fused = ModalityAttention(units=200)(text, image)  # [batch, 200]
    """

    def build(self, text_shape: Shape, image_shape: Shape) -> None:
        super().build(text_shape, image_shape)
        self.query = self.add_weight(shape=(self.units, 1), name="query")

    def call(self, text: Tensor, image: Tensor) -> Tensor:
        both = [self.text_projection(text), self.image_projection(image)]
        modalities = ops.stack(both, axis=1)  # [batch, 2, units]
        weights = ops.softmax(ops.matmul(modalities, self.query), axis=1)  # [batch, 2, 1]
        return ops.sum(weights * modalities, axis=1)


@keras.saving.register_keras_serializable("poikeras")
class Gate(GatedFusion):
    """MM-Gate: z * tanh(W text + b) + (1 - z) * tanh(W image + b).

    With `return_text_share`, it also returns the mean of z, of shape [batch].

    Example:
        fused = Gate(units=200)(text, image)  # [batch, 200]
    """

    def call(self, text: Tensor, image: Tensor) -> Tensor:
        z = self.text_weights(text, image)
        fused = z * self.text_projection(text) + (1 - z) * self.image_projection(image)
        return self.result(fused, z)


@keras.saving.register_keras_serializable("poikeras")
class GMU(Gate):
    """A gated multimodal unit: `Gate`, after batch normalisation and dropout of each modality.

    Batch statistics are used only in training, and under `tf.distribute` they span all devices.

    Example:
        fused = GMU(units=200, dropout=0.3)(text, image)  # [batch, 200]
    """

    def __init__(self, units: int = 200, *, dropout: float = 0.3, **kwargs: Any) -> None:
        super().__init__(units, **kwargs)
        self.dropout = dropout
        # At Keras's momentum of 0.99, a small data set ends before the statistics have settled.
        options = {"momentum": 0.9, "synchronized": keras.backend.backend() == "tensorflow"}
        self.text_norm = keras.layers.BatchNormalization(**options, dtype=self.dtype_policy)
        self.image_norm = keras.layers.BatchNormalization(**options, dtype=self.dtype_policy)
        self.drop = keras.layers.Dropout(dropout, dtype=self.dtype_policy)

    def build(self, text_shape: Shape, image_shape: Shape) -> None:
        super().build(text_shape, image_shape)
        self.text_norm.build(text_shape)
        self.image_norm.build(image_shape)

    def call(self, text: Tensor, image: Tensor, training: bool | None = None) -> Tensor:
        text = self.drop(self.text_norm(text, training=training), training=training)
        image = self.drop(self.image_norm(image, training=training), training=training)
        return super().call(text, image)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"dropout": self.dropout}


@keras.saving.register_keras_serializable("poikeras")
class Voting(Fusion):
    """Late fusion: the mean of a text classifier's and an image classifier's probabilities.

    `units` is the number of classes. To train each classifier on its own, as the PAN 2018
    system does, put the loss on `votes`.

    Example:
        probabilities = Voting(units=8)(text, image)  # [batch, 8]
    """

    activation = None

    def votes(self, text: Tensor, image: Tensor) -> Tensor:
        """Each classifier's logits, [batch, 2, units]."""
        return ops.stack([self.text_projection(text), self.image_projection(image)], axis=1)

    def call(self, text: Tensor, image: Tensor) -> Tensor:
        return ops.mean(ops.softmax(self.votes(text, image)), axis=1)
