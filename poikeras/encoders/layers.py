"""Pretrained backbones behind one interface: each gives a sequence, and one pooled vector."""

import math
from functools import partial
from typing import Any, ClassVar, Self

import keras
import keras_hub
import numpy as np
import tensorflow as tf

from poikeras.encoders import dinov2
from poikeras.encoders.digests import weights_digest
from poikeras.encoders.flat import flatten_products
from poikeras.layers.base import masked_mean
from poikeras.stored_layer import StoredLayer

# [batch, steps, width] and [batch, width], in float32.
Encoded = tuple[tf.Tensor, tf.Tensor]


class Encoder(StoredLayer):
    """A pretrained backbone, frozen unless the layer is `trainable`.

    Args:
        backbone: The pretrained model.
        width: The size of the vectors that it gives.
    """

    parts = ("backbone",)
    modality: ClassVar[str] = ""  # One that has none runs on TensorFlow alone.

    def __init__(self, backbone: keras.Model, width: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.backbone = backbone
        # A backbone loaded as frozen doesn't always pass that on to its layers.
        for layer in (backbone, *backbone.layers):
            layer.trainable = self.trainable
        self.width = width

    def sharing_backbone(self, **changes: Any) -> Self:
        """A new frozen encoder around the same backbone, with these other settings."""
        settings = {name: getattr(self, name) for name in self.settings} | changes
        encoder = type(self)(self.backbone, **settings, trainable=False, name=self.name)
        encoder.build()
        return encoder

    def compute_output_spec(self, *inputs: Any, **options: Any) -> tuple[keras.KerasTensor, ...]:
        return keras.KerasTensor((None, None, self.width)), keras.KerasTensor((None, self.width))

    def is_foldable(self) -> bool:
        """Whether it has batch normalisation, which can become part of its convolutions."""
        return any(isinstance(x, keras.layers.BatchNormalization) for x in self._flatten_layers())

    def recipe(self) -> list[Any]:
        """All that decides its features besides its input, as JSON can hold it."""
        raise NotImplementedError

    def examples(self) -> list[np.ndarray]:
        """Made-up arguments of `encode`, for a few rows."""
        raise NotImplementedError

    def unpadded_spec(self) -> tf.TensorSpec:
        """Of the first argument of `encode`, as an engine gives it."""
        raise NotImplementedError

    def encode_unpadded(self, values: tf.Tensor) -> Encoded:
        """As `encode`, for rows that need no mask.

        Args:
            values: As `unpadded_spec` says.
        """
        return self.encode(values)

    def steps_shape(self) -> list[int | None]:
        """Of the first of its two outputs."""
        return [None, None, self.width]


def encoders_of(model: keras.Model) -> list[Encoder]:
    """Each one once.

    Args:
        model: Any model.
    """
    return [layer for layer in model._flatten_layers() if isinstance(layer, Encoder)]


@keras.saving.register_keras_serializable("poikeras")
class TextEncoder(Encoder):
    """Maps token ids and their mask to token vectors, and a vector for the text.

    Args:
        backbone: A keras-hub text backbone.
        pooling: "mean", the default, or "first": BERT's pooler output, and elsewhere the first
            token's vector.
        tuned_layers: How many blocks at the top can train, if the backbone lists its blocks. By
            default, every layer can.
    """

    settings = ("pooling", "tuned_layers")
    modality = "text"

    def __init__(
        self,
        backbone: keras.Model,
        *,
        pooling: str = "mean",
        tuned_layers: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(backbone, _sequence_of(backbone.output).shape[-1], **kwargs)
        self.pooling = pooling
        self.tuned_layers = tuned_layers
        if tuned_layers and (blocks := getattr(backbone, "transformer_layers", None)):
            for layer in set(backbone.layers) - set(blocks[-tuned_layers:]):
                layer.trainable = False
        if isinstance(backbone, keras_hub.models.BertBackbone):
            # keras-hub approximates GELU here, which moves the output 0.7% from the reference's.
            for block in backbone.transformer_layers:
                block._feedforward_intermediate_dense.activation = keras.activations.gelu

    def call(self, token_ids: tf.Tensor, valid: tf.Tensor, training: bool | None = None) -> Encoded:
        return self.encode(token_ids, valid, training=training)

    def recipe(self) -> list[Any]:
        return [self.pooling, weights_digest(self.backbone)]

    def examples(self) -> list[np.ndarray]:
        token_ids = np.random.default_rng(0).integers(self.backbone.vocabulary_size, size=(8, 24))
        return [token_ids.astype(np.int32), np.ones(token_ids.shape, bool)]

    def unpadded_spec(self) -> tf.TensorSpec:
        return tf.TensorSpec([None, None], tf.int32)

    def encode_unpadded(self, values: tf.Tensor) -> Encoded:
        return self.encode(values, values >= 0)

    def encode(
        self, token_ids: tf.Tensor, valid: tf.Tensor, training: bool | None = None
    ) -> Encoded:
        """The part that an engine may run. Its arguments are those of `call`."""
        inputs = {
            "token_ids": token_ids,
            "padding_mask": tf.cast(valid, tf.int32),
            "segment_ids": tf.zeros_like(token_ids),
        }
        inputs = {name: inputs[name] for name in self.backbone.input}
        outputs = self.backbone(inputs, training=bool(training) and self.trainable)
        tokens = tf.cast(_sequence_of(outputs), tf.float32)
        if self.pooling == "mean":
            return tokens, masked_mean(tokens, valid)
        first = outputs["pooled_output"] if isinstance(outputs, dict) else tokens[:, 0]
        return tokens, tf.cast(first, tf.float32)


@keras.saving.register_keras_serializable("poikeras")
class ImageEncoder(Encoder):
    """Maps pixels, and whether each row is `present`, to region vectors and a vector for the image.

    Rows that are not present stand for the average image. Batch normalisation always uses its
    pretrained statistics.

    Args:
        backbone: A model that gives a feature map, or a sequence that ends with a square of
            patches.
        size: The side of a picture, in pixels.
        scale: For each channel. The backbone reads `pixels * scale + offset`.
        offset: For each channel.
        grid: The feature map is averaged down to `grid` by `grid` regions. By default, it is whole.
        tuned: Whether the backbone changes in training. If so, the average image's features are
            computed once for each batch. By default, stored ones are used.
    """

    settings = ("size", "scale", "offset", "grid", "tuned")
    modality = "image"

    def __init__(
        self,
        backbone: keras.Model,
        *,
        size: int,
        scale: list[float],
        offset: list[float],
        grid: int | None = None,
        tuned: bool = False,
        **kwargs: Any,
    ) -> None:
        pixels = _as_inputs(backbone, keras.KerasTensor((1, size, size, 3)))
        shape = _sequence_of(backbone.compute_output_spec(pixels)).shape
        super().__init__(backbone, shape[-1], **kwargs)
        flatten_products(backbone)
        self.size = size
        self.scale, self.offset = list(scale), list(offset)
        self.grid = grid
        self.tuned = tuned
        # A transformer's class and register tokens come before its square of patches.
        self._steps = math.prod(shape[1:-1])
        self._side = math.isqrt(self._steps)
        self.regions = min(grid or self._side, self._side) ** 2

    def build(self, input_shape: Any = None) -> None:
        super().build()
        stored = partial(self.add_weight, initializer="zeros", trainable=False)
        self.average_image = stored(shape=(self.size, self.size, 3), name="average_image")
        self.average_regions = stored(shape=(self.regions, self.width), name="average_regions")
        self.average_vector = stored(shape=(self.width,), name="average_vector")

    def set_average_image(self, pixels: np.ndarray) -> None:
        """Stores the picture that stands in for a missing one, and its features.

        Args:
            pixels: [size, size, 3], from 0 to 255.
        """
        self.average_image.assign(pixels)
        regions, vector = self.encode(self.average_image[None])
        self.average_regions.assign(regions[0])
        self.average_vector.assign(vector[0])

    def recipe(self) -> list[Any]:
        return [self.size, [*self.scale, *self.offset], self.regions, weights_digest(self.backbone)]

    def examples(self) -> list[np.ndarray]:
        rng = np.random.default_rng(0)
        patterns = [rng.uniform(0, 255, (side, side, 3)) for side in (3, 8, 24, 60)]
        return [np.stack([tf.image.resize(one, (self.size, self.size)) for one in patterns])]

    def unpadded_spec(self) -> tf.TensorSpec:
        return tf.TensorSpec([1, self.size, self.size, 3], tf.float32)

    def steps_shape(self) -> list[int | None]:
        return [None, self.regions, self.width]

    def encode(self, pixels: tf.Tensor) -> Encoded:
        """The features of pictures that are all present.

        Args:
            pixels: [batch, size, size, 3], from 0 to 255.
        """
        scaled = tf.cast(pixels, tf.float32) * list(self.scale) + list(self.offset)
        outputs = _sequence_of(self.backbone(_as_inputs(self.backbone, scaled), training=False))
        steps = tf.reshape(tf.cast(outputs, tf.float32), [-1, self._steps, self.width])
        patches = steps[:, -(self._side**2) :]  # [batch, side * side, width]
        has_class_token = self._steps > self._side**2
        vector = steps[:, 0] if has_class_token else tf.reduce_mean(patches, axis=1)
        if self.regions < self._side**2:
            patches = tf.matmul(_averaging_matrix(self._side, math.isqrt(self.regions)), patches)
        return patches, vector

    def call(self, pixels: tf.Tensor, present: tf.Tensor) -> Encoded:
        photos = tf.cast(tf.boolean_mask(pixels, present), tf.float32)
        count = tf.shape(photos)[0]
        # Features are laid out as the photos, then the average image.
        slots = tf.where(present, tf.cumsum(tf.cast(present, tf.int32)) - 1, count)
        if self.tuned:
            averages = tf.cast(count < tf.size(present), tf.int32)  # One, if any row needs it.
            features = self.encode(tf.concat([photos, self.average_image[None][:averages]], 0))
        else:
            average = self.average_regions[None], self.average_vector[None]
            encoded = tf.cond(count > 0, lambda: self.encode(photos), lambda: average)
            features = tuple(tf.concat(pair, axis=0) for pair in zip(encoded, average, strict=True))
        return tf.gather(features[0], slots), tf.gather(features[1], slots)

    def save_own_variables(self, store: Any) -> None:
        if isinstance(self.backbone, keras_hub.models.DINOV2Backbone):
            dinov2.keep_tuned_positions(self.backbone)  # Keras saves sublayers after this.
        super().save_own_variables(store)


def _as_inputs(backbone: keras.Model, pixels: Any) -> Any:
    return dict.fromkeys(backbone.input, pixels) if isinstance(backbone.input, dict) else pixels


def _sequence_of(outputs: Any) -> Any:
    return outputs["sequence_output"] if isinstance(outputs, dict) else outputs


def _averaging_matrix(side: int, grid: int) -> np.ndarray:
    """The [grid * grid, side * side] matrix that averages windows, which overlap if they must."""
    windows = np.zeros((grid, side), np.float32)
    for cell in range(grid):
        windows[cell, cell * side // grid : math.ceil((cell + 1) * side / grid)] = 1
    windows /= windows.sum(axis=1, keepdims=True)
    return np.kron(windows, windows)
