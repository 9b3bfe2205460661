"""A model in memory, behind the signatures of its export."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from threading import Lock
from typing import Any

import tensorflow as tf

from poikeras.deploy.backend import Reply
from poikeras.encoders.layers import encoders_of
from poikeras.engines.base import Engine
from poikeras.layers.base import Tensors
from poikeras.models.base import ServedModel


def trace(
    model: ServedModel, scope: Callable[[], AbstractContextManager] = nullcontext
) -> tf.types.experimental.ConcreteFunction:
    """`model.serve` as a graph. `scope` is entered inside the graph."""

    def serve(**inputs: tf.Tensor) -> Tensors:
        with scope():
            return model.serve(inputs)

    specs = {name: tf.TensorSpec([None], tf.string, name) for name in model.input}
    return tf.function(serve, autograph=False).get_concrete_function(**specs)


def _quick_fingerprint(weights: list[Any]) -> tf.Tensor:
    """Of each weight's first column. Training moves that too, even for one row of embeddings."""
    columns = [tf.reshape(one.value, [one.shape[0], -1])[:, 0] for one in weights if one.ndim]
    numbers = [tf.cast(column, tf.float32) for column in columns]
    return tf.fingerprint(tf.concat([[0.0], *numbers], axis=0)[None])


class InMemory:
    identity = ""  # Where a job may be resumed, it tells this model from any other.

    def __init__(self, model: ServedModel, engine: Engine) -> None:
        self.classes, self.inputs = list(model.classes), set(model.input)
        self._model, self._engine, self._lock = model, engine, Lock()
        # An engine has its own copy of the weights, which is made again if they have been tuned.
        weights = [weight for one in encoders_of(model) for weight in one.backbone.weights]
        fingerprint = tf.function(lambda: _quick_fingerprint(weights), autograph=False)
        self._fingerprint = fingerprint.get_concrete_function()
        self._traced_for = b""
        self.outputs = set(self._graph().structured_outputs)

    def __call__(self, **inputs: list[bytes]) -> Reply:
        reply = self._graph()(**{name: tf.constant(values) for name, values in inputs.items()})
        return {name: value.numpy() for name, value in reply.items()}

    def _graph(self) -> tf.types.experimental.ConcreteFunction:
        with self._lock:
            if (fingerprint := self._fingerprint().numpy().tobytes()) != self._traced_for:
                with self._engine.running(encoders_of(self._model)):
                    self._answer, self._traced_for = trace(self._model), fingerprint
            return self._answer
