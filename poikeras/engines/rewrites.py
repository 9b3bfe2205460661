"""A transformer's layers, written so that int8 runs them faster and more exactly.

A few of its channels are many times as large as the rest, and so would use up the range of int8.
As in SmoothQuant (Xiao et al., 2023), they are scaled down, and their weights up.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from poikeras.encoders.flat import dense_layers, flat_product, kernel_matrix
from poikeras.encoders.layers import Encoder
from poikeras.encoders.overriding import overriding


@contextmanager
def rewritten(encoder: Encoder) -> Iterator[None]:
    """In float32, the encoder gives the same features inside the block as outside."""
    factors = _channel_factors(encoder)
    with ExitStack() as stack:
        for layer in dense_layers(encoder.backbone):
            call = partial(flat_product, layer)
            if layer in factors:
                kernel = tf.Variable(kernel_matrix(layer) / factors[layer][:, None])
                call = partial(_evened_product, layer, factors[layer], kernel)
            stack.enter_context(overriding(layer, "call", call))
        for layer in filter(_is_plain_norm, encoder.backbone._flatten_layers()):
            stack.enter_context(overriding(layer, "call", partial(_normalised, layer)))
        yield


def _channel_factors(encoder: Encoder) -> dict[keras.layers.Layer, np.ndarray]:
    """For each layer that reads the tokens. The same channels are large whatever the input is."""
    factors = {}

    def noting(layer: Any, inputs: tf.Tensor, training: bool | None = None) -> tf.Tensor:
        if inputs.shape[2:] == [encoder.width]:
            sizes = np.sqrt(np.square(inputs).mean(axis=(0, 1))) + keras.config.epsilon()
            factors[layer] = np.minimum(np.median(sizes) / sizes, 1) ** 0.5
        return flat_product(layer, inputs)

    with ExitStack() as stack:
        for layer in dense_layers(encoder.backbone):
            stack.enter_context(overriding(layer, "call", partial(noting, layer)))
        encoder.encode(*map(tf.constant, encoder.examples()))
    return factors


def _evened_product(
    layer: Any, factors: np.ndarray, kernel: Any, inputs: tf.Tensor, training: bool | None = None
) -> tf.Tensor:
    # The maximum changes no value. It keeps the converter from moving the factors into the kernel.
    return flat_product(layer, tf.maximum(inputs * factors, tf.float32.min), kernel=kernel)


def _is_plain_norm(layer: Any) -> bool:
    if type(layer) is not keras.layers.LayerNormalization:
        return False
    return layer.axis in (-1, [-1]) and layer.center and layer.scale and not layer.rms_scaling


def _normalised(layer: Any, inputs: tf.Tensor) -> tf.Tensor:
    """Keras's own takes half as many passes again over the values."""
    centred = inputs - tf.reduce_mean(inputs, -1, keepdims=True)
    variance = tf.reduce_mean(tf.square(centred), -1, keepdims=True)
    return centred * tf.math.rsqrt(variance + layer.epsilon) * layer.gamma + layer.beta
