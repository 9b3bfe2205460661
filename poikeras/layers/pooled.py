"""Fusions of one vector a modality: `text` [batch, text_width] and `image` [batch, image_width]."""

from collections.abc import Mapping
from typing import Any, Self

import keras
from keras import ops

from poikeras.layers import base
from poikeras.layers.base import Features, Shape, Tensor, Tensors


@keras.saving.register_keras_serializable("poikeras")
class Concat(base.Fusion):
    """The text vector beside the image vector, which is projected to the text's width.

    Example:
        fused = Concat()(text, image)  # [batch, 2 * text_width]
    """

    def build(self, text_shape: Shape, image_shape: Shape) -> None:
        base.require_rank(self, 2, text_shape, image_shape)
        self.image_projection = keras.layers.Dense(
            text_shape[-1], dtype=self.dtype_policy, name="image_projection"
        )
        self.image_projection.build(image_shape)

    def call(self, text: Tensor, image: Tensor) -> Tensor:
        return ops.concatenate([text, self.image_projection(image)], axis=-1)


@keras.saving.register_keras_serializable("poikeras")
class ModalityAttention(base.ProjectingFusion):
    """A weighted sum of the two tanh projections, with a softmax over the two modalities.

    Args:
        units: The width of the projections, and of the output. Defaults to 200.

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
class Gate(base.GatedFusion):
    """MM-Gate: z * tanh(W text + b) + (1 - z) * tanh(W image + b).

    Args:
        units: The width of the projections, and of the output. Defaults to 200.
        return_text_share: Whether to return the mean of z too, [batch]. Defaults to `False`.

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

    Args:
        units: The width of the projections, and of the output. Defaults to 200.
        return_text_share: Whether to return the mean of z too, [batch]. Defaults to `False`.
        dropout: The rate for each modality. Defaults to 0.3.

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

    @classmethod
    def for_head(cls, widths: Mapping[str, int], class_count: int, dropout: float) -> Self:
        return cls(dropout=dropout, return_text_share=True)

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
class Voting(base.ProjectingFusion):
    """Late fusion: the mean of a text classifier's and an image classifier's probabilities.

    To train each classifier on its own, as the PAN 2018 system does, put the loss on `votes`.

    Args:
        units: The number of classes.

    Example:
        probabilities = Voting(units=8)(text, image)  # [batch, 8]
    """

    activation = None
    needs_classifier = False

    def votes(self, text: Tensor, image: Tensor) -> Tensor:
        """Each classifier's logits, [batch, 2, units]."""
        return ops.stack([self.text_projection(text), self.image_projection(image)], axis=1)

    def call(self, text: Tensor, image: Tensor) -> Tensor:
        return ops.mean(ops.softmax(self.votes(text, image)), axis=1)

    @classmethod
    def for_head(cls, widths: Mapping[str, int], class_count: int, dropout: float) -> Self:
        layer = cls(class_count)
        layer.build((None, widths["text"]), (None, widths["image"]))
        return layer

    def fuse(self, features: Features, training: bool | None = None) -> Tensors:
        vectors = [features["text"]["vector"], features["image"]["vector"]]
        return {"embedding": ops.concatenate(vectors, axis=-1)}

    def votes_from(self, classified: Tensor) -> Tensor:
        text_width = self.text_projection.kernel.shape[0]
        return self.votes(*ops.split(classified, [text_width], axis=-1))


class Ensemble(Voting):
    """The image side's classifier answers for a post with a photo, and the text's for any other."""

    def join_votes(self, scores: Tensor, features: Features) -> Tensor:
        return ops.where(features["image"]["present"][:, None], scores[:, 1], scores[:, 0])
