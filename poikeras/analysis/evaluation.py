"""Scoring a model on labelled posts."""

from typing import Any

import numpy as np

from poikeras import progress
from poikeras.data.posts import Posts
from poikeras.deploy.backend import Backend
from poikeras.deploy.bulk import ask, class_numbers
from poikeras.errors import PoikerasError
from poikeras.metrics import score_report


def evaluate_posts(backend: Backend, posts: Posts) -> dict[str, Any]:
    labelled = posts.select(posts.rows["label"] != "")
    if not len(labelled):
        raise PoikerasError(f"{posts.source} has no labelled posts to evaluate.")
    if len(labelled) < len(posts):
        progress.say(f"Skipped {len(posts) - len(labelled):,} row(s) with a blank label.")
    truth = class_numbers(labelled.rows["label"].tolist(), backend.classes, labelled.where)
    answers = ask(backend, labelled)
    column = "objects" if "objects" in backend.inputs and "objects" in labelled.rows else "image"
    has_image = np.array([bool(cell) for cell in labelled.rows[column]])
    has_image[list(answers.image_problems)] = False
    return score_report(truth, answers.values, backend.classes, has_image=has_image)
