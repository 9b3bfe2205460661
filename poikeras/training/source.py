"""Training data, whether it comes as a table, as records, or from the demo generator."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

import pandas as pd

from poikeras import progress
from poikeras.data.demo import write_demo
from poikeras.data.labels import Label, inferred_values
from poikeras.data.language import foreign_share
from poikeras.data.layout import Layout
from poikeras.data.overview import crossings
from poikeras.data.photos import Failures, PhotoReader
from poikeras.data.posts import Table
from poikeras.data.recognition import read_labelled
from poikeras.data.splits import split_posts
from poikeras.errors import PoikerasError
from poikeras.records.location import Location
from poikeras.records.reader import Records
from poikeras.records.writer import write_records
from poikeras.training.cache import Cache

LANGUAGE_SAMPLE = 2000
DEMO_NOTICE = (
    "No --data was given, so this run uses generated DEMO DATA, and its scores say nothing about "
    "real posts. For your own, pass --data posts.csv: a table with the columns text and label, "
    "and optionally image (a photo's path), id, split and place_id."
)


class Source:
    """A table is checked at once, and its records, the slow part, are written on first use."""

    def __init__(self, data: Table | None, layout: Layout, scratch: Path) -> None:
        self.is_demo = data is None
        if data is None:
            progress.say(DEMO_NOTICE)
            data = write_demo(scratch / "demo")
        if not isinstance(data, pd.DataFrame) and Location(data).is_dir():
            self._folder, self._table = Location(data), None
            self.has_images = bool(self.records.manifest.splits["train"].with_image)
            self.has_objects = bool(self.records.manifest.object_width)
            if layout.objects:
                raise PoikerasError("Records hold their own objects. Give --objects to `records`.")
        else:
            self._folder = Location(scratch / "records")
            posts = read_labelled(data, layout, scratch)
            self._table = split_posts(posts, layout.split_seed, by_text=layout.reads_text)
            self._failures = Failures([PhotoReader(self._table.posts)])
            rows = self._table.posts.rows
            self._train = rows[rows["split"] == "train"]
            self.has_images = any(self._train["image"])
            self.has_objects = any(self._train.get("objects", []))

    @cached_property
    def records(self) -> Records:
        if self._table is not None:
            write_records(self._table, self._failures, self._folder)
        records = Records(self._folder)
        lines = [records.manifest.summary(), records.manifest.class_counts()]
        progress.say("\n".join(lines + (crossings(self._table) if self._table else [])))
        return records

    @property
    def labels_as_given(self) -> list[Label]:
        """The value that the user gave for each class, such as 1 for "1"."""
        classes = self.records.classes
        given = self._table.posts.labels_as_given() if self._table else inferred_values(classes)
        return [given[name] for name in classes]

    @property
    def has_texts(self) -> bool:
        return any(self._training_texts())

    def training_posts(self, *, with_image: bool) -> int:
        if self._table is not None:
            return int((self._train["image"].map(bool) | (not with_image)).sum())
        train = self.records.manifest.splits["train"]
        return train.with_image if with_image else train.posts

    @cached_property
    def foreign_share(self) -> float:
        """The share of the training texts that is not English, from an evenly spaced sample."""
        texts = self._training_texts()
        return foreign_share(texts[:: math.ceil(len(texts) / LANGUAGE_SAMPLE)])

    def _training_texts(self) -> list[str]:
        return self._train["text"].tolist() if self._table else self.records.splits["train"].texts


@contextmanager
def open_source(data: Table | None, layout: Layout) -> Iterator[Source]:
    """Records made from a table are deleted afterwards, so that no copy of the posts is left."""
    with Cache().scratch() as scratch:
        yield Source(data, layout, scratch)
