"""Posts as a model is asked about them. A client does this without TensorFlow."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from poikeras.analysis.shares import Counts, class_shares, held_out_confusion
from poikeras.config.posts import PostConfig
from poikeras.data.layout import Layout
from poikeras.data.photos import PhotoReader, one_photo
from poikeras.data.posts import KEPT, Posts, Table, one_post, post_chunks
from poikeras.data.tables import MissingColumn
from poikeras.deploy.backend import Backend, Reply, Row
from poikeras.deploy.bulk import PROBLEM, Queries, prediction_table
from poikeras.errors import PoikerasError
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
            posts = replace(posts, rows=posts.rows.assign(image=""))
        self.reader = PhotoReader(posts)
        self.photo_count = self.reader.count
        taken = {"id", "predicted", PROBLEM, *(f"p_{name}" for name in backend.classes)}
        self.copied = posts.rows[["id"]].reset_index(drop=True)
        for kept in [name for name in posts.rows if name.startswith(KEPT)]:
            name = kept.removeprefix(KEPT)
            self.copied[f"input_{name}" if name in taken else name] = posts.rows[kept].tolist()

    def order(self) -> np.ndarray:
        """Posts with a photo go together, and so do texts of one length. The text breaks ties,
        so that a post's batch, and with it the rounding, doesn't follow from its row."""
        texts, photos = self.reader.posts.rows["text"].tolist(), self.reader.sources
        keys = [(bool(photo), len(text), text) for text, photo in zip(texts, photos, strict=True)]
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
        marks = [self.reader.problems.get(position, "") for position in range(len(self))]
        return table.join(self.copied.drop(columns="id")).assign(**{PROBLEM: marks})

    def signature(self) -> bytes:
        rows = self.reader.posts.rows
        cells = [
            hashlib.sha256(cell).digest() if isinstance(cell, bytes) else cell
            for cell in rows.to_numpy().flat
        ]
        return repr([list(rows), cells, self.reader.signature]).encode("utf-8", "replace")


def one_query(backend: Backend, cells: Mapping[str, Any], config: PostConfig) -> PostQueries:
    """Its photo was named by hand, so one that can't be read is an error."""
    post = one_post(cells, config.objects)
    photo = one_photo(post.rows["image"].iloc[0])
    query = PostQueries(backend, replace(post, rows=post.rows.assign(image=[photo])))
    query.photo = photo
    return query


def explain_post(run: Run, cells: Mapping[str, Any], config: PostConfig) -> Any:
    from poikeras.analysis.explanation import explain  # It loads TensorFlow.

    query = one_query(run.backend, cells, config)
    return explain(run.model, run.backend, next(query.rows(query.order())), query.photo)


def shares(counts: Counts, run: Run) -> pd.DataFrame:
    return class_shares(counts, held_out_confusion(run.metrics), run.config["classes"])


def read_queries(
    backend: Backend,
    table: Table,
    config: PostConfig,
    run: Run | None = None,
    keep: Sequence[str] = (),
) -> Iterator[PostQueries]:
    layout = Layout.of(config, run.config.get("columns") if run else None)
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
