"""What the fusion layers have in common."""

from typing import Any

import keras
from keras import ops

Tensor = Any  # Of whichever backend Keras runs on.
Shape = tuple[int | None, ...]


def masked_mean(sequence: Tensor, mask: Tensor | None) -> Tensor:
    """[batch, steps, width] to [batch, width]. A row with no valid step gives zeros."""
    if mask is None:
        return ops.mean(sequence, axis=1)
    valid = ops.expand_dims(ops.cast(mask, "bool"), -1)
    count = ops.sum(ops.cast(valid, sequence.dtype), axis=1)
    return ops.sum(ops.where(valid, sequence, 0), axis=1) / ops.maximum(count, 1)


def masked_softmax(scores: Tensor, mask: Tensor | None) -> Tensor:
    """Over the last axis. A row with no valid step gives zeros."""
    if mask is None:
        return ops.softmax(scores)
    valid = ops.cast(mask, "bool")
    return ops.where(valid, ops.softmax(ops.where(valid, scores, -1e4)), 0)  # It fits in float16.


class Fusion(keras.layers.Layer):
    """Projects a text input and an image input, each of rank `input_rank`, to `units`."""

    input_rank = 2
    activation: str | None = "tanh"

    def __init__(self, units: int = 200, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if units < 1:
            raise ValueError(f"`units` must be positive. Received: units={units}")
        self.units = units
        self.text_projection = self.dense(units, self.activation, "text_projection")
        self.image_projection = self.dense(units, self.activation, "image_projection")

    def dense(self, units: int, activation: str | None, name: str) -> keras.layers.Dense:
        return keras.layers.Dense(units, activation, dtype=self.dtype_policy, name=name)

    def build(self, text_shape: Shape, image_shape: Shape) -> None:
        require_rank(self, self.input_rank, text_shape, image_shape)
        self.text_projection.build(text_shape)
        self.image_projection.build(image_shape)

    def compute_mask(self, inputs: Tensor, previous_mask: Tensor) -> None:
        return None  # The output has no steps left to mask.

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"units": self.units}


class GatedFusion(Fusion):
    """A fusion with the gate z = sigmoid(W [text; image] + b), one value for each unit."""

    def __init__(self, units: int = 200, *, return_text_share: bool = False, **kwargs: Any) -> None:
        super().__init__(units, **kwargs)
        self.return_text_share = return_text_share
        self.gate = self.dense(units, "sigmoid", "gate")

    def build(self, text_shape: Shape, image_shape: Shape) -> None:
        super().build(text_shape, image_shape)
        self.gate.build((None, self.text_projection.kernel.shape[0] + image_shape[-1]))

    def text_weights(self, text_vector: Tensor, image_vector: Tensor) -> Tensor:
        return self.gate(ops.concatenate([text_vector, image_vector], axis=-1))

    def result(self, fused: Tensor, z: Tensor) -> Tensor:
        return (fused, ops.mean(z, axis=-1)) if self.return_text_share else fused

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"return_text_share": self.return_text_share}


def require_rank(
    layer: keras.layers.Layer, rank: int, text_shape: Shape, image_shape: Shape
) -> None:
    if len(text_shape) != rank or len(image_shape) != rank:
        wanted = "[batch, width]" if rank == 2 else "[batch, steps, width]"
        raise ValueError(
            f"{type(layer).__name__} takes inputs of shape {wanted}. "
            f"Received: text.shape={text_shape}, image.shape={image_shape}"
        )
