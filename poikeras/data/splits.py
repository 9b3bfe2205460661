"""Train, dev and test splits of posts, which keep places and copies on one side."""

from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from poikeras.data.copies import file_keys, picture_keys
from poikeras.data.groups import name_groups
from poikeras.data.posts import Posts
from poikeras.data.sides import choose_sides
from poikeras.errors import PoikerasError, listing

HELD_OUT_SHARE = 0.1


@dataclass(frozen=True)
class SplitPosts:
    """Labelled posts, each with its split, and how many rows had no label."""

    posts: Posts
    classes: list[str]
    skipped: int
    photo_keys: list[str]  # For each post. The copies of a photo have one key.


def split_posts(posts: Posts, seed: int, *, by_text: bool = True) -> SplitPosts:
    """Keeps the splits that the table gives, and makes those that training still needs.

    Without `by_text`, which is for a model that reads none, equal texts may be parted.
    """
    labelled = posts.select(posts.rows["label"] != "")
    rows = labelled.rows.copy()
    classes = sorted(set(rows["label"]))
    if len(classes) < 2:
        raise PoikerasError(
            f"Training needs at least two classes, and {posts.source} has "
            f"{listing(classes) or 'no labelled rows'}."
        )
    missing = _splits_to_make(labelled, classes)
    photos = files = file_keys(rows["image"].tolist())
    if missing:
        photos = picture_keys(rows["image"].tolist(), files)
        free = rows["split"].isin(["", "train"]).to_numpy()
        shares = dict.fromkeys(missing, HELD_OUT_SHARE)

        def sides(photo_keys: list[str]) -> np.ndarray:
            groups = name_groups(rows[free], list(compress(photo_keys, free)), by_text=by_text)
            return choose_sides(rows["label"][free].to_numpy(), groups.tolist(), shares, seed)

        try:
            try:
                rows.loc[free, "split"] = sides(photos)
            except PoikerasError:  # A class's photos look so alike that they make one group.
                rows.loc[free, "split"] = sides(files)
        except PoikerasError as error:
            raise PoikerasError(
                f"{posts.source}: {error} Posts of one place, or with the same text or photo, "
                "stay together. Add posts, merge it with another class, or give a split column."
            ) from None
    return SplitPosts(replace(posts, rows=rows), classes, len(posts) - len(labelled), photos)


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
