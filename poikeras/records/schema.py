"""One post, or one author, as a `tf.train.Example`. A client makes these without TensorFlow."""

from collections.abc import Sequence

import proto
from proto import BYTES, INT64, MESSAGE, STRING, Field, MapField, RepeatedField

from poikeras.data.objects import Objects

__protobuf__ = proto.module(package=__name__)


class BytesList(proto.Message):
    value = RepeatedField(BYTES, number=1)


class Int64List(proto.Message):
    value = RepeatedField(INT64, number=1)


class Feature(proto.Message):
    bytes_list = Field(BytesList, number=1)
    int64_list = Field(Int64List, number=3)


class Features(proto.Message):
    feature = MapField(STRING, MESSAGE, number=1, message=Feature)


class Example(proto.Message):
    features = Field(Features, number=1)


def serialize(
    post_id: str,
    text: str,
    image: bytes,
    label: int,
    objects: Objects | None = None,
    group: str = "",
) -> bytes:
    example = Example.pb()()
    features = example.features.feature
    features["id"].bytes_list.value.append(post_id.encode())
    features["text"].bytes_list.value.append(text.encode())
    features["image"].bytes_list.value.append(image)
    features["label"].int64_list.value.append(label)
    if group:
        features["group"].bytes_list.value.append(group.encode())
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
    example = Example.pb()()
    features = example.features.feature
    for name, value in (("id", author_id), ("language", language), ("label", label)):
        features[name].bytes_list.value.append(value.encode())
    features["tweets"].bytes_list.value.extend(t.encode(errors="replace") for t in tweets)
    features["photos"].bytes_list.value.extend(photos)
    return example.SerializeToString(deterministic=True)
