"""Training posts, whether they come as a table, as records, or from the demo generator."""

import os
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pandas as pd

from poikeras import progress
from poikeras.cache.features import FeatureCache
from poikeras.config.posts import PostConfig
from poikeras.data.demo import write_demo
from poikeras.data.labels import inferred_values
from poikeras.data.layout import SPLITS, Layout, column_flag
from poikeras.data.photo_reader import PhotoReader
from poikeras.data.posts import Posts, Table, whole_texts
from poikeras.data.recognition import read_labelled
from poikeras.data.schema import Schema
from poikeras.data.sides import draw_lots
from poikeras.data.splits import SplitPosts, indicators_of, split_posts
from poikeras.data.tables import MissingColumn
from poikeras.errors import PoikerasError
from poikeras.files import StrPath, require_space
from poikeras.posts.described import (
    Descriptions,
    descriptions_of,
    phrases_as_posts,
    with_described_names,
)
from poikeras.posts.manifest import Manifest
from poikeras.posts.post_set import PostSet, TableContent, small_columns
from poikeras.posts.records import object_widths, one_width
from poikeras.records.dataset import NO_LABEL
from poikeras.records.files import RecordFiles
from poikeras.records.location import Location
from poikeras.runs.task import WithLabels

TYPICAL_POSTS = 300  # Their mean is all that a run takes from them.
DEMO_NOTICE = (
    "No --data was given, so this run uses generated DEMO DATA, and its scores say nothing about "
    "real posts. For your own, pass --data posts.csv: a table with the columns text and label, "
    "and optionally image (a photo's path), id, split and place_id."
)


@contextmanager
def open_posts(
    data: Any, config: PostConfig, fusions: Collection[str], *, needs_dev: bool = False
) -> Iterator[PostSet]:
    """For runs of these fusions. No copy of the posts is left afterwards.

    Unless it `needs_dev`, a table of few labels gets no dev or test split.
    """
    layout = Layout.of(config).for_fusions(fusions, by_photo=config.subset != "all")
    descriptions = descriptions_of(config)
    layout = replace(
        layout, labels=config.labels, needs_labels=not descriptions, known_classes=descriptions
    )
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
    rows = files.table(["id", "text", "group", "label", *small_columns(schema)])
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


def _from_table(
    data: Any,
    layout: Layout,
    descriptions: Descriptions,
    split_up: Callable[..., SplitPosts],
    scratch: Path,
    spool: BinaryIO,
) -> PostSet:
    has_y = isinstance(data, WithLabels)
    posts = (_labelled_posts if has_y else _table_posts)(data, layout, scratch)
    if descriptions:
        posts = with_described_names(posts, descriptions, has_y=has_y)
    labels = posts.label_values
    split = split_up(posts, by_text="text" in layout.reads, dev_only=has_y, described=descriptions)
    if has_y:  # scikit-learn sorts numbers as numbers, and a matrix has an order of its own.
        by_value = [] if data.form == "matrix" else sorted(labels, key=labels.__getitem__)
        if not by_value and len(labels) > len(data.labels):
            raise PoikerasError("y is a matrix, so it needs a column for each described class.")
        split = replace(split, classes=by_value or [*labels])
    reader = PhotoReader(split.posts)
    reader.failures()  # It refuses at once a table of which many photos are missing.
    require_space(scratch, reader.total_bytes, "The photos")
    small = [name for name in small_columns(posts.schema) if name in posts.rows]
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


def _table_posts(table: Table, layout: Layout, scratch: Path) -> Posts:
    try:
        return read_labelled(table, layout, scratch)
    except MissingColumn as error:
        if "label" not in layout.columns and column_flag("label") in str(error):
            error.args = (f"{error} To start without labels, use --classes with `fit`.",)
        raise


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
