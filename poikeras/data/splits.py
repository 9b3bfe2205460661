"""Train, dev and test splits that are stratified, and keep groups and reposts on one side."""

import re
from bisect import bisect_left
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from poikeras.data.layout import SPLITS
from poikeras.data.posts import Posts
from poikeras.errors import PoikerasError, listing

HELD_OUT_SHARE = 0.1
STOCK_PHRASE_LENGTH = 20
REPOST_NOISE = re.compile(r"^(rt\s+@\w+:?\s*)+|https?://\S+")
CUT_OFF = re.compile(r"\S*(…|\.\.\.)$")


@dataclass(frozen=True)
class SplitPosts:
    """Labelled posts, each with its split, and how many rows had no label."""

    posts: Posts
    classes: list[str]
    skipped: int


def split_posts(posts: Posts, seed: int) -> SplitPosts:
    """Keeps the splits that the table gives, and makes those that training still needs."""
    labelled = posts.select(posts.rows["label"] != "")
    rows = labelled.rows.copy()
    classes = sorted(set(rows["label"]))
    if len(classes) < 2:
        raise PoikerasError(
            f"Training needs at least two classes, and {posts.source} has "
            f"{listing(classes) or 'no labelled rows'}."
        )
    given = set(rows["split"])
    if given == {""}:
        rows["split"] = _divide(labelled, SPLITS, seed)
    elif "" in given:
        position = rows["split"].tolist().index("")
        raise PoikerasError(
            f"{labelled.where(position)}: the split is blank. Give every row one, or none."
        )
    else:
        train = rows["split"] == "train"
        untrained = sorted(set(classes) - set(rows["label"][train]))
        if untrained:
            raise PoikerasError(f"{posts.source} has no train rows for {listing(untrained)}.")
        if "dev" not in given:
            rows.loc[train, "split"] = _divide(labelled.select(train), ("train", "dev"), seed)
    return SplitPosts(replace(posts, rows=rows), classes, len(posts) - len(labelled))


def _divide(posts: Posts, splits: tuple[str, ...], seed: int) -> np.ndarray:
    held_out = [HELD_OUT_SHARE] * (len(splits) - 1)
    shares = dict(zip(splits, [1 - sum(held_out), *held_out], strict=True))
    try:
        return deal(posts.rows["label"].to_numpy(), linked_groups(posts.rows), shares, seed)
    except PoikerasError as error:
        raise PoikerasError(
            f"{posts.source}: {error} Posts of one place, or with the same text, stay together. "
            "Add posts, merge it with another class, or give a split column."
        ) from None


def deal(names: np.ndarray, groups: np.ndarray, shares: dict[str, float], seed: int) -> np.ndarray:
    """Deals whole groups out, rarest class first, each to the split most short of that class.

    scikit-learn's StratifiedGroupKFold can leave a class out of a split, and takes minutes on
    the 100,000 groups of a large table.
    """
    labels, classes = pd.factorize(names, sort=True)
    members = sparse.coo_array((np.ones(len(labels)), (groups, labels))).tocsc()
    by_group = members.tocsr()
    wanted = np.outer(list(shares.values()), members.sum(axis=0))
    held = np.zeros_like(wanted)  # [split, class]
    side = np.full(members.shape[0], -1)
    rng = np.random.default_rng(seed)
    group_counts = np.diff(members.indptr)
    for label in np.argsort(group_counts, kind="stable"):
        span = slice(*members.indptr[label : label + 2])
        order = rng.permutation(group_counts[label])
        waiting, sizes = members.indices[span][order], members.data[span][order]
        # A group that would overfill dev goes first, while train still has room for it.
        waiting = waiting[np.argsort(sizes <= wanted[-1, label], kind="stable")]
        waiting = waiting[side[waiting] < 0]
        for done, group in enumerate(waiting):
            empty = np.flatnonzero(held[:, label] == 0)
            last_chance = len(waiting) - done <= len(empty)
            side[group] = empty[0] if last_chance else np.argmax(wanted[:, label] - held[:, label])
            cells = slice(*by_group.indptr[group : group + 2])
            held[side[group], by_group.indices[cells]] += by_group.data[cells]
        if not held[:, label].all():
            raise PoikerasError(
                f"the class {classes[label]!r} is too small to split into {', '.join(shares)}. "
                f"It has {int(sizes.sum())} example(s) in {len(sizes)} group(s)."
            )
    return np.array(list(shares), dtype=object)[side[groups]]


def linked_groups(rows: pd.DataFrame) -> np.ndarray:
    """Numbers the sets of rows that are joined by a group or by being reposts."""
    keys = repost_keys(rows["text"].tolist())
    if (rows["group"] != "").any():
        # Many places are called "Great food". Linking those would chain them all into one group.
        keys = [key if len(key) >= STOCK_PHRASE_LENGTH else "" for key in keys]
    content = [key or image for key, image in zip(keys, rows["image"], strict=True)]
    edges = []
    for column in (content, rows["group"]):
        first: dict[str | bytes, int] = {}
        edges += [(row, first.setdefault(key, row)) for row, key in enumerate(column) if key]
    ends = np.array(edges, dtype=int).reshape(-1, 2).T
    graph = sparse.coo_array((np.ones(len(edges)), tuple(ends)), shape=(len(rows), len(rows)))
    return connected_components(graph, directed=False)[1]


def repost_keys(texts: list[str]) -> list[str]:
    """Texts without their `RT @name:` and links. One that was cut off gets the full text's key."""
    keys = [" ".join(REPOST_NOISE.sub(" ", text.casefold()).split()) for text in texts]
    stems = [CUT_OFF.sub("", key).strip() if key.endswith(("…", "...")) else key for key in keys]
    whole = sorted({key for key, stem in zip(keys, stems, strict=True) if key == stem})
    for row, stem in enumerate(stems):
        if stem != keys[row] and len(stem) >= STOCK_PHRASE_LENGTH:
            at = bisect_left(whole, stem)
            keys[row] = whole[at] if at < len(whole) and whole[at].startswith(stem) else stem
    return keys
