"""The private pages, which show posts: a run's worst mistakes, and what the image set right.

They are written only when asked for, to a path that the user names.
"""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from poikeras.analysis.destination import require_replaceable
from poikeras.analysis.pages import render
from poikeras.data.photos import one_photo
from poikeras.data.posts import Posts
from poikeras.errors import PoikerasError
from poikeras.files import staged

if TYPE_CHECKING:
    from poikeras.records.dataset import Dataset

SHOWN = 24
MARK = "<!-- A private poikeras page. -->"


def mistakes(posts: Posts, truth: np.ndarray, scores: np.ndarray, classes: Sequence[str]) -> str:
    """The page of the posts that got a wrong class with the most confidence."""
    predicted, confidence = scores.argmax(axis=1), scores.max(axis=1)
    wrong = np.flatnonzero(predicted != truth)
    cards = []
    for at in wrong[np.argsort(-confidence[wrong], kind="stable")][:SHOWN]:
        post, photo = posts.rows.iloc[at], b""
        with suppress(PoikerasError):  # Scoring has named it already.
            photo = one_photo(post["image"])
        answer = f"Predicted: {classes[predicted[at]]}, {confidence[at]:.0%}"
        cards.append(_card(post["id"], post["text"], photo, classes[truth[at]], answer))
    return _page("The most confident mistakes", cards)


def set_right(data: "Dataset", rows: np.ndarray, predicted: dict[str, np.ndarray]) -> str:
    """`predicted` has the answers for `rows` of a text system, and then of a fusion."""
    (text, before), (fused, after) = predicted.items()
    truth, seen = data.labels[rows], data.has("image", rows) | data.has("objects", rows)
    gained = np.flatnonzero(seen & (before != truth) & (after == truth))
    lost = np.sum(seen & (before == truth) & (after != truth))
    cards, shown = [], gained[:SHOWN]
    for at, photo in zip(shown, data.values("image", rows[shown]), strict=True):
        post, answer = data.rows.iloc[rows[at]], f"{text} said: {data.classes[before[at]]}"
        cards.append(_card(post["id"], post["text"], photo, data.classes[truth[at]], answer))
    title = (
        f"With the image, {fused} set {len(gained):,} posts right, and got {lost:,} others wrong"
    )
    return _page(title, cards)


def check_destination(path: Path) -> None:
    """A private page replaces an earlier one, and no other file."""
    require_replaceable(path, MARK, "a private page")


def write_private(path: Path, page: str) -> None:
    """Only the file's owner can read it."""
    with staged(path) as draft:
        draft.touch(mode=0o600)
        draft.write_text(page, encoding="utf-8")


def _card(post_id: str, text: str, photo: bytes, label: str, answer: str) -> dict[str, Any]:
    return {"id": post_id, "text": text, "photo": photo, "notes": [f"Labelled: {label}", answer]}


def _page(title: str, cards: list[dict[str, Any]]) -> str:
    return render("gallery.html", title=title, posts=cards, mark=MARK)
