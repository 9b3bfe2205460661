"""Train, dev and test splits of posts, which keep places and copies on one side."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from poikeras.data.copies import file_keys, picture_keys
from poikeras.data.groups import name_groups, shared_photo_keys
from poikeras.data.labels import refuse_continuous
from poikeras.data.photo_reader import PhotoReader
from poikeras.data.posts import Posts, whole_texts
from poikeras.data.sides import TooSmall, choose_sides, choose_sides_of_sets
from poikeras.errors import PoikerasError, listing

HELD_OUT_SHARE = 0.1


@dataclass(frozen=True)
class SplitPosts:
    """Labelled posts, each with its split, and how many rows had no label."""

    posts: Posts
    classes: list[str]
    skipped: int
    photo_keys: list[str]  # For each post. The copies of a photo have one key.

    def indicators(self) -> np.ndarray:
        """[posts, classes], true where a post has a class."""
        return indicators_of(self.posts.label_lists(), self.classes)


def indicators_of(label_lists: Sequence[Sequence[Any]], classes: Sequence[Any]) -> np.ndarray:
    numbers = {name: number for number, name in enumerate(classes)}
    indicators = np.zeros((len(label_lists), len(classes)), bool)
    for row, names in enumerate(label_lists):
        indicators[row, [numbers[name] for name in names]] = True
    return indicators


def split_posts(
    posts: Posts, seed: int, *, by_text: bool = True, dev_only: bool = False
) -> SplitPosts:
    """Keeps the splits that the table gives, and makes those that training still needs.

    Args:
        posts: With or without labels.
        seed: Of the splits that are made.
        by_text: Whether equal texts stay together. They needn't, for a model that reads none.
        dev_only: Makes no test split, and leaves in train each class that is too small for dev.
    """
    labelled = posts.select(posts.rows["label"] != "")
    rows = labelled.rows.copy()
    classes = sorted({name for names in labelled.label_lists() for name in names})
    if not (posts.schema.several_labels or dev_only):
        refuse_continuous(rows["label"].tolist(), posts.source)
    if len(classes) < 2:
        raise PoikerasError(
            f"Training needs at least two classes, and {posts.source} has "
            f"{listing(classes) or 'no labelled rows'}."
        )
    missing = ["dev"] if dev_only else _splits_to_make(labelled, classes)
    reader, known = PhotoReader(labelled), rows.assign(text=whole_texts(rows))
    sources = [reader.file_of(source) for some in reader.sources for source in some]
    owners = np.repeat(np.arange(len(rows)), [len(some) for some in reader.sources])
    file_digests = file_keys(sources)
    photos = files = shared_photo_keys(known, owners, file_digests)
    if missing:
        photos = shared_photo_keys(known, owners, picture_keys(sources, file_digests))
        free = rows["split"].isin(["", "train"]).to_numpy()
        keyed = known.assign(file=files, picture=photos)[free]
        try:
            if posts.schema.several_labels:
                groups = name_groups(keyed, keyed["picture"].tolist(), by_text=by_text).tolist()
                indicators = indicators_of(labelled.select(free).label_lists(), classes)
                shares = dict.fromkeys(missing, HELD_OUT_SHARE)
                rows.loc[free, "split"] = choose_sides_of_sets(indicators, groups, shares, seed)
            else:
                rows.loc[free, "split"] = _make_splits(keyed, missing, seed, by_text, dev_only)
        except TooSmall as error:
            raise PoikerasError(
                f"{posts.source}: {error} Posts of one place, or with the same text or photo, "
                "stay together. Add posts, merge it with another class, or give a split column."
            ) from None
    return SplitPosts(replace(posts, rows=rows), classes, len(posts) - len(labelled), photos)


def _make_splits(
    rows: pd.DataFrame, held_out: list[str], seed: int, by_text: bool, may_skip: bool
) -> np.ndarray:
    """In a class whose photos look too alike to be split, only identical files stay together."""
    labels, shares = rows["label"].to_numpy(), dict.fromkeys(held_out, HELD_OUT_SHARE)
    photos, sides = rows["picture"].tolist(), np.full(len(rows), "train", object)
    groups = name_groups(rows, photos, by_text=by_text)
    shared_out = rows["label"].duplicated(keep=False).to_numpy() | (not may_skip)
    while shared_out.any():
        try:
            sides[shared_out] = choose_sides(labels[shared_out], groups[shared_out], shares, seed)
            break
        except TooSmall as error:
            looser = np.where(labels == error.label, rows["file"], photos).tolist()
            if looser != photos:
                photos, groups = looser, name_groups(rows, looser, by_text=by_text)
            elif may_skip:
                shared_out = shared_out & (labels != error.label)
            else:
                raise
    return sides


def _splits_to_make(posts: Posts, classes: list[str]) -> list[str]:
    splits = posts.rows["split"]
    given = set(splits)
    if given == {""}:
        return ["test", "dev"]
    if "" in given:
        where = posts.where(splits.tolist().index(""))
        raise PoikerasError(f"{where}: the split is blank. Give every row one, or none.")
    trained = {name for names in posts.select(splits == "train").label_lists() for name in names}
    if untrained := sorted(set(classes) - trained):
        raise PoikerasError(f"{posts.source} has no train rows for {listing(untrained)}.")
    return [] if "dev" in given else ["dev"]
