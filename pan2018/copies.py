"""Authors who copy each other, told by the fingerprints of their tweets and photos.

One author copies another when more than half of their tweets, or of their photos, are the other's.
What many unrelated authors post, such as a viral tweet or a placeholder picture, doesn't count.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy import sparse

from poikeras.data.fingerprints import Fingerprints, fingerprint
from poikeras.data.groups import components, repost_key

MAX_UNRELATED_POSTERS = 3  # A tweet or photo that more of them post is common.
# Authors are first related by sharing several items, so that many copies of one count as one.
SEVERAL_ITEMS = 3
MAX_RELATED_POSTERS = 200  # The cost of comparing them grows with the square of this.

Items = list[int]  # The distinct fingerprints of one author's tweets, or photos.
Links = list[tuple[int, int]]  # Pairs of authors.


@dataclass(frozen=True)
class AuthorPrints:
    """The fingerprints of what one author posted."""

    tweets: Items
    wordings: Items  # Of the tweets without their links and their `RT @name:`.
    photos: Items
    whole: int  # Of everything in its order, for an author who posts only what is common.
    # Of how the photos look, whatever their size and format. They hold within one corpus only.
    pictures: Items = field(default_factory=list)

    @classmethod
    def of(
        cls, language: str, author_id: str, tweets: Sequence[str], photos: Sequence[bytes]
    ) -> AuthorPrints:
        """The fingerprints of an author's tweets, and of the bytes of their photos.

        Each language has its own model, so the language is part of every fingerprint.
        """
        texts = [" ".join(tweet.casefold().split()) for tweet in tweets]
        wordings = [repost_key(text) for text in texts]

        def distinct(items: Sequence[str | bytes]) -> Items:
            return sorted({fingerprint(language, item) for item in items if item})

        of_texts, of_photos = distinct(texts), distinct(photos)
        # Content that is too slight to tell authors apart needs the id.
        name = author_id if len(of_texts) + len(of_photos) < SEVERAL_ITEMS else ""
        whole = fingerprint(language, name, *texts, str(of_photos))
        return cls(of_texts, distinct(wordings), of_photos, whole)

    def kinds(self) -> list[Items]:
        """The fingerprints of each kind.

        The set of all tweets, or all photos, is also a kind with one item. That finds an exact
        copy of an author who mostly posts what is common.
        """
        sets = [[fingerprint(str(items))] if items else [] for items in (self.tweets, self.photos)]
        return [self.tweets, self.wordings, self.photos, self.pictures, *sets]

    def are_in(self, known: Fingerprints) -> bool:
        """Whether `known` has more than half of the fingerprints of some kind."""
        return any(
            2 * sum(bool(known.split_of([item])) for item in items) > len(items)
            for items in (*self.kinds(), [self.whole])
        )


class Copies:
    """Compares some authors with each other, and puts those who copy each other in one group.

    Args:
        ids: Each author's id.
        authors: Each author's fingerprints.
        labels: Each author's class.
        accounts: The account behind an id, where it is known. Its authors form one group.
    """

    def __init__(
        self,
        ids: Sequence[str],
        authors: Sequence[AuthorPrints],
        labels: np.ndarray,
        accounts: Mapping[str, str],
    ) -> None:
        self.ids, self.authors = ids, authors
        self.accounts = [accounts.get(author_id, "") for author_id in ids]
        kinds = [_ItemsByAuthor(items) for items in zip(*(a.kinds() for a in authors), strict=True)]
        links = _same_account(self.accounts)
        duplicates = [pair for kind in kinds for pair in kind.near_duplicates()]
        related = components(len(authors), links + duplicates)
        self._telling: set[int] = set()
        for kind in kinds:
            telling = kind.telling(related, labels)
            self._telling.update(kind.items[telling].tolist())
            links += kind.mostly_shared(telling)
        self._groups = components(len(authors), links)

    def telling_fingerprints(self) -> set[int]:
        """Those by which `AuthorPrints.are_in` recognises these authors."""
        return self._telling | {author.whole for author in self.authors}

    def group_names(self) -> list[str]:
        """Each author's group, named so that neither further copies nor new ids rename it."""
        names: dict[int, str] = {}
        for author, group, author_id, account in zip(
            self.authors, self._groups, self.ids, self.accounts, strict=True
        ):
            tweet = next((item for item in author.tweets if item in self._telling), None)
            name = f"user {author_id}" if tweet is None else f"tweet {tweet:016x}"
            name = f"account {account}" if account else name
            names[group] = min(name, names.get(group, name))
        return [names[group] for group in self._groups]


class _ItemsByAuthor:
    """Which authors posted which items of one kind."""

    def __init__(self, by_author: Sequence[Items]) -> None:
        self.sizes = np.array([len(items) for items in by_author])
        flat = np.array([item for items in by_author for item in items], np.uint64)
        self.items, columns = np.unique(flat, return_inverse=True)
        rows = np.repeat(np.arange(len(by_author)), self.sizes)
        self.matrix = sparse.csc_array(
            (np.ones(len(flat), np.int32), (rows, columns)), (len(by_author), len(self.items))
        )

    def near_duplicates(self) -> Links:
        """The pairs of authors for whom several shared items are most of what either posted."""
        most = min(MAX_RELATED_POSTERS, len(self.sizes) // 2)
        pairs, shared = self._shared(self.matrix.sum(axis=0) <= most)
        is_most = 2 * shared > self.sizes[pairs].max(axis=1)
        return pairs[is_most & (shared >= SEVERAL_ITEMS)].tolist()

    def telling(self, related: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Marks the items that are not common, given a number for each set of related authors."""
        authors, items = self.matrix.nonzero()
        classes = np.unique(labels, return_inverse=True)[1]
        posts = pd.DataFrame(
            {"author": authors, "set": related[authors], "class": classes[authors]}
        )
        counts = posts.groupby(items).nunique()
        # Authors of several classes are no copies of one. An app may post the same for them all.
        unrelated = np.where(counts["class"] > 1, counts["author"], counts["set"])
        return unrelated <= MAX_UNRELATED_POSTERS

    def mostly_shared(self, telling: np.ndarray) -> Links:
        """The pairs of authors of whom one has most of the other's items."""
        pairs, shared = self._shared(telling & (self.matrix.sum(axis=0) <= MAX_RELATED_POSTERS))
        return pairs[2 * shared > self.sizes[pairs].min(axis=1)].tolist()

    def _shared(self, counted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """[pairs, 2] of authors who share some of the `counted` items, and how many each shares."""
        posted = self.matrix[:, np.flatnonzero(counted)]
        overlap = sparse.coo_array(posted @ posted.T)
        return np.stack([overlap.row, overlap.col], axis=1), overlap.data


def _same_account(accounts: Sequence[str]) -> Links:
    """Links each author to the first of their account."""
    first: dict[str, int] = {}
    return [(row, first.setdefault(name, row)) for row, name in enumerate(accounts) if name]
