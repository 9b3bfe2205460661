"""Posts as a model is asked about them. A client does this without TensorFlow."""

import hashlib
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from poikeras.analysis.shares import Counts, class_shares, held_out_confusion, label_set_shares
from poikeras.catalog import BUILT_IN_COLUMNS, find_engine
from poikeras.config.posts import PostConfig
from poikeras.data.albums import contact_sheet
from poikeras.data.layout import Layout
from poikeras.data.photo_cells import photos_in
from poikeras.data.photo_reader import PhotoReader
from poikeras.data.posts import (
    KEPT,
    Posts,
    Table,
    post_chunks,
    read_posts,
    require_one_photo,
    whole_texts,
    without_photos,
)
from poikeras.data.schema import Schema, by_role
from poikeras.data.tables import MissingColumn
from poikeras.deploy.backend import Backend, Reply, Row
from poikeras.deploy.bulk import PROBLEM, Queries, prediction_table
from poikeras.errors import PoikerasError, require_choice
from poikeras.inputs.columns import column_named
from poikeras.runs.run import Run

UNLIKE_TEXTS = [b"the pizza was worth the wait", b"a long hike, 12 miles up and down"]


class PostQueries(Queries):
    photo = b""  # Of a single post, to be shown.

    def __init__(self, backend: Backend, posts: Posts) -> None:
        if not len(posts):
            raise PoikerasError(f"{posts.source} has no posts.")
        self._columns = [column_named(name) for name in backend.inputs]
        for column in self._columns:
            column.require_in(posts)
        if "image" not in backend.inputs or "image_status" not in backend.outputs:  # It is blind.
            posts = without_photos(posts)
        if not posts.schema.several_photos:
            require_one_photo(posts, "This model was trained on one photo a post, and takes one.")
        self.reader = PhotoReader(posts)
        self.photo_count, self.link_count = self.reader.count, self.reader.link_count
        taken = {"id", "predicted", PROBLEM, *(f"p_{name}" for name in backend.classes)}
        self.copied = posts.rows[["id"]].reset_index(drop=True)
        for kept in [name for name in posts.rows if name.startswith(KEPT)]:
            name = kept.removeprefix(KEPT)
            self.copied[f"input_{name}" if name in taken else name] = posts.rows[kept].tolist()

    def order(self) -> np.ndarray:
        """By the number of photos and the length of the text. The text itself breaks ties, so
        that a post's batch, and with it the rounding, doesn't follow from its row."""
        texts, photos = whole_texts(self.reader.posts.rows).tolist(), self.reader.sources
        keys = [(len(some), len(text), text) for text, some in zip(texts, photos, strict=True)]
        return np.array(sorted(range(len(self)), key=keys.__getitem__))

    def rows(self, order: np.ndarray) -> Iterator[Row]:
        names = [column.name for column in self._columns]
        streams = [column.values(self.reader, order.tolist()) for column in self._columns]
        return (dict(zip(names, values, strict=True)) for values in zip(*streams, strict=True))

    def check(self, reply: Reply, positions: np.ndarray) -> None:
        for column in self._columns:
            column.check(self.reader, reply, positions)

    def problems(self) -> list[str]:
        return self.reader.described()

    def table(self, outputs: Reply, classes: Sequence[str]) -> pd.DataFrame:
        table = prediction_table(self.copied["id"], outputs, classes)
        problems = self.reader.problems
        marks = [problems.get(position, "") for position in range(len(self))]
        return table.join(self.copied.drop(columns="id")).assign(**{PROBLEM: marks})

    def signature(self) -> bytes:
        rows = self.reader.posts.rows
        cells = [
            hashlib.sha256(value).digest() if isinstance(value, bytes) else value
            for cell in rows.to_numpy().flat
            for value in (*photos_in(cell), None)
        ]
        return repr([list(rows), cells, self.reader.signature]).encode("utf-8", "replace")


def one_query(backend: Backend, cells: Mapping[str, Any], config: PostConfig) -> PostQueries:
    """From a post's `text`, or list of them, its `image`, or list of them, and its other cells.

    What is left out is blank. Its photos were named by hand, so one that can't be read is an error.
    """
    schema = schema_of(backend)
    given = {name: cell for name, cell in cells.items() if name not in ("text", "image")}
    others = [column["name"] for column in schema.metadata]
    others += sorted(set(backend.inputs) - BUILT_IN_COLUMNS)
    for name in given:
        require_choice("column of this model", name, others)
    texts = by_role({"text": cells["text"] or ""})
    if len(texts) > 1 + len(schema.more_texts):
        raise PoikerasError(f"This model reads {1 + len(schema.more_texts)} text(s) a post.")
    row = (
        dict.fromkeys([*schema.more_texts, *others], "") | texts | given | {"image": cells["image"]}
    )
    roles = {role: role for role in ("text", "image", *schema.more_texts)}
    layout = Layout(columns=roles, objects=config.objects, reads=backend.inputs, schema=schema)
    frame = pd.DataFrame({name: pd.Series([cell], dtype=object) for name, cell in row.items()})
    try:
        post = replace(read_posts(frame, layout, labelled=False), source="The post")
    except PoikerasError as error:  # The user gave no table.
        raise PoikerasError(re.sub(r"^DataFrame, row 0\b", "The post", str(error))) from None
    reader = PhotoReader(post)
    (photos,) = reader.read([0])
    for problem in reader.described():
        raise PoikerasError(problem.removeprefix(post.where(0) + ": "))
    query = PostQueries(backend, post)
    query.photo = contact_sheet(photos)
    return query


def schema_of(backend: Backend) -> Schema:
    if "schema" not in backend.outputs:
        return Schema()
    reply = backend(**{name: [b""] for name in backend.inputs})
    return Schema.read(json.loads(reply["schema"][0]))


def explain_post(run: Run, cells: Mapping[str, Any], config: PostConfig) -> Any:
    from poikeras.analysis.explanation import explain  # It loads TensorFlow.

    query = one_query(run.backend, cells, config)
    post = next(query.rows(query.order()))
    return explain(run.model, find_engine(run.engine), run.backend, post, query.photo)


def shares(counts: Counts, run: Run) -> pd.DataFrame:
    if Schema.read(run.config.get("schema")).several_labels:
        return label_set_shares(counts, run.metrics, run.config["classes"])
    return class_shares(counts, held_out_confusion(run.metrics), run.config["classes"])


def read_queries(
    backend: Backend,
    table: Table,
    config: PostConfig,
    run: Run | None = None,
    keep: Sequence[str] = (),
) -> Iterator[PostQueries]:
    layout = Layout.of(config).for_model(
        schema_of(backend), run.config.get("columns") if run else None
    )
    return (PostQueries(backend, posts) for posts in read_chunks(backend, table, layout, keep))


def read_chunks(
    backend: Backend, table: Table, layout: Layout, keep: Sequence[str] = ()
) -> Iterator[Posts]:
    """The posts to be scored. The table needs a text column only if the model reads text."""
    layout = replace(layout, reads={*backend.inputs, "image"})
    if "image_status" not in backend.outputs:
        layout = layout.without("image")
    try:
        yield from post_chunks(table, layout, labelled=False, keep=keep)
    except MissingColumn:  # It comes before the first chunk.
        if _reads_text(backend):
            raise
        yield from post_chunks(table, layout.without("text"), labelled=False, keep=keep)


def _reads_text(backend: Backend) -> bool:
    """Every model of posts takes a text, so only its answers show whether it reads one."""
    blanks = {name: [b""] * len(UNLIKE_TEXTS) for name in backend.inputs}
    reply = backend(**blanks | {"text": UNLIKE_TEXTS})
    answers = [reply[name] for name in ("scores", "embedding") if name in reply]
    return not all(np.allclose(first, second, atol=1e-6) for first, second in answers)
