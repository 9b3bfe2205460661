"""Telling which posts a run has seen, and which of the scored ones are not independent."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from poikeras.catalog import FUSIONS, Fusion
from poikeras.data.fingerprints import Fingerprints, fingerprint
from poikeras.data.groups import STOCK_PHRASE_LENGTH, name_groups, repost_key
from poikeras.data.layout import Layout
from poikeras.data.posts import Posts, Table, read_posts
from poikeras.data.tables import MissingColumn


def needs_text(uses: Fusion) -> bool:
    """Only for a model of photos alone does the text play no part."""
    return uses.text or not uses.image


def layout_for(fusions: Iterable[str], layout: Layout, subset: str = "all") -> Layout:
    """The layout, less the checks on what none of these fusions reads."""
    uses = [FUSIONS[name] for name in fusions]
    picks_by_photo = subset != "all"
    reads_photos = picks_by_photo or any(one.image or one.objects for one in uses)
    return replace(layout, reads_text=any(map(needs_text, uses)), reads_photos=reads_photos)


def read_labelled(table: Table, layout: Layout, scratch: Path) -> Posts:
    """Posts are known by their texts, so those are read if they are there, needed or not.

    Photos that a file holds as bytes go to the folder `scratch`, which must outlive the posts.
    """
    read = partial(read_posts, table, labelled=True, photo_folder=scratch / "photos")
    try:
        return read(replace(layout, reads_text=True))
    except MissingColumn:
        if layout.reads_text:
            raise
        return read(layout)


@dataclass(frozen=True)
class Identities:
    """What some posts are known by, whether they come from a table or from records.

    `rows` has the columns `id`, `text`, `label`, `group` and `photo`, which is a digest.
    """

    rows: pd.DataFrame
    by_text: bool  # Whether the text alone makes two posts the same to the model.

    @classmethod
    def of(cls, rows: pd.DataFrame, photos: Iterable[str], uses: Fusion) -> "Identities":
        """`photos` has each one's digest. It is read only if the model looks at photos."""
        rows = rows[["id", "text", "label", "group"]].assign(photo="")
        if uses.image:
            rows["photo"] = list(photos)
        return cls(rows, by_text=needs_text(uses))

    def select(self, keep: np.ndarray) -> "Identities":
        return Identities(self.rows.iloc[keep], self.by_text)

    def groups(self) -> np.ndarray:
        return name_groups(self.rows, self.rows["photo"].tolist(), by_text=self.by_text)

    def has_text(self) -> np.ndarray:
        return (self.rows["text"] != "").to_numpy()

    def fingerprints(self) -> Iterable[tuple[list[int], list[int]]]:
        """For each post: those of the whole of it, and those of its text or photo alone."""
        for post_id, text, photo in self.rows[["id", "text", "photo"]].to_numpy():
            words = repost_key(text)
            whole = [fingerprint(post_id, words, photo)]  # This tells equal posts apart.
            if words or photo:
                whole.append(fingerprint(words, photo))
            parts = [fingerprint(photo)] if photo else []
            if self.by_text and len(words) >= STOCK_PHRASE_LENGTH:
                parts.append(fingerprint(words))
            yield whole, parts


def remember(splits: Mapping[str, Identities]) -> Fingerprints:
    """A text or a photo that is in several splits, as a placeholder is, proves nothing alone."""
    known: dict[str, list[int]] = {name: [] for name in splits}
    splits_of_part = defaultdict(set)
    for name, posts in splits.items():
        for whole, parts in posts.fingerprints():
            known[name] += whole
            for part in parts:
                splits_of_part[part].add(name)
    for part, (name, *others) in splits_of_part.items():
        if not others:
            known[name].append(part)
    return Fingerprints(known)


def recognise(posts: Identities, known: Fingerprints) -> np.ndarray:
    """The run's split that had each post, or a copy of it, or else ""."""
    found = [known.split_of(whole + parts) for whole, parts in posts.fingerprints()]
    return np.array(found, dtype=object)
