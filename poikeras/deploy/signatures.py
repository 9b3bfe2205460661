"""A model in memory, behind the signatures of its export."""

import tensorflow as tf

from poikeras.deploy.backend import Reply
from poikeras.models.base import ServedModel


def trace(model: ServedModel) -> tf.types.experimental.ConcreteFunction:
    """`model.serve` as a graph."""
    specs = {name: tf.TensorSpec([None], tf.string, name) for name in model.input}
    function = tf.function(lambda **inputs: model.serve(inputs), autograph=False)
    return function.get_concrete_function(**specs)


class InMemory:
    def __init__(self, model: ServedModel) -> None:
        self.classes, self.inputs = list(model.classes), set(model.input)
        self._answer = trace(model)
        self.outputs = set(self._answer.structured_outputs)

    def __call__(self, **inputs: list[bytes]) -> Reply:
        reply = self._answer(**{name: tf.constant(values) for name, values in inputs.items()})
        return {name: value.numpy() for name, value in reply.items()}
