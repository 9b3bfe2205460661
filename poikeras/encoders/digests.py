"""Telling one model's weights from another's."""

import hashlib
from typing import Any

import keras
import tensorflow as tf

_DIGESTS: dict[tuple[str, bytes], str] = {}


def weights_digest(model: keras.Model) -> str:
    """It is part of a recipe, so that cached features can't outlive an edit to a local encoder."""
    kind = repr([type(model).__name__, simple_config(model)])
    key = kind, weights_fingerprint(model)
    if key not in _DIGESTS:
        digest = hashlib.sha256(kind.encode())
        for weight in model.weights:
            digest.update(weight.numpy().tobytes())
        _DIGESTS[key] = digest.hexdigest()
    return _DIGESTS[key]


def weights_fingerprint(model: keras.Model) -> bytes:
    """It changes with any weight, and takes a tenth of the time of a digest."""
    flat = (tf.reshape(weight.value, [1, -1]) for weight in model.weights)
    return b"".join(tf.fingerprint(values).numpy().tobytes() for values in flat)


def simple_config(layer: keras.layers.Layer) -> dict[str, Any]:
    """Its plain values, less its name, which Keras numbers anew in each process."""
    config = layer.get_config() | {"name": None}
    return {name: value for name, value in config.items() if isinstance(value, int | float | str)}
