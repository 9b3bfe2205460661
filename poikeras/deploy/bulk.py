"""Scoring any number of posts, through a model in memory, an export or a server."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from poikeras import progress
from poikeras.data.labels import label_key
from poikeras.data.layout import Layout
from poikeras.data.objects import read_objects
from poikeras.data.photos import UNDECODED, Failures, PhotoReader
from poikeras.data.posts import KEPT, Posts, Table, join_chunks, post_chunks
from poikeras.data.tables import MissingColumn
from poikeras.deploy.backend import Backend, replies
from poikeras.errors import PoikerasError, listing

PROBLEM = "image_problem"
UNLIKE_TEXTS = [b"the pizza was worth the wait", b"a long hike, 12 miles up and down"]


@dataclass(frozen=True)
class Answers:
    values: np.ndarray  # A row for each post, in order.
    image_problems: dict[int, str]


def reads_text(backend: Backend) -> bool:
    """Every model of posts takes a text, so only its answers show whether it reads one."""
    blanks = {name: [b""] * len(UNLIKE_TEXTS) for name in backend.inputs}
    reply = backend(**blanks | {"text": UNLIKE_TEXTS})
    answers = [reply[name] for name in ("scores", "embedding") if name in reply]
    return not all(np.allclose(first, second, atol=1e-6) for first, second in answers)


def chunks_for(
    backend: Backend, table: Table, layout: Layout, keep: Sequence[str] = ()
) -> Iterator[Posts]:
    """The posts to be scored. The table needs a text column only if the model reads text."""
    layout = replace(layout, reads_photos="image_status" in backend.outputs)
    try:
        yield from post_chunks(table, layout, labelled=False, keep=keep)
    except MissingColumn:  # It comes before the first chunk.
        if reads_text(backend):
            raise
        yield from post_chunks(table, replace(layout, reads_text=False), labelled=False, keep=keep)


def posts_for(backend: Backend, table: Table, layout: Layout, keep: Sequence[str] = ()) -> Posts:
    """As `chunks_for`, all at once."""
    return join_chunks(chunks_for(backend, table, layout, keep))


def photos_for(backend: Backend, posts: Posts) -> PhotoReader:
    """A model that wouldn't look at photos is given none."""
    one_text = len(posts) == 1 and not any(posts.rows["image"])
    if "objects" in backend.inputs and "objects" not in posts.rows and not one_text:
        raise PoikerasError("This model reads detected objects. Name their file with --objects.")
    blind = "image_status" not in backend.outputs or "objects" in backend.inputs
    return PhotoReader(Posts(posts.rows.assign(image=""), posts.source) if blind else posts)


def ask(backend: Backend, posts: Posts, output: str = "scores") -> Answers:
    if not len(posts):
        raise PoikerasError(f"{posts.source} has no posts.")
    photos = photos_for(backend, posts)
    failures = Failures([photos])
    with progress.bar("Scoring", len(posts)) as advance:
        values = _score(backend, photos, output, advance)
    failures.add(photos.described())
    failures.report()
    return Answers(values, photos.problems)


def _score(
    backend: Backend, photos: PhotoReader, output: str, advance: Callable[[int], None]
) -> np.ndarray:
    texts = [text.encode() for text in photos.posts.rows["text"]]
    # Texts of one length go together, and so do posts with a photo.
    order = np.lexsort(np.array([list(map(len, texts)), list(map(bool, photos.sources))]))
    name, visuals = "image", photos.read(order.tolist())
    if "objects" in backend.inputs:
        cells = np.array(photos.posts.rows.get("objects", [""] * len(texts)), dtype=object)
        name, visuals = "objects", (read_objects(cell).packed() for cell in cells[order])
    rows = ({"text": texts[at], name: one} for at, one in zip(order, visuals, strict=True))
    parts, done = [], 0
    for reply in replies(backend, rows):
        for row in np.flatnonzero(reply.get("image_status") == b"unreadable"):
            if name == "objects":
                raise PoikerasError(
                    f"{photos.posts.where(int(order[done + row]))}: its objects don't fit this "
                    "model. They must come from the detector that it was trained with."
                )
            photos.problems[int(order[done + row])] = UNDECODED
        parts.append(reply[output])
        done += len(parts[-1])
        advance(len(parts[-1]))
    return np.concatenate(parts)[np.argsort(order)]


def prediction_table(
    ids: Sequence[str], scores: np.ndarray, classes: Sequence[str]
) -> pd.DataFrame:
    table = {"id": list(ids), "predicted": np.array(classes, dtype=object)[scores.argmax(axis=1)]}
    return pd.DataFrame(table | {f"p_{name}": scores[:, i] for i, name in enumerate(classes)})


def predict_chunk(
    backend: Backend, photos: PhotoReader, advance: Callable[[int], None] = lambda _: None
) -> pd.DataFrame:
    """Has the kept columns and `PROBLEM`. It leaves counting the problems to its caller."""
    scores = _score(backend, photos, "scores", advance)
    return _full_table(backend, photos.posts, Answers(scores, photos.problems))


def predict_posts(backend: Backend, posts: Posts) -> pd.DataFrame:
    """Has the column `PROBLEM` only if a photo had to be left out."""
    answers = ask(backend, posts)
    table = _full_table(backend, posts, answers)
    return table if answers.image_problems else table.drop(columns=PROBLEM)


def _full_table(backend: Backend, posts: Posts, answers: Answers) -> pd.DataFrame:
    table = prediction_table(posts.rows["id"], answers.values, backend.classes)
    for column in [name for name in posts.rows if name.startswith(KEPT)]:
        name = column.removeprefix(KEPT)
        table[f"input_{name}" if name in (*table, PROBLEM) else name] = posts.rows[column].tolist()
    return table.assign(**{PROBLEM: [answers.image_problems.get(n, "") for n in range(len(table))]})


def class_numbers(
    labels: Sequence[str], classes: Sequence[str], where: Callable[[int], str]
) -> np.ndarray:
    index = {label_key(name): number for number, name in enumerate(classes)}
    numbers = np.array([index.get(label_key(label), -1) for label in labels])
    if (numbers < 0).any():
        unknown = dict.fromkeys(np.array(labels, dtype=object)[numbers < 0])
        raise PoikerasError(
            f"{where(int(numbers.argmin()))}: the model was not trained on the label(s) "
            f"{listing(unknown)}. It knows {listing(classes)}."
        )
    return numbers
