"""One post, or one author, as a `tf.train.Example`."""

from collections.abc import Sequence

import tensorflow as tf

from poikeras.data.objects import Objects

FEATURES = {
    "id": tf.io.FixedLenFeature([], tf.string),
    "text": tf.io.FixedLenFeature([], tf.string),
    "image": tf.io.FixedLenFeature([], tf.string),  # Empty when the post has none.
    "label": tf.io.FixedLenFeature([], tf.int64),  # Index into the manifest's classes.
    # Only in records that were built with detected objects.
    "objects": tf.io.FixedLenFeature([], tf.string, ""),
    "tags": tf.io.FixedLenFeature([], tf.string, ""),
}


def serialize(
    post_id: str, text: str, image: bytes, label: int, objects: Objects | None = None
) -> bytes:
    example = tf.train.Example()
    features = example.features.feature
    features["id"].bytes_list.value.append(post_id.encode())
    features["text"].bytes_list.value.append(text.encode())
    features["image"].bytes_list.value.append(image)
    features["label"].int64_list.value.append(label)
    if objects:
        features["objects"].bytes_list.value.append(objects.packed())
        features["tags"].bytes_list.value.append("\n".join(objects.tags).encode())
    return example.SerializeToString(deterministic=True)


def serialize_author(
    language: str,
    tweets: Sequence[str],
    photos: Sequence[bytes] = (),
    *,
    author_id: str = "",
    label: str = "",
) -> bytes:
    """A record of an author, which is also what an author model's `author` input takes."""
    example = tf.train.Example()
    features = example.features.feature
    for name, value in (("id", author_id), ("language", language), ("label", label)):
        features[name].bytes_list.value.append(value.encode())
    features["tweets"].bytes_list.value.extend(t.encode(errors="replace") for t in tweets)
    features["photos"].bytes_list.value.extend(photos)
    return example.SerializeToString(deterministic=True)


def parse_author(record: tf.Tensor) -> dict[str, tf.Tensor]:
    one = tf.io.FixedLenFeature([], tf.string, "")
    many = tf.io.FixedLenSequenceFeature([], tf.string, allow_missing=True)
    features = {"id": one, "language": one, "label": one, "tweets": many, "photos": many}
    return tf.io.parse_single_example(record, features)
