"""The private pages, which show posts: a run's worst mistakes, and what the image set right."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from poikeras.analysis.pages import render
from poikeras.files import staged
from poikeras.records.reader import Split

SET_RIGHT = "private-set-right.html"
SHOWN = 24


def mistakes(split: Split, rows: np.ndarray, scores: np.ndarray, classes: Sequence[str]) -> str:
    """`scores` are those of the split's `rows`."""
    wrong = np.flatnonzero(scores.argmax(axis=1) != split.labels[rows])
    notes = {
        int(rows[at]): [f"Predicted: {classes[scores[at].argmax()]}, {scores[at].max():.0%}"]
        for at in wrong[np.argsort(-scores[wrong].max(axis=1), kind="stable")][:SHOWN]
    }
    return _page(f"The most confident mistakes on {split.name}", split, notes, classes)


def set_right(
    split: Split, rows: np.ndarray, predicted: dict[str, np.ndarray], classes: Sequence[str]
) -> str:
    """`predicted` has the answers for `rows` of a text system, and then of a fusion."""
    (text, before), (fused, after) = predicted.items()
    truth, seen = split.labels[rows], (split.has_image | split.has_objects)[rows]
    gained = np.flatnonzero(seen & (before != truth) & (after == truth))
    lost = np.sum(seen & (before == truth) & (after != truth))
    notes = {int(rows[at]): [f"{text} said: {classes[before[at]]}"] for at in gained[:SHOWN]}
    title = (
        f"With the image, {fused} set {len(gained):,} posts right, and got {lost:,} others wrong"
    )
    return _page(title, split, notes, classes)


def write_private(path: Path, page: str) -> None:
    with staged(path) as draft:
        draft.touch(mode=0o600)
        draft.write_text(page, encoding="utf-8")


def _page(title: str, split: Split, notes: dict[int, list[str]], classes: Sequence[str]) -> str:
    texts, photos = (split.pick(feature, list(notes)) for feature in ("text", "image"))
    posts = [
        {
            "id": split.ids[row],
            "text": texts[row].decode(errors="replace"),
            "photo": photos[row],
            "notes": [f"Labelled: {classes[split.labels[row]]}", *lines],
        }
        for row, lines in notes.items()
    ]
    return render("gallery.html", title=title, posts=posts)
