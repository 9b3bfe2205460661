"""Training posts, whether they come as a table, as records, or from the demo generator."""

import hashlib
import math
import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pandas as pd

from poikeras import progress
from poikeras.cache.features import FeatureCache
from poikeras.config.posts import PostConfig
from poikeras.data.demo import write_demo
from poikeras.data.labels import Label, inferred_values
from poikeras.data.language import foreign_share
from poikeras.data.layout import SPLITS, Layout
from poikeras.data.overview import overlaps_between_splits
from poikeras.data.photos import PhotoReader
from poikeras.data.posts import Posts
from poikeras.data.recognition import Identities, read_labelled
from poikeras.data.splits import SplitPosts, split_posts
from poikeras.errors import PoikerasError
from poikeras.files import StrPath, require_space
from poikeras.inputs.columns import column_named
from poikeras.posts.manifest import Manifest
from poikeras.posts.records import manifest_of, object_widths, one_width
from poikeras.records.dataset import NO_LABEL, Dataset, photo_keys
from poikeras.records.files import RecordFiles
from poikeras.records.location import Location
from poikeras.runs.task import WithLabels

LANGUAGE_SAMPLE = 2000
DEMO_NOTICE = (
    "No --data was given, so this run uses generated DEMO DATA, and its scores say nothing about "
    "real posts. For your own, pass --data posts.csv: a table with the columns text and label, "
    "and optionally image (a photo's path), id, split and place_id."
)


@dataclass(kw_only=True)
class PostSet(Dataset):
    """Its `rows` have the `text` too."""

    labels_as_given: list[Label]  # For each class, such as 1 for "1".
    table: SplitPosts | None = None  # Its labelled posts, unless they came as records.
    manifest: Manifest | None = None  # A table has one only once its photos have been read.
    content: Any

    def may_have(self, column: str, rows: np.ndarray) -> np.ndarray:
        if not self.table:
            return self.has(column, rows)
        cells = self.content.reader.posts.rows.reindex(columns=[column], fill_value="")
        return cells[column].to_numpy()[rows] != ""

    def check_content(self) -> Manifest:
        """Reads the photos of the labelled posts, and says once what the splits hold."""
        if self.table and not self.manifest:
            reader = self.content.reader
            with_image = {
                name: int(self.has("image", rows).sum()) for name, rows in self.splits.items()
            }
            unreadable = [row for row in reader.problems if self.labels[row] != NO_LABEL]
            failures = PhotoReader(self.table.posts).failures()
            failures.add(reader.described(unreadable))
            failures.report()
            width = self.details["object_width"]
            self.manifest = manifest_of(self.table, with_image, len(unreadable), width)
            lines = [self.manifest.overview(), *overlaps_between_splits(self.table)]
            progress.say("\n".join(lines))
        assert self.manifest
        return self.manifest

    @cached_property
    def foreign_share(self) -> float:
        """The share of the training texts that is not English, from an evenly spaced sample."""
        texts = self.rows["text"].to_numpy()[self.splits["train"]]
        return foreign_share(texts[:: math.ceil(len(texts) / LANGUAGE_SAMPLE)].tolist())

    def identities(self, rows: np.ndarray, reads: Collection[str]) -> Identities:
        photos = photo_keys(self.digests("image", rows))
        return Identities.of(self.rows.iloc[rows], photos, reads)

    def digest(self, columns: Collection[str] = ()) -> str:
        """Changes with any split's posts, or with their content in these other `columns`."""
        self.check_content()
        splits = []
        for name, rows in self.splits.items():
            parts = {column: self.digests(column, rows) for column in ("text", "image")}
            parts["label"] = self.labels[rows].astype(np.int64)
            filled = [one for one in ("objects", *columns) if self.has(one, rows).any()]
            parts |= {column: self.digests(column, rows) for column in filled}
            splits.append((name, {k: hashlib.sha256(v.data).hexdigest() for k, v in parts.items()}))
        return hashlib.sha256(repr([self.classes, splits]).encode()).hexdigest()


class TableContent:
    """Reads each photo once, when it is first needed, and keeps what a model takes in `spool`."""

    def __init__(self, posts: Posts, spool: BinaryIO) -> None:
        self.reader, self._spool = PhotoReader(posts), spool
        self._places: dict[str, dict[int, tuple[int, int]]] = {}  # Each value's size and offset.

    def values(self, column: str, rows: np.ndarray) -> Iterator[bytes]:
        places = self._places.setdefault(column, {})
        unread = dict.fromkeys(row for row in rows.tolist() if row not in places)
        fresh = column_named(column).values(self.reader, list(unread))
        for row in rows.tolist():
            if row in unread:
                value = next(fresh)
                places[row] = len(value), self._spool.tell()
                self._spool.write(value)
                self._spool.flush()
            yield os.pread(self._spool.fileno(), *places[row])


@contextmanager
def open_posts(data: Any, config: PostConfig, fusions: Collection[str]) -> Iterator[PostSet]:
    """For runs of these fusions. No copy of the posts is left afterwards."""
    layout = Layout.of(config).for_fusions(fusions, by_photo=config.subset != "all")
    with FeatureCache().scratch() as scratch, (scratch / "spool").open("w+b") as spool:
        if data is None:
            progress.say(DEMO_NOTICE)
            data = write_demo(scratch / "demo")
        if isinstance(data, str | os.PathLike) and Location(data).is_dir():
            if config.objects:
                raise PoikerasError("Records hold their own objects. Give --objects to `records`.")
            posts = read_records(data)
            progress.say(posts.check_content().overview())
            yield posts
        else:
            yield _from_table(data, layout, config.split_seed, scratch, spool)


def read_records(folder: StrPath) -> PostSet:
    manifest = Manifest.read(Location(folder))
    shards: dict[Location, int] = {}
    splits, start = {}, 0
    for name, counts in manifest.splits.items():
        shards |= {Location(folder) / shard: size for shard, size in counts.shards.items()}
        splits[name] = np.arange(start, start + counts.posts)
        start += counts.posts
    files = RecordFiles(shards)
    return PostSet(
        rows=files.table(["id", "text", "group", "label"]).astype({"label": int}),
        classes=manifest.classes,
        splits=splits,
        content=files,
        details={"object_width": manifest.object_width},
        manifest=manifest,
        labels_as_given=list(inferred_values(manifest.classes).values()),
    )


def _from_table(data: Any, layout: Layout, seed: int, scratch: Path, spool: BinaryIO) -> PostSet:
    by_text = "text" in layout.reads
    if isinstance(data, WithLabels):
        posts, labels = _labelled_posts(data, layout, scratch), data.labels
        split = replace(split_posts(posts, seed, by_text=by_text, dev_only=True), classes=[*labels])
    else:
        posts = read_labelled(data, layout, scratch)
        labels = posts.labels_as_given()
        split = split_posts(posts, seed, by_text=by_text)
    reader = PhotoReader(split.posts)
    reader.failures()  # It refuses at once a table of which many photos are missing.
    require_space(scratch, reader.total_bytes, "The photos")
    rows = posts.rows[["id", "text", "group"]].reset_index(drop=True)
    numbers = {name: number for number, name in enumerate(split.classes)}
    rows["label"] = [numbers.get(label, NO_LABEL) for label in posts.rows["label"]]
    sides = split.posts.rows["split"].reindex(posts.rows.index).to_numpy()
    splits = {name: np.flatnonzero(sides == name) for name in SPLITS if name in sides}
    return PostSet(
        rows=rows,
        classes=split.classes,
        splits=splits,
        content=TableContent(posts, spool),
        details={"object_width": one_width(object_widths(split.posts))},
        labels_as_given=[labels[name] for name in split.classes],
        table=split,
    )


def _labelled_posts(data: WithLabels, layout: Layout, scratch: Path) -> Posts:
    """The given labels are kept exactly. The DataFrame's own labels and splits are ignored."""
    cells: dict[str, Any] = {"label": "unread", "split": ""}
    if data.groups is not None:
        cells["group"] = pd.Series(data.groups, dtype=object).to_numpy()
    frame = data.examples.assign(**{f"given {role}": values for role, values in cells.items()})
    columns = {**layout.columns, **{role: f"given {role}" for role in cells}}
    posts = read_labelled(frame, replace(layout, columns=columns), scratch)
    posts.rows["label"] = np.array(data.names, dtype=object)
    return posts
