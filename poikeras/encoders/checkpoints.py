"""Keras models that take their sizes and weights from a `transformers` checkpoint."""

from collections.abc import Callable, Iterator
from typing import Any, Self

import keras
import numpy as np

NamedLayers = Iterator[tuple[keras.layers.Layer, str]]  # Each with its name in the checkpoint.


class SizedModel(keras.Model):
    """A functional model that is stored as its `sizes`, and made again from them."""

    def get_config(self) -> dict[str, Any]:
        return {"name": self.name, "sizes": dict(self.sizes)}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(**config)


def copy_weights(layers: NamedLayers, read: Callable[[str], np.ndarray]) -> None:
    """Fills each layer's weight, and its bias if it has one.

    Args:
        layers: Each layer, with its name in the checkpoint.
        read: Gives the checkpoint's tensor of a name.
    """
    for layer, name in layers:
        for weight, suffix in zip(layer.weights, ("weight", "bias"), strict=False):
            assign(weight, read(f"{name}.{suffix}"))


def assign(weight: keras.Variable, value: np.ndarray) -> None:
    """Sets a Keras weight from a PyTorch tensor.

    Args:
        weight: The variable to set.
        value: Its values, in PyTorch's layout.
    """
    if weight.name == "kernel":  # PyTorch has the outputs first, and then the inputs.
        value = np.moveaxis(value, (0, 1), (-1, -2))
    weight.assign(value.reshape(weight.shape))
