"""Reading a records folder."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from poikeras.errors import PoikerasError
from poikeras.records.manifest import Manifest
from poikeras.records.schema import FEATURES


@dataclass(frozen=True)
class Split:
    """One split: what is small stays in memory, and texts and photos are streamed."""

    name: str
    shards: list[str]
    ids: list[str]
    labels: np.ndarray
    has_image: np.ndarray
    digests: dict[str, str]  # Of the content of each of `text`, `image` and `label`.

    def __len__(self) -> int:
        return len(self.ids)

    def stream(self, feature: str) -> tf.data.Dataset:
        """One feature of each post, in order."""
        spec = {feature: FEATURES[feature]}
        records = tf.data.TFRecordDataset(self.shards)
        return records.map(lambda record: tf.io.parse_single_example(record, spec)[feature])


class Records:
    """A records folder, read through once on opening to check it and to digest its content."""

    def __init__(self, folder: Path) -> None:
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
    prints = {name: tf.fingerprint(post[name][None])[0] for name in ("text", "image")}
    return post | prints | {"has_image": tf.not_equal(post["image"], "")}


def _scan(name: str, shards: dict[Path, int]) -> Split:
    hashes = {feature: hashlib.sha256() for feature in ("text", "image", "label")}
    ids: list[str] = []
    labels, has_image = [], []
    for path, size in shards.items():
        try:
            outline = tf.data.TFRecordDataset(str(path)).map(_outline).batch(size + 1)
            posts: dict[str, Any] = next(outline.as_numpy_iterator(), {"id": []})
        except tf.errors.OpError as error:
            raise PoikerasError(
                f"{path} is missing or damaged. Build the records again."
            ) from error
        if len(posts["id"]) != size:
            raise PoikerasError(
                f"{path} holds {len(posts['id'])} posts, where the manifest says {size}. "
                "Build the records again."
            )
        ids += [post_id.decode() for post_id in posts["id"]]
        labels.append(posts["label"])
        has_image.append(posts["has_image"])
        for feature, digest in hashes.items():
            digest.update(posts[feature].tobytes())
    digests = {feature: digest.hexdigest() for feature, digest in hashes.items()}
    paths = [str(path) for path in shards]
    return Split(name, paths, ids, np.concatenate(labels), np.concatenate(has_image), digests)
