"""From a Keras encoder to a LiteRT file."""

from tempfile import TemporaryDirectory

import numpy as np
import tensorflow as tf

from poikeras import progress
from poikeras.encoders.layers import Encoder
from poikeras.engines import runners
from poikeras.engines.rewrites import rewritten
from poikeras.errors import PoikerasError
from poikeras.files import first_line
from poikeras.quiet import hiding_standard_error

METHOD_VERSION = 1  # Raise it whenever the same encoder would give another file.
LEAST_COSINE = 0.95  # With TensorFlow's vector. The built-in encoders are above 0.99.


def convert(encoder: Encoder, key: str) -> bytes:
    """It is empty if LiteRT can't run this encoder, or gives other features for made-up input."""
    progress.say(f"Converting the {encoder.modality} encoder for LiteRT.")
    examples = encoder.examples()
    expected = encoder.encode(*map(tf.constant, examples))[1].numpy().ravel()
    try:
        content = _converted(encoder)
        found = runners.runner_class(key)(key, content)(*examples)[1].ravel()
    except (MemoryError, OSError, tf.errors.OpError) as error:  # These may pass.
        raise PoikerasError(
            f"The encoder could not be converted: {first_line(error)}. Check the free memory and "
            "the temporary folder, or use --engine tensorflow."
        ) from error
    except Exception:  # The converter and the interpreter each have errors of their own.
        found = -expected
    if found @ expected >= LEAST_COSINE * np.linalg.norm(found) * np.linalg.norm(expected):
        return content
    progress.say("LiteRT doesn't reproduce this encoder, so TensorFlow will run it.")
    return b""


def _converted(encoder: Encoder) -> bytes:
    def features(values: tf.Tensor) -> tf.Tensor:
        steps, vector = encoder.encode_unpadded(values)
        return tf.concat([vector[:, None], steps], axis=1)

    root = tf.Module()
    with rewritten(encoder):
        graph = tf.function(features, autograph=False).get_concrete_function(
            encoder.unpadded_spec()
        )
        root.weights = list(graph.variables)
    # By way of a SavedModel, the converter makes far fewer copies of the weights.
    with TemporaryDirectory() as folder, hiding_standard_error():
        tf.saved_model.save(root, folder, graph)
        converter = tf.lite.TFLiteConverter.from_saved_model(folder)
        # Weights become int8, and so do each token's values, at a scale of their own. That makes
        # a convolutional network no faster, and much less exact.
        if not encoder.is_foldable():
            converter.optimizations = [tf.lite.Optimize.DEFAULT]
        return converter.convert()
