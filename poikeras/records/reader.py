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


@dataclass(frozen=True)
class Split:
    """One split: what is small stays in memory, and photos and objects are streamed."""

    name: str
    shards: list[str]
    ids: list[str]
    labels: np.ndarray
    texts: list[str]
    places: list[str]
    photo_digests: list[str]  # As `photo_digest` gives them.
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

    def text_batches(self, size: int) -> Iterator[tf.Tensor]:
        return (tf.constant(self.texts[at : at + size]) for at in range(0, len(self), size))

    def identities(self, uses: Fusion) -> Identities:
        columns = {"id": self.ids, "text": self.texts, "label": self.labels, "group": self.places}
        return Identities.of(pd.DataFrame(columns, dtype=object), self.photo_digests, uses)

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


def photo_digest(photo: bytes) -> str:
    """It is empty for no photo. Runs store hashes of it, and TensorFlow never changes it."""
    return tf.fingerprint([photo]).numpy().tobytes().hex() if photo else ""


@tf.function(autograph=False)
def _outline(record: tf.Tensor) -> dict[str, tf.Tensor]:
    post = tf.io.parse_single_example(record, FEATURES)
    kept = {name: post[name] for name in ("id", "label", "group")} | {"whole_text": post["text"]}
    prints = {name: tf.fingerprint(post[name][None])[0] for name in ("text", "image", "objects")}
    flags = {f"has_{name}": tf.not_equal(post[name], "") for name in ("image", "objects")}
    return kept | prints | flags


def _scan(name: str, shards: Mapping[Any, int]) -> Split:
    posts = outlines(shards, _outline)
    parts = ["text", "image", "label"] + ["objects"] * bool(posts["has_objects"].any())
    photos = zip(posts["image"], posts["has_image"], strict=True)
    return Split(
        name=name,
        shards=list(map(str, shards)),
        ids=[post_id.decode() for post_id in posts["id"]],
        labels=posts["label"],
        texts=[text.decode(errors="replace") for text in posts["whole_text"]],
        places=[place.decode() for place in posts["group"]],
        photo_digests=[digest.tobytes().hex() if is_there else "" for digest, is_there in photos],
        has_image=posts["has_image"],
        has_objects=posts["has_objects"],
        digests={part: hashlib.sha256(posts[part].data).hexdigest() for part in parts},
    )


def outlines(
    shards: Mapping[Any, int], outline: Callable[[tf.Tensor], dict[str, tf.Tensor]]
) -> dict[str, np.ndarray]:
    """A few small values of every record. Each shard must be whole, and of its stated size.

    `outline` should be a `tf.function`, so that it is traced once for all shards.
    """
    parts: list[dict[str, Any]] = []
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
