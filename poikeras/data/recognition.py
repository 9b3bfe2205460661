"""Telling which posts a run has seen, and which of the scored ones are not independent."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import repeat
from pathlib import Path

import numpy as np
import pandas as pd

from poikeras.data.albums import unpack_photos
from poikeras.data.copies import look_fingerprints
from poikeras.data.fingerprints import Fingerprints, fingerprint
from poikeras.data.groups import STOCK_PHRASE_LENGTH, name_groups, repost_key, telling_keys
from poikeras.data.layout import SPLITS, Layout, needs_text
from poikeras.data.posts import Posts, Table, read_posts, whole_texts
from poikeras.data.tables import MissingColumn
from poikeras.threads import CORES, map_ahead

# A repost that was cut off is known by this much of its start. Hashes of several shorter starts
# would let a text be guessed a few words at a time.
START_LENGTH = 80


def read_labelled(table: Table, layout: Layout, scratch: Path) -> Posts:
    """Posts are known by their texts, so those are read if they are there, needed or not.

    Photos that a file holds as bytes go to the folder `scratch`, which must outlive the posts.
    """
    read = partial(read_posts, table, labelled=True, photo_folder=scratch / "photos")
    try:
        return read(replace(layout, reads={*layout.reads, "text"}))
    except MissingColumn:
        if "text" in layout.reads:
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
    def of(cls, rows: pd.DataFrame, photos: Iterable[str], reads: Collection[str]) -> Identities:
        """`photos` has each one's digest. It is read only if the model `reads` the image."""
        rows = rows[["id", "label", "group"]].assign(text=whole_texts(rows), photo="")
        if "image" in reads:
            rows["photo"] = list(photos)
        return cls(rows, by_text=needs_text(reads))

    def select(self, keep: np.ndarray) -> Identities:
        return Identities(self.rows.iloc[keep], self.by_text)

    def groups(self) -> np.ndarray:
        return name_groups(self.rows, self.rows["photo"].tolist(), by_text=self.by_text)

    def has_text(self) -> np.ndarray:
        return (self.rows["text"] != "").to_numpy()

    def fingerprints(self, photos: Iterable[bytes]) -> Iterator[PostPrints]:
        """`photos` has each post's own. It is read only if the model looks at some."""
        has_photos = (self.rows["photo"] != "").any()
        looks = map_ahead(_looks, photos, workers=CORES) if has_photos else repeat([])
        for (post_id, text, photo), look in zip(
            self.rows[["id", "text", "photo"]].to_numpy(), looks, strict=has_photos
        ):
            words = repost_key(text)
            whole = [fingerprint(post_id, words, photo)]  # This tells equal posts apart.
            if words or photo:
                whole.append(fingerprint(words, photo))
            is_telling = self.by_text and len(words) >= STOCK_PHRASE_LENGTH
            yield PostPrints(
                whole,
                text=[fingerprint(words), fingerprint(words[:START_LENGTH])] if is_telling else [],
                photo=[fingerprint(photo), *look] if photo else [],
            )


def _looks(packed: bytes) -> list[int]:
    return [look for photo in unpack_photos(packed) for look in look_fingerprints(photo)]


@dataclass(frozen=True)
class PostPrints:
    """The fingerprints of a whole post, of its text alone, and of its photo alone."""

    whole: list[int]
    text: list[int]
    photo: list[int]


def remember(posts: Identities, photos: Iterable[bytes], splits: Sequence[str]) -> Fingerprints:
    """`splits` has one per post. Placeholders, and what several splits have, prove nothing."""
    known: defaultdict[str, list[int]] = defaultdict(list)
    split_of_part: dict[int, str] = {}
    texts, pictures = telling_keys(posts.rows, posts.rows["photo"].tolist())
    for split, prints, text, picture in zip(
        splits, posts.fingerprints(photos), texts, pictures, strict=True
    ):
        known[split] += prints.whole
        for part in (prints.text if text else []) + (prints.photo if picture else []):
            if split_of_part.setdefault(part, split) != split:
                split_of_part[part] = "several"
    for part, split in split_of_part.items():
        known[split].append(part)
    return Fingerprints({split: known[split] for split in SPLITS})


def recognise(posts: Identities, photos: Iterable[bytes], known: Fingerprints) -> np.ndarray:
    """The run's split that had each post, or a copy of it, or else ""."""
    found = [known.split_of(one.whole + one.photo + one.text) for one in posts.fingerprints(photos)]
    return np.array(found, dtype=object)
