"""Scoring a run on labelled posts, with those that it has seen set apart."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from poikeras import progress
from poikeras.analysis import gallery
from poikeras.catalog import Fusion
from poikeras.data.fingerprints import Fingerprints
from poikeras.data.layout import SPLITS
from poikeras.data.posts import Posts
from poikeras.data.recognition import Identities, recognise
from poikeras.deploy.backend import Backend
from poikeras.deploy.bulk import ask, class_numbers, photos_for
from poikeras.errors import PoikerasError
from poikeras.records.reader import photo_digest
from poikeras.scoring.metrics import score_report

SEEN_SPLITS = ("train", "dev")  # The model was fitted to the one, and chosen by the other.


@dataclass(frozen=True)
class Evaluation:
    """Labelled posts with their scores. Each array has a row for each post."""

    posts: Posts
    identities: Identities
    classes: list[str]
    truth: np.ndarray
    scores: np.ndarray
    has_image: np.ndarray
    seen_in: np.ndarray  # One of `SEEN_SPLITS`, or "" for a post that the run has not seen.

    def report(self, keep: np.ndarray) -> dict[str, Any]:
        identities = self.identities.select(keep)
        return score_report(
            self.truth[keep],
            self.scores[keep],
            self.classes,
            has_image=self.has_image[keep],
            has_text=identities.has_text(),
            groups=identities.groups(),
        )

    def reports_by_split(self) -> dict[str, dict[str, Any]]:
        """A post counts for the earlier of the table's split and the one that the run had it in.

        Posts with neither are `all` in a table without splits, and `other` in one with some.
        """
        given = self.posts.rows["split"].to_numpy()
        reports, left = {}, np.ones(len(given), bool)
        for name in SPLITS:
            keep = left & ((given == name) | (self.seen_in == name))
            left &= ~keep
            if keep.any():
                reports[name] = self.report(keep)
        if left.any():
            reports["other" if any(given) else "all"] = self.report(left)
        return reports

    def write_mistakes(self, path: Path) -> None:
        """A private page of the most confident mistakes, among the posts not trained on."""
        keep = self.seen_in != "train"
        posts = self.posts.select(keep)
        page = gallery.mistakes(posts, self.truth[keep], self.scores[keep], self.classes)
        gallery.write_private(path, page)


def evaluate_posts(
    backend: Backend, posts: Posts, uses: Fusion, fingerprints: bytes | None
) -> Evaluation:
    """`uses` is the run's fusion, and `fingerprints` the content of its file of them."""
    known = Fingerprints.from_bytes(fingerprints)
    labelled = posts.select(posts.rows["label"] != "")
    if not len(labelled):
        raise PoikerasError(f"{posts.source} has no labelled posts to evaluate.")
    if len(labelled) < len(posts):
        progress.say(f"Skipped {len(posts) - len(labelled):,} row(s) with a blank label.")
    truth = class_numbers(labelled.rows["label"].tolist(), backend.classes, labelled.where)
    answers = ask(backend, labelled)
    column = "objects" if uses.objects and "objects" in labelled.rows else "image"
    has_image = np.array([bool(cell) for cell in labelled.rows[column]])
    has_image[list(answers.image_problems)] = False
    photos, everyone = photos_for(backend, labelled), range(len(labelled))
    identities = Identities.of(labelled.rows, map(photo_digest, photos.read(everyone)), uses)
    splits = recognise(identities, photos.read(everyone), known)
    seen_in = np.where(np.isin(splits, SEEN_SPLITS), splits, "")
    return Evaluation(
        labelled, identities, backend.classes, truth, answers.values, has_image, seen_in
    )
