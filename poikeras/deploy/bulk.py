"""Scoring any number of posts, through a model in memory, an export or a server."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import pandas as pd

from poikeras import progress
from poikeras.data.photos import PhotoReader
from poikeras.data.posts import Posts, label_key
from poikeras.errors import PoikerasError, listing
from poikeras.metrics import score_report
from poikeras.threads import map_ahead

BATCH_POSTS = 32
BATCH_BYTES = 32_000_000
BATCHES_IN_FLIGHT = 2

Batch = tuple[list[bytes], list[bytes]]


class Backend(Protocol):
    """Answers with the outputs of the export's signature."""

    @property
    def classes(self) -> list[str]: ...

    @property
    def outputs(self) -> Collection[str]: ...

    def __call__(self, texts: list[bytes], images: list[bytes]) -> dict[str, np.ndarray]: ...


@dataclass(frozen=True)
class Answers:
    values: np.ndarray  # A row for each post, in order.
    image_problems: dict[int, str]


def ask(backend: Backend, posts: Posts, output: str = "scores") -> Answers:
    if not len(posts):
        raise PoikerasError(f"{posts.source} has no posts.")
    if "image_status" not in backend.outputs:
        posts = Posts(posts.rows.assign(image=""), posts.source)  # It wouldn't look at them.
    photos = PhotoReader(posts)
    texts = [text.encode() for text in posts.rows["text"]]
    # Texts of one length go together, and so do posts with a photo.
    order = np.lexsort(np.array([list(map(len, texts)), list(map(bool, photos.sources))]))

    def batches() -> Iterator[Batch]:
        batch: Batch = ([], [])
        for position, image in zip(order, photos.read(order.tolist()), strict=True):
            batch[0].append(texts[position])
            batch[1].append(image)
            if len(batch[0]) == BATCH_POSTS or sum(map(len, batch[1])) > BATCH_BYTES:
                yield batch
                batch = ([], [])
        if batch[0]:
            yield batch

    parts, done = [], 0
    with progress.bar("Scoring", len(posts)) as advance:
        for reply in map_ahead(lambda b: backend(*b), batches(), workers=BATCHES_IN_FLIGHT):
            for row in np.flatnonzero(reply.get("image_status") == b"unreadable"):
                photos.problems[int(order[done + row])] = "the model can't decode it"
            parts.append(reply[output])
            done += len(parts[-1])
            advance(len(parts[-1]))
    photos.report()
    return Answers(np.concatenate(parts)[np.argsort(order)], photos.problems)


def prediction_table(
    ids: Sequence[str], scores: np.ndarray, classes: Sequence[str]
) -> pd.DataFrame:
    table = {"id": list(ids), "predicted": np.array(classes, dtype=object)[scores.argmax(axis=1)]}
    return pd.DataFrame(table | {f"p_{name}": scores[:, i] for i, name in enumerate(classes)})


def predict_posts(backend: Backend, posts: Posts) -> pd.DataFrame:
    """Has the extra column `image_problem` if any photo had to be left out."""
    answers = ask(backend, posts)
    table = prediction_table(posts.rows["id"], answers.values, backend.classes)
    if answers.image_problems:
        table["image_problem"] = [answers.image_problems.get(row, "") for row in range(len(table))]
    return table


def evaluate_posts(backend: Backend, posts: Posts) -> dict[str, Any]:
    labelled = posts.select(posts.rows["label"] != "")
    if not len(labelled):
        raise PoikerasError(f"{posts.source} has no labelled posts to evaluate.")
    if len(labelled) < len(posts):
        progress.say(f"Skipped {len(posts) - len(labelled):,} row(s) with a blank label.")
    index = {label_key(name): number for number, name in enumerate(backend.classes)}
    truth = np.array([index.get(label_key(label), -1) for label in labelled.rows["label"]])
    if (truth < 0).any():
        raise PoikerasError(
            f"{labelled.where(int(truth.argmin()))}: the model was not trained on the label(s) "
            f"{listing(labelled.rows['label'][truth < 0].unique())}. "
            f"It knows {listing(backend.classes)}."
        )
    answers = ask(backend, labelled)
    has_image = np.array([bool(image) for image in labelled.rows["image"]])
    has_image[list(answers.image_problems)] = False
    return score_report(truth, answers.values, has_image, backend.classes)
