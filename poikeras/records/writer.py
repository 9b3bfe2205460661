"""From split posts to a records folder. The Beam job takes the same three steps."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import tensorflow as tf

from poikeras import progress
from poikeras.data.layout import SPLITS
from poikeras.data.objects import read_objects
from poikeras.data.photos import Failures, PhotoReader
from poikeras.data.posts import Posts
from poikeras.data.splits import SplitPosts
from poikeras.errors import PoikerasError
from poikeras.files import StrPath
from poikeras.records.location import Location
from poikeras.records.manifest import Manifest, SplitCounts
from poikeras.records.schema import serialize

POSTS_PER_SHARD = 2048


@dataclass(frozen=True)
class Written:
    with_image: int
    problems: list[str]
    object_widths: list[int] = field(default_factory=list)


def write_records(data: SplitPosts, failures: Failures, folder: StrPath) -> Manifest:
    """Each split keeps the table's order. `folder` has a manifest only once it is complete."""
    size = failures.total_bytes + sum(map(len, data.posts.rows["text"]))
    if cells := [cell for cell in data.posts.rows.get("objects", []) if cell]:
        size += len(cells) * len(read_objects(cells[0]).packed())
    written = {}
    with (
        Location(folder).building(size) as draft,
        progress.bar("Writing records", len(data.posts)) as advance,
    ):
        for name, posts in shards(data):
            written[name] = write_shard(draft / name, posts, data.classes)
            failures.add(written[name].problems)
            advance(len(posts))
        _object_width(written)
    failures.report()
    return write_manifest(data, written, Location(folder))


def shards(data: SplitPosts) -> Iterator[tuple[str, Posts]]:
    """Each shard's file name and posts."""
    rows = data.posts.rows
    for split in SPLITS:
        members = np.flatnonzero(rows["split"] == split)
        for number, start in enumerate(range(0, len(members), POSTS_PER_SHARD)):
            chunk = rows.iloc[members[start : start + POSTS_PER_SHARD]]
            yield f"{split}-{number:05d}.tfrecord", Posts(chunk, data.posts.source)


def write_shard(path: Location, posts: Posts, classes: list[str]) -> Written:
    photos, with_image = PhotoReader(posts), 0
    class_index = {name: index for index, name in enumerate(classes)}
    rows, widths = posts.rows.itertuples(index=False), set()
    with path.staged() as draft, tf.io.TFRecordWriter(str(draft)) as writer:
        for post, image in zip(rows, photos.read(range(len(posts))), strict=True):
            objects = read_objects(post.objects) if "objects" in posts.rows else None
            widths |= {objects.values.shape[1] - 4} if objects and len(objects.values) else set()
            with_image += bool(image)
            label = class_index[post.label]
            writer.write(serialize(post.id, post.text, image, label, objects, post.group))
    return Written(with_image, photos.described(), sorted(widths))


def write_manifest(data: SplitPosts, written: dict[str, Written], folder: Location) -> Manifest:
    sizes: dict[str, dict[str, int]] = {}
    labels = {split: Counter[str]() for split in SPLITS}
    for name, posts in shards(data):
        split = posts.rows["split"].iloc[0]
        sizes.setdefault(split, {})[name] = len(posts)
        labels[split].update(posts.rows["label"])
    splits = {
        split: SplitCounts(
            posts=sum(files.values()),
            with_image=sum(written[name].with_image for name in files),
            classes={label: labels[split][label] for label in data.classes},
            shards=files,
        )
        for split, files in sizes.items()
    }
    unreadable = sum(len(shard.problems) for shard in written.values())
    manifest = Manifest(data.classes, splits, data.skipped, unreadable, _object_width(written))
    manifest.write(folder)
    return manifest


def _object_width(written: dict[str, Written]) -> int | None:
    widths = sorted({width for shard in written.values() for width in shard.object_widths})
    if len(widths) > 1:
        raise PoikerasError(f"The objects' features must all be of one width. They have {widths}.")
    return widths[0] if widths else None
