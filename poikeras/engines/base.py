"""The interface of an engine. All that comes before and after an encoder is the model's graph."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from poikeras.encoders.layers import Encoder
from poikeras.encoders.overriding import overriding


class Engine:
    """Engines round differently, so an engine's name is part of the cache's key."""

    def stand_in(self, encoder: Encoder) -> Callable[..., Any] | None:
        """What takes the place of `encoder.encode`, with the weights that it has now."""
        raise NotImplementedError

    def files(self, encoders: Sequence[Encoder]) -> dict[str, bytes]:
        """What an export has to carry for the stand-ins, by name."""
        return {}

    def adopt(self, folder: Path) -> None:
        """Notes an export's folder of those files, so that they need not be made again."""

    @contextmanager
    def running(self, encoders: Sequence[Encoder]) -> Iterator[None]:
        """These encoders run on the engine inside the block, and in graphs traced there."""
        with ExitStack() as stack:
            for encoder in encoders:
                if stand_in := self.stand_in(encoder):
                    stack.enter_context(overriding(encoder, "encode", stand_in))
            yield

    def compile(
        self, function: Callable[..., Any], specs: Sequence[Any], encoders: Sequence[Encoder] = ()
    ) -> Callable[..., Any]:
        """The same function of tensors, as one of NumPy arrays that several threads may call."""
        graph = tf.function(function, specs, autograph=False)
        with self.running(encoders):
            graph.get_concrete_function()
        return lambda *arrays: tf.nest.map_structure(np.array, graph(*arrays))


class TensorFlowEngine(Engine):
    def stand_in(self, encoder: Encoder) -> None:
        return None
