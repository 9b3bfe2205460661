"""A data set: every row, with its group and its label if it has one. A split is row numbers."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, Protocol

import numpy as np
import pandas as pd
import tensorflow as tf

NO_LABEL = -1
VALUES_A_PASS = 32


class Content(Protocol):
    """What is too large to keep in memory, such as photos."""

    def values(self, column: str, rows: np.ndarray) -> Iterator[Any]:
        """Each row's bytes, or list of bytes, as a model takes them. `rows` must ascend."""


@dataclass(kw_only=True)
class Dataset:
    """Content is read only for the rows that it is asked for.

    Attributes:
        rows: Has `id`, `group` and `label`, which is a class's number or `NO_LABEL`.
        classes: The classes' names.
        splits: The ascending rows of `train`, and of `dev` and `test` if there are such.
        content: Gives the columns that `rows` lacks.
        details: What an input may need to know of its column, such as `object_width`.
        unlabelled: Some ascending rows without a label, which show what posts are like.
    """

    rows: pd.DataFrame
    classes: list[str]
    splits: dict[str, np.ndarray]
    content: Content
    details: dict[str, Any] = field(default_factory=dict)
    unlabelled: np.ndarray = field(default_factory=lambda: np.zeros(0, int))
    _digests: dict[str, np.ndarray] = field(default_factory=dict)  # 0 where not yet read.

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def ids(self) -> np.ndarray:
        return self.rows["id"].to_numpy()

    @property
    def labels(self) -> np.ndarray:
        return self.rows["label"].to_numpy()

    def learning_rows(self) -> np.ndarray:
        """Those whose content a model may be adapted to."""
        return np.union1d(self.splits.get("train", self.unlabelled), self.unlabelled)

    def values(self, column: str, rows: np.ndarray) -> Iterator[Any]:
        if column in self.rows:
            return (cell.encode() for cell in self.rows[column].to_numpy()[rows])
        return self.content.values(column, rows)

    def digests(self, column: str, rows: np.ndarray) -> np.ndarray:
        """64 bits for each row's content in this column."""
        known = self._digests.setdefault(column, np.zeros(len(self), np.uint64))
        unread = np.unique(rows[known[rows] == 0])
        if len(unread):
            values = self.values(column, unread)
            known[unread] = np.concatenate([digests_of(some) for some in in_lists(values)])
        return known[rows]

    def may_have(self, column: str, rows: np.ndarray) -> np.ndarray:
        """As `has`, but to be quick it may count content that turns out to be unreadable."""
        return self.has(column, rows)

    def has(self, column: str, rows: np.ndarray) -> np.ndarray:
        """Which of the rows have any content in this column."""
        return self.digests(column, rows) != digests_of([b""])


def digests_of(values: list[Any]) -> np.ndarray:
    """Runs store hashes of these, and TensorFlow never changes them."""
    joined = [value if isinstance(value, bytes) else _joined(value) for value in values]
    return tf.fingerprint(joined).numpy().view(np.uint64)[:, 0]


def photo_keys(digests: np.ndarray) -> list[str]:
    """As `Identities` knows photos. The key is empty for no photo."""
    (no_photo,) = digests_of([b""])
    return ["" if digest == no_photo else digest.tobytes().hex() for digest in digests]


def _joined(values: list[bytes]) -> bytes:
    return b"".join(len(value).to_bytes(8) + value for value in values)


def in_lists(values: Iterator[Any], size: int = VALUES_A_PASS) -> Iterator[list[Any]]:
    return iter(lambda: list(islice(values, size)), [])
