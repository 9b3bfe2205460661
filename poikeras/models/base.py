"""The interface between a task's model and the export."""

from collections.abc import Mapping, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from poikeras.data.albums import pack_photos
from poikeras.layers.base import Tensors
from poikeras.scoring.targets import TARGETS


class ServedModel(keras.Model):
    """A functional model of string inputs [batch], giving scores in the order of `classes`."""

    classes: list[str]
    schema = ""  # As JSON, what its table has beyond one text, one photo and one label.

    def serve(self, inputs: Tensors) -> Tensors:
        """The outputs of all its signatures. Each has the batch first, as batching needs."""
        raise NotImplementedError

    def example_inputs(self) -> dict[str, list[bytes]]:
        """Made-up rows that take every path, to warm a server up and to check an export."""
        raise NotImplementedError

    def classified(
        self, scores: tf.Tensor, target: str = "one_label", thresholds: Sequence[float] = ()
    ) -> Tensors:
        """The outputs that every model serves."""
        classes = tf.constant(list(self.classes))
        return {
            "label": TARGETS[target].decide(scores, classes, thresholds),
            "classes": tf.tile(classes[None], [tf.shape(scores)[0], 1]),
            "scores": scores,
        }

    def __call__(self, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        return super().__call__(_as_tensors(inputs), *args, **kwargs)

    def predict(self, x: Any, *args: Any, **kwargs: Any) -> Any:
        return super().predict(_as_tensors(x), *args, **kwargs)


def _as_tensors(inputs: Any) -> Any:
    """Keras would read a list of strings as that many separate inputs. A post's photos may
    be a list."""
    if not isinstance(inputs, Mapping):
        return inputs
    return {
        name: tf.constant(
            [pack_photos(one) if isinstance(one, list) else one for one in value], tf.string
        )
        if isinstance(value, list | tuple | np.ndarray)
        else value
        for name, value in inputs.items()
    }
