"""Training posts, whether they come as a table, as records, or from the demo generator."""

import hashlib
import math
import os
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pandas as pd

from poikeras import progress
from poikeras.cache.features import FeatureCache
from poikeras.config.posts import PostConfig
from poikeras.data.demo import write_demo
from poikeras.data.groups import name_groups
from poikeras.data.labels import Label, inferred_values
from poikeras.data.language import foreign_share
from poikeras.data.layout import SPLITS, Layout
from poikeras.data.metadata import MetadataColumn
from poikeras.data.photo_reader import PhotoReader
from poikeras.data.posts import Posts, whole_texts, without_photos
from poikeras.data.recognition import Identities, read_labelled
from poikeras.data.schema import Schema
from poikeras.data.sides import draw_lots
from poikeras.data.splits import SplitPosts, indicators_of, split_posts
from poikeras.errors import PoikerasError
from poikeras.files import StrPath, require_space
from poikeras.inputs.columns import column_named
from poikeras.posts.described import (
    Descriptions,
    descriptions_of,
    phrases_as_posts,
    with_described_names,
)
from poikeras.posts.manifest import Manifest
from poikeras.posts.records import manifest_of, object_widths, one_width
from poikeras.posts.table_notices import table_notices
from poikeras.records.dataset import NO_LABEL, Dataset, photo_keys
from poikeras.records.files import RecordFiles
from poikeras.records.location import Location
from poikeras.runs.task import WithLabels

LANGUAGE_SAMPLE = 2000
TYPICAL_POSTS = 300  # Their mean is all that a run takes from them.
DEMO_NOTICE = (
    "No --data was given, so this run uses generated DEMO DATA, and its scores say nothing about "
    "real posts. For your own, pass --data posts.csv: a table with the columns text and label, "
    "and optionally image (a photo's path), id, split and place_id."
)


@dataclass(kw_only=True)
class PostSet(Dataset):
    """Its `rows` have the texts and the `metadata` too.

    Attributes:
        labels_as_given: For each class, such as 1 for "1".
        schema: What its table has beyond one text, one photo and one label.
        label_sets: With several labels, [rows, classes]. A `label` in `rows` then numbers the set.
        table: Its labelled posts, unless they came as records.
        manifest: A table has one only once its photos have been read.
    """

    labels_as_given: list[Label]
    schema: Schema
    label_sets: np.ndarray | None = None
    table: SplitPosts | None = None
    manifest: Manifest | None = None
    content: Any

    def __post_init__(self) -> None:
        self.details["schema"] = self.schema.stored()
        self.details["metadata"] = [MetadataColumn(**column) for column in self.schema.metadata]

    @property
    def labels(self) -> np.ndarray:
        return super().labels if self.label_sets is None else self.label_sets

    def may_have(self, column: str, rows: np.ndarray) -> np.ndarray:
        if not self.table:
            return self.has(column, rows)
        cells = self.content.posts.rows.reindex(columns=[column], fill_value="")
        return np.array([bool(cell) for cell in cells[column].to_numpy()[rows]], bool)

    def check_content(self) -> Manifest:
        """Reads the photos of the labelled posts, and says once what the splits hold."""
        if self.table and not self.manifest:
            with_image = {
                name: int(self.has("image", rows).sum()) for name, rows in self.splits.items()
            }
            failures = PhotoReader(self.table.posts).failures()
            failures.add(self.content.problems)
            failures.report()
            width = self.details["object_width"]
            self.manifest = manifest_of(self.table, with_image, failures.count, width)
            progress.say("\n".join([self.manifest.overview(), *table_notices(self.table)]))
        assert self.manifest
        return self.manifest

    @cached_property
    def foreign_share(self) -> float:
        """The share of the training texts that is not English, from an evenly spaced sample."""
        texts = whole_texts(self.rows).to_numpy()[self.learning_rows()]
        return foreign_share(texts[:: math.ceil(len(texts) / LANGUAGE_SAMPLE) or 1].tolist())

    def identities(self, rows: np.ndarray, reads: Collection[str]) -> Identities:
        photos = photo_keys(self.digests("image", rows))
        return Identities.of(self.rows.iloc[rows], photos, reads)

    def groups(self, rows: np.ndarray, reads: Collection[str]) -> np.ndarray:
        """The name of each labelled row's group. A table's also link photos that look alike."""
        identities = self.identities(rows, reads)
        if not self.table:
            return identities.groups()
        labelled = np.flatnonzero(self.rows["label"] != NO_LABEL)
        photos = np.array(self.table.photo_keys, object)[np.searchsorted(labelled, rows)]
        return name_groups(identities.rows, photos.tolist(), by_text=identities.by_text)

    def digest(self, columns: Collection[str] = ()) -> str:
        """Changes with any split's posts, or with their content in these other `columns`."""
        self.check_content()
        splits, others = [], ["objects", *columns, *_small_columns(self.schema)]
        for name, rows in self.splits.items():
            parts = {column: self.digests(column, rows) for column in ("text", "image")}
            parts["label"] = self.labels[rows].astype(np.int64)
            filled = [one for one in others if self.has(one, rows).any()]
            parts |= {column: self.digests(column, rows) for column in filled}
            splits.append((name, {k: hashlib.sha256(v.data).hexdigest() for k, v in parts.items()}))
        return hashlib.sha256(repr([self.classes, splits]).encode()).hexdigest()


class TableContent:
    """Reads each photo once, when it is first needed, and keeps what a model takes in `spool`."""

    def __init__(self, posts: Posts, spool: BinaryIO) -> None:
        self.posts, self._spool = posts, spool
        self.problems: list[str] = []  # With the photos that were read so far.
        self._places: dict[str, dict[int, tuple[int, int]]] = {}  # Each value's size and offset.

    def values(self, column: str, rows: np.ndarray) -> Iterator[bytes]:
        places = self._places.setdefault(column, {})
        unread = dict.fromkeys(row for row in rows.tolist() if row not in places)
        posts = self.posts.select(np.array([*unread], int))
        reader = PhotoReader(posts if column == "image" else without_photos(posts))
        fresh = column_named(column).values(reader, range(len(posts)))
        for row in rows.tolist():
            if row in unread:
                value = next(fresh)
                places[row] = len(value), self._spool.tell()
                self._spool.write(value)
                self._spool.flush()
            yield os.pread(self._spool.fileno(), *places[row])
        self.problems += reader.described()


@contextmanager
def open_posts(
    data: Any, config: PostConfig, fusions: Collection[str], *, needs_dev: bool = False
) -> Iterator[PostSet]:
    """For runs of these fusions. No copy of the posts is left afterwards.

    Unless it `needs_dev`, a table of few labels gets no dev or test split.
    """
    layout = Layout.of(config).for_fusions(fusions, by_photo=config.subset != "all")
    descriptions = descriptions_of(config)
    layout = replace(layout, labels=config.labels, needs_labels=not descriptions)
    with FeatureCache().scratch() as scratch, (scratch / "spool").open("w+b") as spool:
        if data is None and descriptions:
            data = phrases_as_posts(descriptions, layout)
        elif data is None:
            progress.say(DEMO_NOTICE)
            data = write_demo(scratch / "demo")
        if isinstance(data, str | os.PathLike) and Location(data).is_dir():
            if config.objects:
                raise PoikerasError("Records hold their own objects. Give --objects to `records`.")
            if descriptions or config.labels:
                raise PoikerasError("--classes and --labels go with a table, and not with records.")
            posts = read_records(data)
            progress.say(posts.check_content().overview())
            yield posts
        else:
            whole_below = 0 if needs_dev else config.whole_below()
            split = partial(split_posts, seed=config.split_seed, whole_below=whole_below)
            yield _from_table(data, layout, descriptions, split, scratch, spool)


def read_records(folder: StrPath) -> PostSet:
    manifest = Manifest.read(Location(folder))
    shards: dict[Location, int] = {}
    splits, start = {}, 0
    for name, counts in manifest.splits.items():
        shards |= {Location(folder) / shard: size for shard, size in counts.shards.items()}
        splits[name] = np.arange(start, start + counts.posts)
        start += counts.posts
    schema = Schema.read(manifest.schema)
    files = RecordFiles(shards, lists=["label"])
    rows = files.table(["id", "text", "group", "label", *_small_columns(schema)])
    numbers = rows["label"].map(tuple)
    label_sets = None
    if schema.several_labels:
        label_sets = indicators_of(numbers.tolist(), range(len(manifest.classes)))
    rows["label"] = pd.factorize(numbers)[0] if schema.several_labels else [n for (n,) in numbers]
    return PostSet(
        rows=rows,
        schema=schema,
        label_sets=label_sets,
        classes=manifest.classes,
        splits=splits,
        content=files,
        details={"object_width": manifest.object_width},
        manifest=manifest,
        labels_as_given=list(inferred_values(manifest.classes).values()),
    )


def _small_columns(schema: Schema) -> list[str]:
    """Those beside the first text that are kept in memory."""
    return [*schema.more_texts, *(["metadata"] if schema.metadata else [])]


def _from_table(
    data: Any,
    layout: Layout,
    descriptions: Descriptions,
    split_up: Callable[..., SplitPosts],
    scratch: Path,
    spool: BinaryIO,
) -> PostSet:
    has_y = isinstance(data, WithLabels)
    posts = (
        _labelled_posts(data, layout, scratch) if has_y else read_labelled(data, layout, scratch)
    )
    if descriptions:
        posts = with_described_names(posts, descriptions)
    labels = posts.label_values
    split = split_up(posts, by_text="text" in layout.reads, dev_only=has_y, described=descriptions)
    if has_y:  # scikit-learn sorts numbers as numbers.
        split = replace(
            split, classes=sorted(labels, key=labels.__getitem__) if descriptions else [*labels]
        )
    reader = PhotoReader(split.posts)
    reader.failures()  # It refuses at once a table of which many photos are missing.
    require_space(scratch, reader.total_bytes, "The photos")
    small = [name for name in _small_columns(posts.schema) if name in posts.rows]
    rows = posts.rows[["id", "text", "group", *small]].reset_index(drop=True)
    names, label_sets = split.classes, None
    if posts.schema.several_labels:
        names = sorted(set(split.posts.rows["label"]))
        label_sets = np.zeros((len(rows), len(split.classes)), bool)
        label_sets[(posts.rows["label"] != "").to_numpy()] = split.indicators()
    numbers = {name: number for number, name in enumerate(names)}
    rows["label"] = [numbers.get(label, NO_LABEL) for label in posts.rows["label"]]
    sides = split.posts.rows["split"].reindex(posts.rows.index).to_numpy()
    splits = {name: np.flatnonzero(sides == name) for name in SPLITS if name in sides}
    return PostSet(
        rows=rows,
        classes=split.classes,
        splits=splits,
        content=TableContent(posts, spool),
        details={
            "object_width": one_width(object_widths(split.posts)),
            "descriptions": descriptions,
        },
        unlabelled=_typical_rows(posts) if descriptions else np.zeros(0, int),
        labels_as_given=[labels[name] for name in split.classes],
        schema=posts.schema,
        label_sets=label_sets,
        table=split,
    )


def _typical_rows(posts: Posts) -> np.ndarray:
    """A sample of the unlabelled posts that are not held out. More labels change little of it."""
    rows = posts.rows
    free = np.flatnonzero((rows["label"] == "") & rows["split"].isin(["", "train"]))
    lots = draw_lots((rows["id"] + whole_texts(rows)).to_numpy()[free].tolist(), seed=0)
    return np.sort(free[np.argsort(lots)[:TYPICAL_POSTS]])


def _labelled_posts(data: WithLabels, layout: Layout, scratch: Path) -> Posts:
    """The given labels are kept exactly. The DataFrame's own labels and splits are ignored."""
    if layout.labels:
        raise PoikerasError("Give the labels either as y or as labels, and not both.")
    cells: dict[str, Any] = {"label": "unread", "split": ""}
    if data.groups is not None:
        cells["group"] = pd.Series(data.groups, dtype=object).to_numpy()
    frame = data.examples.assign(**{f"given {role}": values for role, values in cells.items()})
    columns = {**layout.columns, **{role: f"given {role}" for role in cells}}
    posts = read_labelled(frame, replace(layout, columns=columns, label_separator=None), scratch)
    posts.rows["label"] = np.array(data.names, dtype=object)
    schema = replace(posts.schema, several_labels=data.form != "one")
    return replace(posts, schema=schema, label_values=data.labels)
