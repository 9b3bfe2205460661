"""Copying the weights of a PyTorch checkpoint into Keras layers."""

from collections.abc import Callable, Iterator

import keras
import numpy as np

Places = Iterator[tuple[keras.layers.Layer, str]]  # Each layer, and its name in the checkpoint.


def copy_weights(places: Places, read: Callable[[str], np.ndarray]) -> None:
    for layer, name in places:
        for weight, suffix in zip(layer.weights, ("weight", "bias"), strict=False):
            assign(weight, read(f"{name}.{suffix}"))


def assign(weight: keras.Variable, value: np.ndarray) -> None:
    if weight.name == "kernel":  # PyTorch has the outputs first, and then the inputs.
        value = np.moveaxis(value, (0, 1), (-1, -2))
    weight.assign(value.reshape(weight.shape))
