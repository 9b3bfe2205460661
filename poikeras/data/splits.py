"""Train, dev and test splits of posts, which keep places and copies on one side."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from poikeras.data.copies import file_keys, picture_keys
from poikeras.data.groups import name_groups
from poikeras.data.posts import Posts
from poikeras.data.sides import TooSmall, choose_sides
from poikeras.errors import PoikerasError, listing

HELD_OUT_SHARE = 0.1


@dataclass(frozen=True)
class SplitPosts:
    """Labelled posts, each with its split, and how many rows had no label."""

    posts: Posts
    classes: list[str]
    skipped: int
    photo_keys: list[str]  # For each post. The copies of a photo have one key.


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
    classes = sorted(set(rows["label"]))
    if len(classes) < 2:
        raise PoikerasError(
            f"Training needs at least two classes, and {posts.source} has "
            f"{listing(classes) or 'no labelled rows'}."
        )
    missing = ["dev"] if dev_only else _splits_to_make(labelled, classes)
    photos = files = file_keys(rows["image"].tolist())
    if missing:
        photos = picture_keys(rows["image"].tolist(), files)
        free = rows["split"].isin(["", "train"]).to_numpy()
        keyed = rows.assign(file=files, picture=photos)[free]
        try:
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
    if untrained := sorted(set(classes) - set(posts.rows["label"][splits == "train"])):
        raise PoikerasError(f"{posts.source} has no train rows for {listing(untrained)}.")
    return [] if "dev" in given else ["dev"]
