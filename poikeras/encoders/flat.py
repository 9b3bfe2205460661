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
    for layer in backbone._flatten_layers():
        if type(layer) is keras.layers.Dense:
            layer.call = partial(_dense, layer, 1)
        elif type(layer) is keras.layers.EinsumDense and layer.equation in SUMMED_AXES:
            layer.call = partial(_dense, layer, SUMMED_AXES[layer.equation])


def _dense(layer: Any, summed: int, inputs: tf.Tensor, training: bool | None = None) -> tf.Tensor:
    depth, units = math.prod(layer.kernel.shape[:summed]), layer.kernel.shape[summed:]
    kernel = tf.reshape(tf.cast(layer.kernel, inputs.dtype), [depth, -1])
    outputs = tf.reshape(inputs, [-1, depth]) @ kernel  # [patches, units]
    if layer.bias is not None:
        outputs = tf.nn.bias_add(outputs, tf.reshape(tf.cast(layer.bias, inputs.dtype), [-1]))
    return tf.reshape(layer.activation(outputs), [*keras.ops.shape(inputs)[:-summed], *units])
