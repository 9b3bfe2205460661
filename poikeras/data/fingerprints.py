"""Recognising the examples that a run has seen, from hashes that hold none of their content."""

import hashlib
import io
import zipfile
from collections.abc import Iterable, Mapping, Sequence
from typing import Self

import numpy as np

from poikeras.data.layout import SPLITS
from poikeras.errors import PoikerasError

CANNOT_TELL = (
    "This run can't tell which examples it was trained on, since it has no fingerprints of them, "
    "as no run of format version 1 has. If any are among these, the scores are too high."
)


def fingerprint(*parts: str | bytes) -> int:
    """64 bits that stand for these parts, in this order."""
    digest = hashlib.sha256()
    for part in parts:
        data = part if isinstance(part, bytes) else part.encode(errors="replace")
        digest.update(len(data).to_bytes(8))
        digest.update(data)
    return int.from_bytes(digest.digest()[:8])


class Fingerprints:
    """The fingerprints of each split of a run. One that is in several counts for the earliest."""

    def __init__(self, by_split: Mapping[str, Iterable[int]]) -> None:
        self._split_of = {
            one: split for split in reversed(SPLITS) for one in by_split.get(split, ())
        }

    def split_of(self, fingerprints: Sequence[int]) -> str:
        """The split of the first of an example's fingerprints that is known, or "" if none is."""
        return next((self._split_of[one] for one in fingerprints if one in self._split_of), "")

    def to_bytes(self) -> bytes:
        arrays = {
            split: np.array(sorted(k for k, v in self._split_of.items() if v == split), np.uint64)
            for split in SPLITS
        }
        np.savez(file := io.BytesIO(), allow_pickle=False, **arrays)
        return file.getvalue()

    @classmethod
    def from_bytes(cls, content: bytes | None) -> Self:
        """A run that has no such file knows no example."""
        if content is None:
            return cls({})
        try:
            with np.load(io.BytesIO(content)) as arrays:
                return cls({split: arrays[split].tolist() for split in SPLITS})
        except (ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
            raise PoikerasError("The run's fingerprints are damaged. Train it again.") from error
