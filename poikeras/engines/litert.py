"""The engine `litert`: an encoder is converted once, cached, and called from the graph."""

import hashlib
import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import tensorflow as tf

from poikeras.cache.features import FeatureCache
from poikeras.encoders.layers import Encoded, Encoder
from poikeras.engines import conversion, runners
from poikeras.engines.base import Engine
from poikeras.engines.runners import Runner

# A runner lives as long as its encoder does.
_RUNNERS: WeakKeyDictionary[Encoder, Runner] = WeakKeyDictionary()
_EXPORTED: dict[str, Path] = {}  # By key.


class LiteRtEngine(Engine):
    def stand_in(self, encoder: Encoder) -> Callable[..., Any] | None:
        runner = _runner_of(encoder)
        return partial(_call, encoder, runner.key) if runner else None

    def files(self, encoders: Sequence[Encoder]) -> dict[str, bytes]:
        found = filter(None, map(_runner_of, encoders))
        return {runners.file_name(one.key, one.content): one.content for one in found}

    def adopt(self, folder: Path) -> None:
        for file in folder.glob(f"*{runners.SUFFIX}"):
            _EXPORTED[runners.key_of(file.name)] = file.absolute()


def _call(encoder: Encoder, key: str, *inputs: tf.Tensor, training: bool | None = None) -> Encoded:
    inputs = (tf.cast(inputs[0], encoder.unpadded_spec().dtype), *inputs[1:])
    types = [tf.float32, tf.float32]
    named = tf.constant(key, name=runners.KEY_NODE)
    steps, vector = tf.numpy_function(runners.run, [named, *inputs], types, stateful=False)
    return tf.ensure_shape(steps, encoder.steps_shape()), tf.ensure_shape(
        vector, [None, encoder.width]
    )


def _runner_of(encoder: Encoder) -> Runner | None:
    if not encoder.modality:
        return None
    recipe = json.dumps([conversion.METHOD_VERSION, encoder.recipe()])
    key = f"{encoder.modality}_{hashlib.sha256(recipe.encode()).hexdigest()[:24]}"
    runner = runners.LOADED.get(key) or runners.load(key, _content(encoder, key))
    _RUNNERS[encoder] = runner
    return runner if runner.content else None


def _content(encoder: Encoder, key: str) -> bytes:
    with suppress(KeyError, OSError):
        content = _EXPORTED[key].read_bytes()
        if runners.file_name(key, content) == _EXPORTED[key].name:
            return content
    return FeatureCache().remembered(key, partial(conversion.convert, encoder, key))
