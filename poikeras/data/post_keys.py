"""Keys by which a file of labels names its posts, however the file and the table have changed.

A key is a letter and short hashes, so a spreadsheet leaves it alone. The hashes of the text and of
the photo's name find the post. The others only tell apart look-alikes, which share those two.
"""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from decimal import Decimal
from pathlib import PurePosixPath

import numpy as np
import pandas as pd

from poikeras.data.cells import ABSENT, as_text
from poikeras.data.fingerprints import fingerprint
from poikeras.data.photo_cells import Photo
from poikeras.data.writers import unescape_formula

# Each part's hexadecimal digits. `more` is further texts and photos, and `others` any other cell.
DIGITS = {"text": 10, "photo": 8, "id": 8, "more": 4, "others": 4}
KEY = re.compile(
    "k"
    + "".join(f"-(?P<{part}>(?:[0-9a-f]{{{digits}}})?)" for part, digits in DIGITS.items())
    + r"(?:-(?P<place>[1-9]\d{0,8})-(?P<copy>[1-9]\d{0,8}))?"
)
NUMBER = re.compile(r"[-+]?\d{1,40}(\.\d{0,40})?([eE][-+]?\d{1,3})?")


def plain_cell(cell: object) -> str:
    """The same for a cell of a file, and for what pandas or a spreadsheet makes of it."""
    if not isinstance(cell, str | int | float | np.generic) or pd.isna(cell):
        return ""
    text = " ".join(unicodedata.normalize("NFC", unescape_formula(as_text(cell))).split())
    if NUMBER.fullmatch(text):
        return str(Decimal(text).normalize())
    return "" if text.casefold() in ABSENT else text


def key_parts(
    post_id: str, texts: Sequence[object], photos: Sequence[Photo], others: Iterable[object]
) -> dict[str, str]:
    """One post's hashes, of which each is blank if the post has nothing for it."""
    first_text, *more_texts = [plain_cell(text) for text in texts] or [""]
    folders, names = zip(*map(_folder_and_name, photos or [""]), strict=True)
    content: dict[str, Sequence[str | bytes]] = {
        "text": [first_text],
        "photo": names[:1],
        "id": [plain_cell(post_id)],
        "more": [*more_texts, *names[1:], *folders],
        "others": sorted(filter(None, map(plain_cell, others))),
    }
    return {
        part: f"{fingerprint(*values):016x}"[: DIGITS[part]] if any(values) else ""
        for part, values in content.items()
    }


def _folder_and_name(photo: Photo) -> tuple[str, Photo]:
    """The rest of a path depends on where the table is read from."""
    if isinstance(photo, bytes) or "://" in photo:
        return "", photo
    path = PurePosixPath(unicodedata.normalize("NFC", photo).replace("\\", "/"))
    return path.parent.name, path.name


class PostKeys:
    """Gives the keys of a table's posts, and finds the post of a key or an id.

    Args:
        parts: From `key_parts`, for each post.
        ids: Each post's own id, or a blank.
    """

    def __init__(self, parts: Sequence[dict[str, str]], ids: Sequence[str]) -> None:
        # A part stays blank only if no post has it, as when its column is not read.
        self._known = [part for part in DIGITS if any(post[part] for post in parts)]
        zeros = {part: "0" * DIGITS[part] if part in self._known else "" for part in DIGITS}
        self._posts = [{part: post[part] or zeros[part] for part in DIGITS} for post in parts]
        self._indexes: dict[tuple[str, ...], dict[tuple[str, ...], list[int]]] = {}
        self._by_id: defaultdict[str, list[int]] = defaultdict(list)
        for position, post_id in enumerate(ids):
            self._by_id[post_id].append(position)

    def keys(self) -> list[str]:
        """That of a look-alike ends in its place among its kind, and among its exact copies."""
        keys = []
        met: Counter[tuple[str, ...]] = Counter()
        for post in self._posts:
            whole = tuple(post.values())
            met.update([whole[:-1], whole])
            has_look_alikes = len(self._sharing(post, ["text", "photo"])) > 1
            places = [met[whole[:-1]], met[whole]] if has_look_alikes else []
            keys.append("-".join(["k", *whole, *map(str, places)]))
        return keys

    def position_of_key(self, text: str) -> int:
        """Raises a `ValueError` that says why, if the key names no post."""
        match = KEY.fullmatch(text.casefold())
        if not match:
            raise ValueError(f"{text[:60]!r} is not a key that `review` wrote")
        key = match.groupdict()
        shared = [part for part in self._known if key[part]]
        content = [part for part in shared if part in ("text", "photo")]
        found = self._sharing(key, content) if content else []
        if key["place"] or len(found) > 1 or not content:
            telling = [part for part in shared if part != "others"]
            if copies := shared and self._sharing(key, shared):
                return _at_place(copies, key["copy"])
            found = self._sharing(key, telling) if telling else []
        if not found:
            raise ValueError(
                "its key matches no post. The post's text or photo has changed since `review`, "
                "or this is another table. Name the same table and columns, or delete the row"
            )
        return _at_place(found, key["place"])

    def position_of_id(self, post_id: str) -> int:
        """Raises a `ValueError` that says why, unless just one post has exactly this id."""
        if "id" not in self._known:
            raise ValueError("it has no key, and the table has no ids. Name them with --id-column")
        found = self._by_id.get(post_id, [])
        if not found:
            raise ValueError(
                f"no post has the id {post_id[:60]!r}. A spreadsheet may have changed it: "
                "keep the column `key` that `review` writes"
            )
        if len(found) > 1:
            raise ValueError(
                f"{len(found):,} posts have the id {post_id[:60]!r}. "
                "Use the column `key` that `review` writes"
            )
        return found[0]

    def _sharing(self, key: dict[str, str], parts: Sequence[str]) -> list[int]:
        """The positions of the posts that have these parts of the key."""
        if tuple(parts) not in self._indexes:
            index = defaultdict(list)
            for position, post in enumerate(self._posts):
                index[tuple(post[part] for part in parts)].append(position)
            self._indexes[tuple(parts)] = index
        return self._indexes[tuple(parts)].get(tuple(key[part] for part in parts), [])


def _at_place(positions: Sequence[int], place: str | None) -> int:
    """If copies have been deleted since, the last one that is left stands for them."""
    return positions[min(int(place or 1), len(positions)) - 1]
