"""One post as a `tf.train.Example`."""

import tensorflow as tf

FEATURES = {
    "id": tf.io.FixedLenFeature([], tf.string),
    "text": tf.io.FixedLenFeature([], tf.string),
    "image": tf.io.FixedLenFeature([], tf.string),  # Empty when the post has none.
    "label": tf.io.FixedLenFeature([], tf.int64),  # Index into the manifest's classes.
}


def serialize(post_id: str, text: str, image: bytes, label: int) -> bytes:
    example = tf.train.Example()
    features = example.features.feature
    features["id"].bytes_list.value.append(post_id.encode())
    features["text"].bytes_list.value.append(text.encode())
    features["image"].bytes_list.value.append(image)
    features["label"].int64_list.value.append(label)
    return example.SerializeToString(deterministic=True)
