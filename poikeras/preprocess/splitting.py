"""Splitting texts in a graph."""

import tensorflow as tf
from tensorflow_text.python.ops.regex_split_ops import gen_regex_split_ops


def regex_split(texts: tf.Tensor, separator: str, kept: str) -> tf.RaggedTensor:
    """Splits texts into ragged string [batch, pieces].

    `tensorflow_text.regex_split` calls the same op, and adds some 400 more that check its result.
    They would be traced, stored and optimised with every export.

    Args:
        texts: string [batch].
        separator: The pattern to split at.
        kept: A separator that matches this pattern is a piece itself.
    """
    pieces, _, _, row_splits = gen_regex_split_ops.regex_split_with_offsets(
        texts, f"({separator})", f"({kept})"
    )
    return tf.RaggedTensor.from_row_splits(pieces, row_splits, validate=False)
