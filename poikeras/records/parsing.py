"""Reading the fields of `schema` in a graph."""

import tensorflow as tf

FEATURES = {
    "id": tf.io.FixedLenFeature([], tf.string),
    "text": tf.io.FixedLenFeature([], tf.string),
    "image": tf.io.FixedLenFeature([], tf.string),  # Empty when the post has none.
    "label": tf.io.FixedLenFeature([], tf.int64),  # Index into the manifest's classes.
    "group": tf.io.FixedLenFeature([], tf.string, ""),  # Only for a post that has a place.
    # Only in records that were built with detected objects.
    "objects": tf.io.FixedLenFeature([], tf.string, ""),
    "tags": tf.io.FixedLenFeature([], tf.string, ""),
}


def parse_author(record: tf.Tensor) -> dict[str, tf.Tensor]:
    one = tf.io.FixedLenFeature([], tf.string, "")
    many = tf.io.FixedLenSequenceFeature([], tf.string, allow_missing=True)
    features = {"id": one, "language": one, "label": one, "tweets": many, "photos": many}
    return tf.io.parse_single_example(record, features)
