"""The arithmetic that a model's encoders need for some posts, and the most the machine can do."""

import math
from collections.abc import Callable
from typing import Any

import pandas as pd
import tensorflow as tf
from measuring import seconds

from poikeras.models.post_model import PostModel

TOKENS = 32  # Of the text that is counted. A token costs a little more in a longer one.


def peak() -> float:
    """Operations a second, in a large float32 matrix product."""
    matrix = tf.ones([4096, 4096])
    return 2 * 4096**3 / min(seconds(lambda: matrix @ matrix) for _ in range(5))


class Work:
    """Counts the encoders' matrix products and convolutions for some posts, with no padding."""

    def __init__(self, model: PostModel) -> None:
        text, image = model.text_encoder, model.image_encoder
        assert text and image and model.tokenizer and model.normalizer
        self.normalizer, self.tokenizer = model.normalizer, model.tokenizer
        ids = tf.ones([1, TOKENS], tf.int32)
        self.a_token = _count(lambda: text(ids, ids > 0)) / TOKENS
        self.a_photo = _count(lambda: image.encode(image.average_image[None]))

    def __call__(self, posts: pd.DataFrame) -> float:
        mask = self.tokenizer(self.normalizer(tf.constant(posts["text"])))[1].numpy()
        return self.a_token * mask.sum() + self.a_photo * posts["image"].fillna("").ne("").sum()


def _count(job: Callable[[], object]) -> int:
    graph = tf.function(job, autograph=False).get_concrete_function().graph
    return 2 * sum(map(_products, graph.get_operations()))


def _products(op: Any) -> int:
    if op.type == "Einsum":
        letters = "".join(op.get_attr("equation").decode().partition("->")[0].split(","))
        sizes = [size for tensor in op.inputs for size in tensor.shape]
        return math.prod(dict(zip(letters, sizes, strict=True)).values())
    if op.type in ("MatMul", "BatchMatMulV2"):
        depth = op.inputs[0].shape[-1]
    elif op.type == "Conv2D":
        depth = math.prod(op.inputs[1].shape[:3])
    elif op.type == "DepthwiseConv2dNative":
        depth = math.prod(op.inputs[1].shape[:2])
    else:
        return 0
    return depth * op.outputs[0].shape.num_elements()
