"""Which of a language's authors belong together, and which test authors are not new."""

import io
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from PIL import Image, ImageOps

from pan2018.copies import AuthorPrints, Copies
from pan2018.records import Authors
from poikeras import progress
from poikeras.data.copies import SIDE, file_keys, picture_keys
from poikeras.data.fingerprints import Fingerprints, fingerprint
from poikeras.errors import listing

SERIAL_NUMBER = re.compile(r"\D*\d{1,6}")


@dataclass(frozen=True)
class Members:
    tested: np.ndarray  # The rows of the test authors who are no copies, and so are scored.
    copies: np.ndarray  # The rows of the other test authors.
    trained_on: set[int]  # The fingerprints by which `evaluate` sets authors apart.


def find_members(authors: Authors, accounts: Mapping[str, str], *, photos: bool) -> Members:
    """`accounts` gives the account of some ids. Photos are compared only with `photos`.

    Each author's `group`, which stays on one side of a split, is put into `authors.rows`.
    """
    prints = _prints(authors, photos)
    ids, first_test = authors.ids.tolist(), len(authors.splits["train"])
    train, test = slice(first_test), slice(first_test, None)
    training = Copies(ids[train], prints[train], authors.labels[train], accounts)
    groups = training.group_names()
    if ids[test]:
        testing = Copies(ids[test], prints[test], authors.labels[test], accounts)
        groups += testing.group_names()

    telling = training.telling_fingerprints()
    known = Fingerprints({"train": telling})
    same_person = _same_people(ids[train], ids[test], accounts)
    rows = authors.splits["test"]
    copied = [ids[row] in same_person or prints[row].are_in(known) for row in rows]
    copies = rows[np.array(copied, bool)]
    if len(copies):
        progress.say(
            f"{authors.language}: {len(copies):,} of {len(rows):,} test author(s) copy training "
            "authors, by their tweets, photos, id or account, and are left out of the test "
            f"scores: {listing((ids[row] for row in copies), 3)}."
        )
    trained_on = telling | {prints[row].whole for row in copies}
    authors.rows["group"] = np.array(groups, object)
    return Members(np.setdiff1d(rows, copies), copies, trained_on)


def _prints(authors: Authors, with_photos: bool) -> list[AuthorPrints]:
    prints, albums = [], []
    for author_id, (tweets, photos) in zip(authors.ids, authors.contents(), strict=True):
        photos = photos if with_photos else []
        prints.append(AuthorPrints.of(authors.language, author_id, tweets, photos))
        albums.append([miniature for miniature in map(_miniature, photos) if miniature])
    miniatures = [miniature for album in albums for miniature in album]
    key_of = dict(zip(miniatures, picture_keys(miniatures, file_keys(miniatures)), strict=True))
    return [
        replace(author, pictures=sorted({fingerprint(key_of[miniature]) for miniature in album}))
        for author, album in zip(prints, albums, strict=True)
    ]


def _miniature(photo: bytes) -> bytes:
    """A PNG as small as those that are compared, so that a corpus's photos fit in memory."""
    try:
        image = Image.open(io.BytesIO(photo))
        image.thumbnail((4 * SIDE, 4 * SIDE))
        small = ImageOps.exif_transpose(image).convert("RGB").resize((SIDE, SIDE))
    except OSError:
        return b""  # Encoding it names the author.
    small.info.clear()
    small.save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def _same_people(
    train: Sequence[str], test: Sequence[str], accounts: Mapping[str, str]
) -> set[str]:
    """The test ids that are a training author's, or whose account is."""
    recurring = set(train) & set(test)
    is_most = 2 * len(recurring) > min(len(train), len(test))
    if is_most and all(map(SERIAL_NUMBER.fullmatch, recurring)):
        progress.say(
            f"{len(recurring):,} id(s) are in both the training and the test set. They look like "
            "serial numbers, so only tweets and photos tell whether the authors are the same."
        )
        recurring = set()
    trained_accounts = {accounts[name] for name in train if name in accounts}
    return recurring | {name for name in test if accounts.get(name) in trained_accounts}
