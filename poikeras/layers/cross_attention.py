"""Fusions of a post's tokens with its image's regions."""

import keras
from keras import ops

from poikeras.layers.base import (
    Features,
    GatedFusion,
    ProjectingFusion,
    Tensor,
    Tensors,
    masked_mean,
    masked_softmax,
)


def attention_weights(
    text: Tensor, image: Tensor, text_mask: Tensor | None, image_mask: Tensor | None
) -> tuple[Tensor, Tensor]:
    """Scaled dot-product attention in both directions: what each token and each region receives,
    averaged over the other side. Averaging before reading the values saves a matrix product."""
    similarity = ops.matmul(text, ops.swapaxes(image, 1, 2))  # [batch, tokens, regions]
    similarity = similarity * text.shape[-1] ** -0.5

    def received(scores: Tensor, queries: Tensor | None, values: Tensor | None) -> Tensor:
        valid = None if values is None else ops.expand_dims(values, 1)
        return masked_mean(masked_softmax(scores, valid), queries)

    on_tokens = received(ops.swapaxes(similarity, 1, 2), image_mask, text_mask)
    return on_tokens, received(similarity, text_mask, image_mask)


def cross_attend(
    text: Tensor, image: Tensor, text_mask: Tensor | None, image_mask: Tensor | None
) -> Tensor:
    on_tokens, on_regions = attention_weights(text, image, text_mask, image_mask)
    from_image = ops.sum(ops.expand_dims(on_regions, -1) * image, axis=1)
    return from_image + ops.sum(ops.expand_dims(on_tokens, -1) * text, axis=1)


def _of_both(features: Features, name: str) -> tuple[Tensor, Tensor]:
    return features["text"].get(name), features["image"].get(name)


def _keywords(features: Features, name: str) -> Tensors:
    """Such as `text_mask` and `image_mask`."""
    return {f"{side}_{name}": features[side].get(name) for side in ("text", "image")}


def _attention_by_side(text: Tensor, image: Tensor, features: Features) -> Tensors:
    on_tokens, on_regions = attention_weights(text, image, *_of_both(features, "mask"))
    return {"text": on_tokens, "image": on_regions}


@keras.saving.register_keras_serializable("poikeras")
class CrossAttention(ProjectingFusion):
    """MM-XAtt: linear projections of tokens and regions attend to each other.

    Takes `text` [batch, tokens, text_width] and `image` [batch, regions, image_width]. Padding
    is marked false in `text_mask` [batch, tokens] and `image_mask` [batch, regions]; Keras's
    own masks are picked up too.

    Args:
        units: The width of the projections, and of the output. Defaults to 200.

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
        return cross_attend(*self.project(text, image), text_mask, image_mask)

    def project(self, text: Tensor, image: Tensor) -> tuple[Tensor, Tensor]:
        """The sequences that attend to each other."""
        return self.text_projection(text), self.image_projection(image)

    def fuse(self, features: Features, training: bool | None = None) -> Tensors:
        return self.outputs_of(self(*_of_both(features, "steps"), **_keywords(features, "mask")))

    def attention_of(self, features: Features) -> Tensors:
        return _attention_by_side(*self.project(*_of_both(features, "steps")), features)


@keras.saving.register_keras_serializable("poikeras")
class GatedCrossAttention(GatedFusion):
    """MM-Gated-XAtt: cross-attention between z * tanh(tokens) and (1 - z) * tanh(regions).

    Inputs and masks are those of `CrossAttention`. The gate z is computed from `text_vector`
    [batch, text_width] and `image_vector` [batch, image_width], which default to the means of
    the sequences.

    Args:
        units: The width of the projections, and of the output. Defaults to 200.
        return_text_share: Whether to return the mean of z too, [batch]. Defaults to `False`.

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
        return self.result(cross_attend(*self.project(text, image, z), text_mask, image_mask), z)

    def project(self, text: Tensor, image: Tensor, z: Tensor) -> tuple[Tensor, Tensor]:
        """The sequences that attend to each other."""
        weights = ops.expand_dims(z, 1)  # [batch, 1, units]
        return weights * self.text_projection(text), (1 - weights) * self.image_projection(image)

    def fuse(self, features: Features, training: bool | None = None) -> Tensors:
        keywords = _keywords(features, "mask") | _keywords(features, "vector")
        return self.outputs_of(self(*_of_both(features, "steps"), **keywords))

    def attention_of(self, features: Features) -> Tensors:
        z = self.text_weights(*_of_both(features, "vector"))
        return _attention_by_side(*self.project(*_of_both(features, "steps"), z), features)
