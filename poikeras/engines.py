"""How the stages that don't train are run, when their outputs are computed for the cache."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf


class Engine(ABC):
    """Engines may round differently, so an engine's name is part of the cache's key."""

    @abstractmethod
    def compile(
        self, function: Callable[..., Any], specs: Sequence[tf.TensorSpec]
    ) -> Callable[..., Any]:
        """The same function of tensors, as one of NumPy arrays that several threads may call."""


class TensorFlowEngine(Engine):
    def compile(
        self, function: Callable[..., Any], specs: Sequence[tf.TensorSpec]
    ) -> Callable[..., Any]:
        graph = tf.function(function, specs, autograph=False)
        return lambda *arrays: tf.nest.map_structure(lambda one: one.numpy(), graph(*arrays))


ENGINES: dict[str, Engine] = {"tensorflow": TensorFlowEngine()}
