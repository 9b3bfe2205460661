"""Running a vision transformer's dense layers on one matrix of all the batch's patches.

Keras multiplies each photo's patches apart, or reshapes between the product and its bias. On a
plain matrix, oneDNN fuses the product, the bias and the activation. No weight or config changes.
The text encoders ran no faster this way.
"""

import math
from functools import partial
from typing import Any

import keras
import tensorflow as tf

# Of attention's projections: how many of the input's last axes each one sums over.
SUMMED_AXES = {"abc,cde->abde": 1, "abcd,cde->abe": 2}


def flatten_products(backbone: keras.Model) -> None:
    """Makes the dense layers and attention's projections multiply plain matrices.

    Args:
        backbone: The model whose layers are changed, in place.
    """
    for layer in dense_layers(backbone):
        layer.call = partial(flat_product, layer)


def dense_layers(backbone: keras.Model) -> list[keras.layers.Layer]:
    """Its dense layers, and attention's projections.

    Args:
        backbone: Any model.
    """
    return [layer for layer in backbone._flatten_layers() if _summed_axes(layer)]


def kernel_matrix(layer: Any) -> tf.Tensor:
    """Its kernel, as [inputs, outputs].

    Args:
        layer: One of `dense_layers`.
    """
    return tf.reshape(layer.kernel, [math.prod(layer.kernel.shape[: _summed_axes(layer)]), -1])


def flat_product(
    layer: Any, inputs: tf.Tensor, training: bool | None = None, *, kernel: Any = None
) -> tf.Tensor:
    """The layer's output.

    Args:
        layer: One of `dense_layers`.
        inputs: Its input.
        training: It makes no difference.
        kernel: A matrix to take the place of the layer's own.
    """
    summed = _summed_axes(layer)
    kernel = tf.cast(kernel_matrix(layer) if kernel is None else kernel, inputs.dtype)
    outputs = tf.reshape(inputs, [-1, kernel.shape[0]]) @ kernel  # [patches, units]
    if layer.bias is not None:
        outputs = tf.nn.bias_add(outputs, tf.reshape(tf.cast(layer.bias, inputs.dtype), [-1]))
    shape = [*keras.ops.shape(inputs)[:-summed], *layer.kernel.shape[summed:]]
    return tf.reshape(layer.activation(outputs), shape)


def _summed_axes(layer: Any) -> int:
    if type(layer) is keras.layers.EinsumDense:
        return SUMMED_AXES.get(layer.equation, 0)
    return int(type(layer) is keras.layers.Dense)
