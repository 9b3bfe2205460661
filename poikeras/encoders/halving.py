"""Storing large weights in float16, where that loses nothing."""

from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

from poikeras.encoders.layers import Encoder, encoders_of
from poikeras.encoders.overriding import overriding

LEAST_VALUES = 2**16  # Smaller weights take little room.


def round_to_half(encoder: Encoder) -> None:
    """Lets a frozen encoder be stored in half the room. No weight moves by more than 0.05%.

    Args:
        encoder: It is changed in place, before it has encoded anything.
    """
    for weight in _large_weights(encoder):
        weight.assign(tf.cast(tf.saturate_cast(weight.value, tf.float16), tf.float32))


def halves(model: keras.Model) -> list[tuple[keras.Variable, tf.Tensor]]:
    """Each large weight of its encoders that float16 holds exactly, with its value in that type.

    Args:
        model: Any model.
    """
    weights = [weight for encoder in encoders_of(model) for weight in _large_weights(encoder)]
    pairs = ((weight, _exact_half(weight)) for weight in weights)
    return [(weight, half) for weight, half in pairs if half is not None]


def save_model(model: keras.Model, path: Path) -> None:
    """Writes an ordinary Keras file. Keras makes its weights float32 again as it loads them.

    Args:
        model: Any model.
        path: Of the file.
    """
    large = {id(weight) for encoder in encoders_of(model) for weight in _large_weights(encoder)}

    def save_own_variables(layer: keras.layers.Layer, store: Any) -> None:
        own: dict[str, Any] = {}
        type(layer).save_own_variables(layer, own)  # It may update a weight first.
        for name, value in own.items():
            half = _exact_half(value) if id(value) in large else None
            store[name] = value if half is None else half

    with ExitStack() as stack:
        for layer in model._flatten_layers():
            if any(id(weight) in large for weight in layer.weights):
                method = partial(save_own_variables, layer)
                stack.enter_context(overriding(layer, "save_own_variables", method))
        model.save(path)


def _large_weights(encoder: Encoder) -> list[keras.Variable]:
    """A foldable encoder is exported as constants, and so is left as it is."""
    weights = [] if encoder.is_foldable() else encoder.backbone.weights
    return [weight for weight in weights if weight.value.shape.num_elements() >= LEAST_VALUES]


def _exact_half(weight: keras.Variable) -> tf.Tensor | None:
    half = tf.cast(weight.value, tf.float16)
    return half if tf.reduce_all(tf.cast(half, tf.float32) == weight.value) else None
