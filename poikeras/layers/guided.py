"""Attention over an image's objects, guided by the text."""

import keras
from keras import ops

from poikeras.layers.base import Features, ProjectingFusion, Shape, Tensor, Tensors, masked_softmax


@keras.saving.register_keras_serializable("poikeras")
class GuidedAttention(ProjectingFusion):
    """Top-down attention, after Anderson et al. (2018).

    Takes `text` [batch, text_width] and `image` [batch, objects, image_width], with padding marked
    false in `image_mask`. Each object's weight is a softmax of w . tanh(W object + U text). The
    result joins the tanh projections of the text and of the weighted objects, and their product.

    Args:
        units: The width of each of those three. Defaults to 200.

    Example:
        fused = GuidedAttention(units=200)(text, objects, image_mask=mask)  # [batch, 600]
    """

    def build(self, text_shape: Shape, image_shape: Shape) -> None:
        if (len(text_shape), len(image_shape)) != (2, 3):
            raise ValueError(
                "GuidedAttention takes a text vector and a sequence of objects. "
                f"Received: text.shape={text_shape}, image.shape={image_shape}"
            )
        super().build(text_shape, (None, image_shape[-1]))
        self.query, self.key = (self.dense(self.units, None, name) for name in ("query", "key"))
        self.query.build(text_shape)
        self.key.build(image_shape)
        self.relevance = self.add_weight(shape=(self.units,), name="relevance")

    def attention(self, text: Tensor, image: Tensor, image_mask: Tensor | None = None) -> Tensor:
        """Each object's weight, [batch, objects]."""
        hidden = ops.tanh(self.key(image) + ops.expand_dims(self.query(text), 1))
        return masked_softmax(ops.sum(hidden * self.relevance, axis=-1), image_mask)

    def call(self, text: Tensor, image: Tensor, image_mask: Tensor | None = None) -> Tensor:
        weights = ops.expand_dims(self.attention(text, image, image_mask), -1)
        text = self.text_projection(text)
        image = self.image_projection(ops.sum(weights * image, axis=1))
        return ops.concatenate([text, image, text * image], axis=-1)

    def fuse(self, features: Features, training: bool | None = None) -> Tensors:
        text, objects, mask = _arguments(features)
        return self.outputs_of(self(text, objects, image_mask=mask))

    def attention_of(self, features: Features) -> Tensors:
        return {"image": self.attention(*_arguments(features))}


def _arguments(features: Features) -> tuple[Tensor, Tensor, Tensor | None]:
    return features["text"]["vector"], features["image"]["steps"], features["image"].get("mask")
