"""What the fusion layers have in common."""

from collections.abc import Mapping
from typing import Any, Self

import keras
from keras import ops

Tensor = Any  # Of whichever backend Keras runs on.
Shape = tuple[int | None, ...]
Tensors = dict[str, Tensor]
# What the inputs give, by their sides, such as "text" and "image". Each side has `present` [batch]
# and `vector` [batch, width]. It may have `steps` [batch, steps, width], with their `mask`.
Features = dict[str, Tensors]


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
    """How a model's head joins its inputs' features.

    A subclass that is called with a text vector and an image vector needs none of these methods.
    """

    needs_classifier = True  # Without one, `votes_from` gets the fused vector itself.

    @classmethod
    def for_head(cls, widths: Mapping[str, int], class_count: int, dropout: float) -> Self:
        """The layer as a head uses it. `widths` has the width of each side's features."""
        return cls()

    def fuse(self, features: Features, training: bool | None = None) -> Tensors:
        """The `embedding` [batch, width], and from a gate its `text_share` [batch]."""
        vectors = features["text"]["vector"], features["image"]["vector"]
        return self.outputs_of(self(*vectors, training=training))

    def outputs_of(self, result: Tensor) -> Tensors:
        """Names what a call of the layer returned."""
        return {"embedding": result}

    def attention_of(self, features: Features) -> Tensors:
        """For each side that it attends over, the weight of each step, [batch, steps]."""
        return {}

    def votes_from(self, classified: Tensor) -> Tensor:
        """Logits [batch, voters, classes]. Each voter is trained with a loss of its own."""
        return classified[:, None]

    def join_votes(self, scores: Tensor, features: Features) -> Tensor:
        """From each voter's scores, to [batch, classes]."""
        return ops.mean(scores, axis=1)


class ProjectingFusion(Fusion):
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


class GatedFusion(ProjectingFusion):
    """A fusion with the gate z = sigmoid(W [text; image] + b), one value for each unit."""

    def __init__(self, units: int = 200, *, return_text_share: bool = False, **kwargs: Any) -> None:
        super().__init__(units, **kwargs)
        self.return_text_share = return_text_share
        self.gate = self.dense(units, "sigmoid", "gate")

    @classmethod
    def for_head(cls, widths: Mapping[str, int], class_count: int, dropout: float) -> Self:
        return cls(return_text_share=True)

    def outputs_of(self, result: Tensor) -> Tensors:
        return {"embedding": result[0], "text_share": result[1]}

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
