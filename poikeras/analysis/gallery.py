"""The private pages, which show posts: a run's worst mistakes, and what the image set right.

They are written only when asked for, to a path that the user names.
"""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from poikeras.analysis.destination import require_replaceable
from poikeras.analysis.pages import render
from poikeras.data.albums import contact_sheet
from poikeras.data.photo_reader import PhotoReader
from poikeras.data.posts import Posts, whole_texts
from poikeras.files import staged

if TYPE_CHECKING:
    from poikeras.records.dataset import Dataset

SHOWN = 24
MARK = "<!-- A private poikeras page. -->"


def mistakes(posts: Posts, truth: np.ndarray, predicted: np.ndarray, confidence: np.ndarray) -> str:
    """The page of the posts that got a wrong answer with the most confidence."""
    wrong = np.flatnonzero(predicted != truth)
    shown = wrong[np.argsort(-confidence[wrong], kind="stable")][:SHOWN]
    posts, cards = posts.select(shown), []
    photos = PhotoReader(posts).read(range(len(posts)))
    for at, post_id, text, photo in zip(
        shown, posts.rows["id"], whole_texts(posts.rows), photos, strict=True
    ):
        answer = f"Predicted: {predicted[at] or 'no label'}, {confidence[at]:.0%}"
        cards.append(_card(post_id, text, photo, truth[at], answer))
    return _page("The most confident mistakes", cards)


def set_right(
    data: Dataset, rows: np.ndarray, truth: np.ndarray, predicted: dict[str, np.ndarray]
) -> str:
    """`predicted` has the answers for `rows` of a text system, and then of a fusion."""
    (text, before), (fused, after) = predicted.items()
    seen = data.has("image", rows) | data.has("objects", rows)
    gained = np.flatnonzero(seen & (before != truth) & (after == truth))
    lost = np.sum(seen & (before == truth) & (after != truth))
    cards, shown = [], gained[:SHOWN]
    texts, photos = whole_texts(data.rows.iloc[rows[shown]]), data.values("image", rows[shown])
    for at, words, photo in zip(shown, texts, photos, strict=True):
        answer = f"{text} said: {before[at] or 'no label'}"
        cards.append(_card(data.ids[rows[at]], words, photo, truth[at], answer))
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
    notes = [f"Labelled: {label or 'no label'}", answer]
    return {"id": post_id, "text": text, "photo": contact_sheet(photo), "notes": notes}


def _page(title: str, cards: list[dict[str, Any]]) -> str:
    return render("gallery.html", title=title, posts=cards, mark=MARK)
