"""Splitting texts in a graph."""

import tensorflow as tf
from tensorflow_text.python.ops.regex_split_ops import gen_regex_split_ops


def regex_split(texts: tf.Tensor, separator: str, kept: str) -> tf.RaggedTensor:
    """Splits string [batch] at each `separator`. One that matches `kept` is a piece itself.

    `tensorflow_text.regex_split` calls the same op, and adds some 400 more that check its result.
    They would be traced, stored and optimised with every export.
    """
    pieces, _, _, row_splits = gen_regex_split_ops.regex_split_with_offsets(
        texts, f"({separator})", f"({kept})"
    )
    return tf.RaggedTensor.from_row_splits(pieces, row_splits, validate=False)
