"""One post, or one author, as a `tf.train.Example`. A client makes these without TensorFlow."""

from collections.abc import Mapping, Sequence
from typing import Any

import proto
from proto import BYTES, INT64, MESSAGE, STRING, Field, MapField, RepeatedField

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


def serialize(features: Mapping[str, Any]) -> bytes:
    """Each feature is bytes or a whole number, or a list of either."""
    example = Example.pb()()
    for name, given in features.items():
        feature, values = example.features.feature[name], given
        if isinstance(given, bytes | int):
            values = [given]
        is_numbers = all(isinstance(value, int) for value in values) and name == "label"
        (feature.int64_list if is_numbers else feature.bytes_list).value.extend(values)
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
    names = {"id": author_id.encode(), "language": language.encode(), "label": label.encode()}
    texts = [tweet.encode(errors="replace") for tweet in tweets]
    return serialize(names | {"tweets": texts, "photos": photos})
