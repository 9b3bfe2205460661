"""Scoring any number of posts, through a model in memory, an export or a server."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from poikeras import progress
from poikeras.data.photos import PhotoReader
from poikeras.data.posts import Posts, label_key
from poikeras.deploy.backend import Backend, replies
from poikeras.errors import PoikerasError, listing
from poikeras.metrics import score_report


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

    images = photos.read(order.tolist())
    rows = ({"text": texts[at], "image": image} for at, image in zip(order, images, strict=True))
    parts, done = [], 0
    with progress.bar("Scoring", len(posts)) as advance:
        for reply in replies(backend, rows):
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
    truth = class_numbers(labelled.rows["label"].tolist(), backend.classes, labelled.where)
    answers = ask(backend, labelled)
    has_image = np.array([bool(image) for image in labelled.rows["image"]])
    has_image[list(answers.image_problems)] = False
    return score_report(truth, answers.values, has_image, backend.classes)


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
