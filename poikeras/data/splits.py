"""Train, dev and test splits of posts, which keep places and copies on one side."""

import math
from collections import Counter
from collections.abc import Collection, Sequence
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
POSTS_FOR_A_THRESHOLD = 10
FOLDS_ARE_QUICK_BELOW = 5000  # Posts.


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
    posts: Posts,
    seed: int,
    *,
    by_text: bool = True,
    dev_only: bool = False,
    whole_below: float = 0,
    described: Collection[str] = (),
) -> SplitPosts:
    """Keeps the splits that the table gives, and makes those that training still needs.

    Args:
        posts: With or without labels.
        seed: Of the splits that are made.
        by_text: Whether equal texts stay together. They needn't, for a model that reads none.
        dev_only: Makes no test split, and leaves in train each class that is too small for dev.
        whole_below: Makes no split if there are fewer training posts, which are left to folds.
            Unless it is 0, folds also take dev's place where one of several labels is rare.
        described: Classes that need no example.
    """
    labelled = posts.select(posts.rows["label"] != "")
    rows = labelled.rows.copy()
    classes = sorted({name for names in labelled.label_lists() for name in names} | {*described})
    if not (posts.schema.several_labels or dev_only):
        refuse_continuous(rows["label"].tolist(), posts.source)
    if len(classes) < 2:
        raise PoikerasError(
            f"Training needs at least two classes, and {posts.source} has "
            f"{listing(classes) or 'no labelled rows'}. To start from few labels or none, "
            "describe the classes with --classes."
        )
    missing = ["dev"] if dev_only else _splits_to_make(labelled, set(classes) - set(described))
    free = rows["split"].isin(["", "train"]).to_numpy()
    reader, known = PhotoReader(labelled), rows.assign(text=whole_texts(rows))
    sources = [reader.file_of(source) for some in reader.sources for source in some]
    owners = np.repeat(np.arange(len(rows)), [len(some) for some in reader.sources])
    file_digests = file_keys(sources)
    photos = files = shared_photo_keys(known, owners, file_digests)
    if missing or whole_below == math.inf:
        photos = shared_photo_keys(known, owners, picture_keys(sources, file_digests))
    if free.sum() < whole_below or not free.any():
        missing = []
    elif whole_below and _has_too_rare_a_label(labelled.select(free)):
        missing = [split for split in missing if split != "dev"]
    rows.loc[free, "split"] = "train"
    if missing:
        keyed = known.assign(file=files, picture=photos)[free]
        may_skip = dev_only or bool(described)
        try:
            if posts.schema.several_labels:
                groups = name_groups(keyed, keyed["picture"].tolist(), by_text=by_text).tolist()
                indicators = indicators_of(labelled.select(free).label_lists(), classes)
                shares = dict.fromkeys(missing, HELD_OUT_SHARE)
                rows.loc[free, "split"] = choose_sides_of_sets(indicators, groups, shares, seed)
            else:
                rows.loc[free, "split"] = _make_splits(keyed, missing, seed, by_text, may_skip)
        except TooSmall as error:
            raise PoikerasError(
                f"{posts.source}: {error} Posts of one place, or with the same text or photo, "
                "stay together. Add posts, merge it with another class, or give a split column."
            ) from None
    return SplitPosts(replace(posts, rows=rows), classes, len(posts) - len(labelled), photos)


def _has_too_rare_a_label(posts: Posts) -> bool:
    """Whether dev would have too few posts of one of several labels to set its threshold."""
    if not posts.schema.several_labels or len(posts) >= FOLDS_ARE_QUICK_BELOW:
        return False
    counts = Counter(name for names in posts.label_lists() for name in names)
    return HELD_OUT_SHARE * min(counts.values(), default=0) < POSTS_FOR_A_THRESHOLD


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


def _splits_to_make(posts: Posts, classes: set[str]) -> list[str]:
    splits = posts.rows["split"]
    given = set(splits)
    if given <= {""}:
        return ["test", "dev"]
    if "" in given:
        where = posts.where(splits.tolist().index(""))
        raise PoikerasError(f"{where}: the split is blank. Give every row one, or none.")
    trained = {name for names in posts.select(splits == "train").label_lists() for name in names}
    if untrained := sorted(classes - trained):
        raise PoikerasError(f"{posts.source} has no train rows for {listing(untrained)}.")
    return [] if "dev" in given else ["dev"]
