"""Turning the image encoders' weights into constants, and doing their arithmetic once.

Batch normalisation then becomes part of the convolutions before it. A transformer has nothing to
fold, and its weights load faster as variables.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import keras
import tensorflow as tf
from tensorflow.python.eager.wrap_function import function_from_graph_def
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2
from tensorflow.python.grappler.tf_optimizer import OptimizeGraph

from poikeras.encoders.layers import ImageEncoder, encoders_of
from poikeras.encoders.overriding import overriding

# Not "remap", which would write in kernels that only this build of TensorFlow has.
PASSES = ["function", "constfold", "arithmetic", "dependency", "constfold", "pruning"]


@contextmanager
def folded(model: keras.Model) -> Iterator[None]:
    """Graphs that are traced inside the block hold the folded encoders."""
    with ExitStack() as stack:
        for encoder in encoders_of(model):
            if isinstance(encoder, ImageEncoder) and encoder.is_foldable():
                stack.enter_context(overriding(encoder, "encode", _fold(encoder)))
        yield


def _fold(encoder: ImageEncoder) -> Any:
    spec = tf.TensorSpec([None, encoder.size, encoder.size, 3], tf.float32)
    traced = tf.function(encoder.encode, autograph=False).get_concrete_function(spec)
    frozen = convert_variables_to_constants_v2(traced)
    pixels, outputs = frozen.inputs[0].name, [output.name for output in frozen.outputs]
    graph = tf.compat.v1.MetaGraphDef(graph_def=frozen.graph.as_graph_def())
    graph.collection_def["train_op"].node_list.value.extend([pixels, *outputs])  # Keeps them.
    config = tf.compat.v1.ConfigProto()
    config.graph_options.rewrite_options.optimizers.extend(PASSES)
    function = function_from_graph_def(OptimizeGraph(config, graph), pixels, outputs)

    def encode(batch: tf.Tensor) -> tuple[tf.Tensor, ...]:
        results = zip(function(tf.cast(batch, tf.float32)), traced.outputs, strict=True)
        return tuple(tf.ensure_shape(result, like.shape) for result, like in results)

    return encode
