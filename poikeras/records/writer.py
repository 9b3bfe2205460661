"""From split posts to a records folder."""

from collections import Counter
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import numpy as np
import tensorflow as tf

from poikeras import progress
from poikeras.data.layout import SPLITS
from poikeras.data.photos import PhotoReader
from poikeras.data.splits import SplitPosts
from poikeras.files import require_space, staged
from poikeras.records.manifest import Manifest, SplitCounts
from poikeras.records.schema import serialize

POSTS_PER_SHARD = 2048


def write_records(data: SplitPosts, photos: PhotoReader, folder: Path) -> Manifest:
    """Each split keeps the table's order. `folder` appears only once it is complete."""
    rows = data.posts.rows
    ids, texts, labels = (rows[role].tolist() for role in ("id", "text", "label"))
    class_index = {name: index for index, name in enumerate(data.classes)}
    members = {name: np.flatnonzero(rows["split"] == name).tolist() for name in SPLITS}
    images: Iterator[bytes] = photos.read(list(chain(*members.values())))
    splits = {}
    with staged(folder) as draft, progress.bar("Writing records", len(rows)) as advance:
        draft.mkdir()
        require_space(draft.parent, photos.total_bytes + sum(map(len, texts)), "The records")
        for name, positions in members.items():
            shards, with_image = {}, 0
            for start in range(0, len(positions), POSTS_PER_SHARD):
                shard = f"{name}-{start // POSTS_PER_SHARD:05d}.tfrecord"
                chunk = positions[start : start + POSTS_PER_SHARD]
                shards[shard] = len(chunk)
                with tf.io.TFRecordWriter(str(draft / shard)) as writer:
                    for row, image in zip(chunk, images, strict=False):
                        with_image += bool(image)
                        writer.write(
                            serialize(ids[row], texts[row], image, class_index[labels[row]])
                        )
                        advance(1)
            if positions:
                counts = Counter(labels[row] for row in positions)
                classes = {label: counts[label] for label in data.classes}
                splits[name] = SplitCounts(len(positions), with_image, classes, shards)
        photos.report()
        manifest = Manifest(data.classes, splits, data.skipped, len(photos.problems))
        manifest.write(draft)
    return manifest
