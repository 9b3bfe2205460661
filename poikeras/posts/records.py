"""From a table to a records folder. The Beam job takes the same three steps."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from poikeras import progress
from poikeras.config.posts import PostConfig
from poikeras.data.layout import SPLITS, Layout, added_columns
from poikeras.data.objects import read_objects
from poikeras.data.photo_reader import PhotoReader
from poikeras.data.posts import Posts
from poikeras.data.recognition import read_labelled
from poikeras.data.splits import SplitPosts, split_posts
from poikeras.errors import PoikerasError
from poikeras.inputs.columns import column_named
from poikeras.posts.manifest import Manifest, SplitCounts
from poikeras.posts.table_notices import table_notices
from poikeras.records import files
from poikeras.records.location import Location
from poikeras.records.schema import serialize

POSTS_PER_SHARD = 2048


@dataclass(frozen=True)
class Written:
    with_image: int
    problems: list[str]
    object_widths: list[int] = field(default_factory=list)


def write_records(config: PostConfig, table: Path, folder: str) -> str:
    """Each split keeps the table's order. `folder` has a manifest only once it is complete."""
    layout, written = replace(Layout.of(config), optional=added_columns()), {}
    with TemporaryDirectory() as scratch:
        data = split_posts(read_labelled(table, layout, Path(scratch)), config.split_seed)
        reader = PhotoReader(data.posts)
        failures, size = (
            reader.failures(),
            reader.total_bytes + sum(map(len, data.posts.rows["text"])),
        )
        if cells := [cell for cell in data.posts.rows.get("objects", []) if cell]:
            size += len(cells) * len(read_objects(cells[0]).packed())
        with (
            Location(folder).building(size) as draft,
            progress.bar("Writing records", len(data.posts)) as advance,
        ):
            for name, posts in shards(data):
                written[name] = write_shard(draft / name, posts, data.classes)
                failures.add(written[name].problems)
                advance(len(posts))
            manifest = manifest_of_shards(data, written)
    failures.report()
    manifest.write(Location(folder))
    return "\n".join([manifest.overview(), *table_notices(data)])


def shards(data: SplitPosts) -> Iterator[tuple[str, Posts]]:
    """Each shard's file name and posts."""
    rows = data.posts.rows
    for split in SPLITS:
        members = np.flatnonzero(rows["split"] == split)
        for number, start in enumerate(range(0, len(members), POSTS_PER_SHARD)):
            chunk = data.posts.select(members[start : start + POSTS_PER_SHARD])
            yield f"{split}-{number:05d}.tfrecord", chunk


def write_shard(path: Location, posts: Posts, classes: list[str]) -> Written:
    reader, numbers = PhotoReader(posts), {name: number for number, name in enumerate(classes)}
    others = ["metadata", *posts.schema.more_texts, *added_columns()]
    names = ["id", "text", "image", *(name for name in others if name in posts.rows)]
    if "objects" in posts.rows:
        names += ["objects", "tags"]
    streams = {name: column_named(name).values(reader, range(len(posts))) for name in names}

    def records() -> Iterator[bytes]:
        for labels, group in zip(posts.label_lists(), posts.rows["group"], strict=True):
            features = {name: next(stream) for name, stream in streams.items()}
            place = {"group": group.encode()} if group else {}
            yield serialize(features | place | {"label": [numbers[name] for name in labels]})

    files.write_shard(path, records())
    return Written(sum(reader.has_photo()), reader.described(), object_widths(posts))


def object_widths(posts: Posts) -> list[int]:
    found = (read_objects(cell).values for cell in posts.rows.get("objects", []))
    return sorted({values.shape[1] - 4 for values in found if len(values)})


def one_width(widths: Collection[int]) -> int | None:
    if len(widths) > 1:
        raise PoikerasError(
            f"The objects' features must all be of one width. They have {sorted(widths)}."
        )
    return next(iter(widths), None)


def manifest_of_shards(data: SplitPosts, written: Mapping[str, Written]) -> Manifest:
    with_image: Counter[str] = Counter()
    for name, shard in written.items():
        with_image[name.partition("-")[0]] += shard.with_image
    unreadable = sum(len(shard.problems) for shard in written.values())
    widths = {width for shard in written.values() for width in shard.object_widths}
    return manifest_of(data, with_image, unreadable, one_width(widths))


def manifest_of(
    data: SplitPosts, with_image: Mapping[str, int], unreadable: int, object_width: int | None
) -> Manifest:
    """`with_image` counts the readable photos of each split."""
    sizes = {name: len(posts) for name, posts in shards(data)}
    splits = {}
    for split, photos in with_image.items():
        posts = data.posts.select(data.posts.rows["split"] == split)
        labels = Counter(name for names in posts.label_lists() for name in names)
        own = {name: size for name, size in sizes.items() if name.startswith(split)}
        classes = {label: labels[label] for label in data.classes}
        splits[split] = SplitCounts(len(posts), photos, classes, own)
    return Manifest(
        data.classes, splits, data.skipped, unreadable, object_width, data.posts.schema.stored()
    )
