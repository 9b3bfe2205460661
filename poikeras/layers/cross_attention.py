"""Fusions of a post's tokens with its image's regions."""

import keras
from keras import ops

from poikeras.layers.base import Fusion, GatedFusion, Tensor, masked_mean


def _attend(
    similarity: Tensor, values: Tensor, query_mask: Tensor | None, value_mask: Tensor | None
) -> Tensor:
    """The mean, over valid queries, of what each reads from the valid values."""
    if value_mask is None:
        weights = ops.softmax(similarity)  # [batch, queries, values]
    else:
        valid = ops.expand_dims(ops.cast(value_mask, "bool"), 1)
        # -1e4 fits in half precision. The second `where` covers a row with no valid value.
        weights = ops.where(valid, ops.softmax(ops.where(valid, similarity, -1e4)), 0)
    # Averaging the weights first gives the same result, and saves a matrix product.
    return ops.sum(ops.expand_dims(masked_mean(weights, query_mask), -1) * values, axis=1)


def cross_attend(
    text: Tensor, image: Tensor, text_mask: Tensor | None, image_mask: Tensor | None
) -> Tensor:
    """Scaled dot-product attention in both directions, each averaged, and the two summed."""
    similarity = ops.matmul(text, ops.swapaxes(image, 1, 2))  # [batch, tokens, regions]
    similarity = similarity * text.shape[-1] ** -0.5
    from_image = _attend(similarity, image, text_mask, image_mask)
    from_text = _attend(ops.swapaxes(similarity, 1, 2), text, image_mask, text_mask)
    return from_image + from_text


@keras.saving.register_keras_serializable("poikeras")
class CrossAttention(Fusion):
    """MM-XAtt: linear projections of tokens and regions attend to each other.

    Takes `text` [batch, tokens, text_width] and `image` [batch, regions, image_width]. Padding
    is marked false in `text_mask` [batch, tokens] and `image_mask` [batch, regions]; Keras's
    own masks are picked up too.

    Example:
        fused = CrossAttention(units=200)(tokens, regions, text_mask=mask)  # [batch, 200]
    """

    input_rank = 3
    activation = None

    def call(
        self,
        text: Tensor,
        image: Tensor,
        text_mask: Tensor | None = None,
        image_mask: Tensor | None = None,
    ) -> Tensor:
        text, image = self.text_projection(text), self.image_projection(image)
        return cross_attend(text, image, text_mask, image_mask)


@keras.saving.register_keras_serializable("poikeras")
class GatedCrossAttention(GatedFusion):
    """MM-Gated-XAtt: cross-attention between z * tanh(tokens) and (1 - z) * tanh(regions).

    Inputs and masks are those of `CrossAttention`. The gate z is computed from `text_vector`
    [batch, text_width] and `image_vector` [batch, image_width], which default to the means of
    the sequences. With `return_text_share`, it also returns the mean of z, of shape [batch].

    Example:
        fused = GatedCrossAttention(units=200)(tokens, regions, text_mask=mask)  # [batch, 200]
    """

    input_rank = 3

    def call(
        self,
        text: Tensor,
        image: Tensor,
        text_mask: Tensor | None = None,
        image_mask: Tensor | None = None,
        text_vector: Tensor | None = None,
        image_vector: Tensor | None = None,
    ) -> Tensor:
        z = self.text_weights(
            masked_mean(text, text_mask) if text_vector is None else text_vector,
            masked_mean(image, image_mask) if image_vector is None else image_vector,
        )
        weights = ops.expand_dims(z, 1)  # [batch, 1, units]
        text = weights * self.text_projection(text)
        image = (1 - weights) * self.image_projection(image)
        return self.result(cross_attend(text, image, text_mask, image_mask), z)
