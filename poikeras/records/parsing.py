"""Reading an author's record in a graph."""

import tensorflow as tf


def parse_author(record: tf.Tensor) -> dict[str, tf.Tensor]:
    one = tf.io.FixedLenFeature([], tf.string, "")
    many = tf.io.FixedLenSequenceFeature([], tf.string, allow_missing=True)
    features = {"id": one, "language": one, "label": one, "tweets": many, "photos": many}
    return tf.io.parse_single_example(record, features)
