"""Which posts belong together: those of one place, reposts, and those with one photo."""

import re
from bisect import bisect_left
from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

REPOST_NOISE = re.compile(r"^(rt\s+@\w+:?\s*)+|https?://\S+")
ELLIPSES = ("…", "...")
STOCK_PHRASE_LENGTH = 20
# A caption or a picture that comes with more different posts than this may be a placeholder.
FEW_POSTS, MANY_POSTS = 5, 20
AGREEING_LABELS = 0.9


def name_groups(rows: pd.DataFrame, photos: Sequence[str], *, by_text: bool = True) -> np.ndarray:
    """A name for each row's group, which comes from its content and seldom changes as it grows.

    `rows` has the columns `id`, `text`, `label` and `group`, and `photos` has one key for all the
    copies of a photo. Without `by_text`, equal texts link no posts.
    """
    places = rows["group"].to_numpy(object)
    texts, pictures = telling_keys(rows, photos)
    if (places != "").any():
        # Many places are called "Great food". Linking those would chain them all into one group.
        texts[[len(text) < STOCK_PHRASE_LENGTH for text in texts]] = ""
    links = _equal_pairs(places) + _equal_pairs(pictures)
    if by_text:
        links += _equal_pairs(texts)
    groups = components(len(rows), links)

    # A group takes the first of its posts' names, so a place comes before a photo or a text.
    names = "4 id " + rows["id"].to_numpy(object)
    for kind, keys in (("3 text ", texts), ("2 photo ", pictures), ("1 place ", places)):
        names = np.where(keys == "", names, kind + keys)
    ranks, in_order = pd.factorize(names, sort=True)
    firsts = pd.Series(ranks).groupby(groups).min()
    namesakes = firsts.groupby(firsts).cumcount()  # Ids may repeat, and so may unlinked texts.
    group_names = [f"{in_order[rank]} {n}" for rank, n in zip(firsts, namesakes, strict=True)]
    return np.array(group_names, dtype=object)[groups]


def telling_keys(rows: pd.DataFrame, photos: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """The key of each row's text, and of its photo. That of a placeholder is blank."""
    places, labels = rows["group"].to_numpy(object), rows["label"].to_numpy(object)
    texts = np.array(repost_keys(rows["text"].tolist()), dtype=object)
    pictures = np.array(photos, dtype=object)
    row_numbers = np.arange(len(rows)).astype(str).astype(object)
    return (
        _without_placeholders(texts, places + " " + pictures, labels),
        _without_placeholders(pictures, np.where(texts == "", row_numbers, texts), labels),
    )


def shared_photo_keys(rows: pd.DataFrame, owners: np.ndarray, photos: Sequence[str]) -> list[str]:
    """One key a row, which is the same for the rows that any photo but a placeholder links.

    `photos` has the key of each photo, and `owners` the position of its row.
    """
    if len(set(owners.tolist())) == len(owners):  # No row has several.
        keys = dict(zip(owners.tolist(), photos, strict=True))
        return [keys.get(row, "") for row in range(len(rows))]
    texts = np.array(repost_keys(rows["text"].tolist()), dtype=object)
    posts = np.where(texts == "", np.arange(len(rows)).astype(str), texts)[owners]
    labels = rows["label"].to_numpy(object)[owners]
    telling = _without_placeholders(np.array(photos, dtype=object), posts, labels)
    sets = components(len(rows), [(owners[a], owners[b]) for a, b in _equal_pairs(telling)])
    least = pd.Series(telling[telling != ""]).groupby(sets[owners[telling != ""]]).min().to_dict()
    return [least.get(number, "") for number in sets]


def components(count: int, links: Sequence[tuple[int, int]]) -> np.ndarray:
    """Numbers the sets of items that these links join."""
    ends = np.array(links, dtype=int).reshape(-1, 2).T
    graph = sparse.coo_array((np.ones(len(links)), tuple(ends)), shape=(count, count))
    return connected_components(graph, directed=False)[1]


def _equal_pairs(keys: np.ndarray) -> list[tuple[int, int]]:
    """Links each row to the first that has its key."""
    first: dict[str, int] = {}
    return [(row, first.setdefault(key, row)) for row, key in enumerate(keys) if key]


def _without_placeholders(keys: np.ndarray, rest: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Blanks each key that stands in for content, rather than being a copy of some.

    Such a key comes with many different posts, whose other content is in `rest`. It tells
    nothing of their label, or else it is on so much of a class that this could hardly be split.
    """
    table = pd.DataFrame({"key": keys, "rest": rest, "label": labels}, dtype=object)
    class_sizes = table["label"].value_counts()
    table = table[table["key"] != ""]
    companions = table.groupby("key")["rest"].nunique()
    common = table[table["key"].map(companions) > FEW_POSTS]
    placeholders = set()
    for key, some in common.groupby("key")["label"]:
        counts = some.value_counts()
        others = class_sizes[counts.index] - counts  # The other posts of each of its classes.
        is_mixed = counts.max() < AGREEING_LABELS * len(some)
        is_widespread = companions[key] > min(MANY_POSTS, len(keys) / 10)
        fills_a_class = (counts > others) & ((companions[key] > MANY_POSTS) | (others < 2))
        if (is_mixed and is_widespread) or fills_a_class.any():
            placeholders.add(key)
    return np.array(["" if key in placeholders else key for key in keys], dtype=object)


def repost_key(text: str) -> str:
    """The text without its `RT @name:`, its links, its case and its spacing."""
    return " ".join(REPOST_NOISE.sub(" ", text.casefold()).split())


def repost_keys(texts: Sequence[str]) -> list[str]:
    """Each text's `repost_key`. One that was cut off gets the key of the full text."""
    keys = [repost_key(text) for text in texts]
    whole = sorted({key for key in keys if not key.endswith(ELLIPSES)})
    for row, key in enumerate(keys):
        stem = key.rpartition(" ")[0]  # The last word may be cut in two.
        if key.endswith(ELLIPSES) and len(stem) >= STOCK_PHRASE_LENGTH:
            at = bisect_left(whole, stem)
            keys[row] = whole[at] if at < len(whole) and whole[at].startswith(stem) else stem
    return keys
