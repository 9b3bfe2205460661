"""Reading a records folder."""

import hashlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import tensorflow as tf

from poikeras.catalog import Fusion
from poikeras.data.recognition import Identities
from poikeras.errors import PoikerasError
from poikeras.files import StrPath
from poikeras.records.location import Location
from poikeras.records.manifest import Manifest
from poikeras.records.parsing import FEATURES

VALUES_A_READ = 16


@dataclass(frozen=True)
class Split:
    """One split: what is small stays in memory, and texts and photos are streamed."""

    name: str
    shards: list[str]
    ids: list[str]
    labels: np.ndarray
    places: list[str]
    has_image: np.ndarray
    has_objects: np.ndarray
    digests: dict[str, str]  # Of `text`, `image`, `label`, and `objects` if there are any.

    def __len__(self) -> int:
        return len(self.ids)

    def stream(self, feature: str) -> tf.data.Dataset:
        """One feature of each post, in order."""
        spec = {feature: FEATURES[feature]}
        records = tf.data.TFRecordDataset(self.shards)
        return records.map(lambda record: tf.io.parse_single_example(record, spec)[feature])

    def values(self, feature: str) -> Iterator[bytes]:
        """As `stream`, for Python. Nothing is read until it is asked for."""
        for batch in self.stream(feature).batch(VALUES_A_READ).as_numpy_iterator():
            yield from batch

    def identities(self, uses: Fusion) -> Identities:
        texts = [text.decode(errors="replace") for text in self.values("text")]
        columns = {"id": self.ids, "text": texts, "label": self.labels, "group": self.places}
        return Identities.of(pd.DataFrame(columns, dtype=object), self.values("image"), uses)

    def pick(self, feature: str, rows: list[int]) -> dict[int, bytes]:
        """One feature of a few posts."""
        wanted = tf.constant(rows, tf.int64)
        found = self.stream(feature).enumerate().filter(lambda row, _: tf.reduce_any(row == wanted))
        return dict(found.take(len(rows)).as_numpy_iterator())


class Records:
    """A records folder, read through once on opening to check it and to digest its content."""

    def __init__(self, folder: StrPath) -> None:
        folder = Location(folder)
        self.manifest = Manifest.read(folder)
        self.classes = self.manifest.classes
        self.splits = {
            name: _scan(name, {folder / shard: size for shard, size in counts.shards.items()})
            for name, counts in self.manifest.splits.items()
        }

    def digest(self) -> str:
        content = [self.classes, [(split.name, split.digests) for split in self.splits.values()]]
        return hashlib.sha256(repr(content).encode()).hexdigest()


def _outline(record: tf.Tensor) -> dict[str, tf.Tensor]:
    post = tf.io.parse_single_example(record, FEATURES)
    prints = {name: tf.fingerprint(post[name][None])[0] for name in ("text", "image", "objects")}
    return (
        post
        | prints
        | {f"has_{name}": tf.not_equal(post[name], "") for name in ("image", "objects")}
    )


def _scan(name: str, shards: Mapping[Any, int]) -> Split:
    posts = outlines(shards, _outline)
    parts = ["text", "image", "label"] + ["objects"] * bool(posts["has_objects"].any())
    digests = {part: hashlib.sha256(posts[part].data).hexdigest() for part in parts}
    ids = [post_id.decode() for post_id in posts["id"]]
    places = [place.decode() for place in posts["group"]]
    flags = posts["has_image"], posts["has_objects"]
    return Split(name, list(map(str, shards)), ids, posts["label"], places, *flags, digests)


def outlines(
    shards: Mapping[Any, int], outline: Callable[[tf.Tensor], dict[str, tf.Tensor]]
) -> dict[str, np.ndarray]:
    """A few small values of every record. Each shard must be whole, and of its stated size."""
    parts: list[dict[str, Any]] = []
    outline = tf.function(outline, autograph=False)
    for path, size in shards.items():
        try:
            records = tf.data.TFRecordDataset(str(path)).map(outline).batch(size + 1)
            parts.append(next(records.as_numpy_iterator(), {"id": []}))
        except tf.errors.OpError as error:
            raise PoikerasError(
                f"{path} is missing or damaged. Build the records again."
            ) from error
        if len(parts[-1]["id"]) != size:
            raise PoikerasError(
                f"{path} holds {len(parts[-1]['id'])} records, where the manifest says {size}. "
                "Build the records again."
            )
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
