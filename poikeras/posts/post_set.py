"""A data set of posts, and the content of one that is read from a table."""

import hashlib
import math
import os
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, BinaryIO

import numpy as np

from poikeras import progress
from poikeras.data.groups import name_groups
from poikeras.data.labels import Label
from poikeras.data.language import foreign_share
from poikeras.data.metadata import MetadataColumn
from poikeras.data.photo_reader import PhotoReader
from poikeras.data.posts import Posts, whole_texts, without_photos
from poikeras.data.recognition import Identities
from poikeras.data.schema import Schema
from poikeras.data.splits import SplitPosts
from poikeras.inputs.columns import column_named
from poikeras.posts.manifest import Manifest
from poikeras.posts.records import manifest_of
from poikeras.posts.table_notices import table_notices
from poikeras.records.dataset import NO_LABEL, Dataset, photo_keys

LANGUAGE_SAMPLE = 2000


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
        splits, others = [], ["objects", *columns, *small_columns(self.schema)]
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


def small_columns(schema: Schema) -> list[str]:
    """Those beside the first text that are kept in memory."""
    return [*schema.more_texts, *(["metadata"] if schema.metadata else [])]
