"""Which of a table's first rows is its header.

Titles may stand above the header, and both a title and a post may hold a column's name.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from poikeras.data.layout import ROLES
from poikeras.data.text_files import BYTE_ORDER_MARK

HEADER_WITHIN_ROWS = 20

Row = Sequence[Any]
Rows = Iterator[tuple[int, Row]]  # The header and then each post, with its number in the file.


class NoHeader(Exception):
    """No row is the header. `args[0]` has the cells of the first that isn't empty."""


def column_key(name: object) -> str:
    """A header as it is matched: `Place ID` and `place_id` are one column."""
    return re.sub(r"[\s_-]+", "_", str(name).strip().casefold())


class HeaderFinder:
    """Looks for a header that has one of `key_columns`."""

    def __init__(self, key_columns: Iterable[str]) -> None:
        self._keys = set(map(column_key, key_columns))

    def has_key(self, row: Row) -> bool:
        """Whether one of the row's cells names a key column."""
        return not self._keys.isdisjoint(map(column_key, row))

    def known_names(self, row: Row) -> int:
        """How many of the cells are names that a column of posts is likely to have."""
        return len(self._keys.union(ROLES).intersection(map(column_key, row)))

    def find(self, top: Sequence[Row]) -> int | None:
        """The header's position in `top`, a table's first rows, or `None` if it is not there."""
        titles = set()
        for position, row in enumerate(top):
            if not self.has_key(row):
                continue
            above = [other for at, other in enumerate(top[:position]) if at not in titles]
            below = top[position + 1 :]
            if self._is_title(row, below):
                titles.add(position)
            elif not self._is_post(row, above, below):
                return position
        return None

    def _is_title(self, row: Row, below: Sequence[Row]) -> bool:
        """Whether a better header follows the row, before any post does."""
        for other in below:
            if self.has_key(other) and _filled_cells(other) > 1:
                pairs = zip(map(column_key, row), map(column_key, other), strict=False)
                restated = sum(bool(mine) and mine == theirs for mine, theirs in pairs)
                is_prose = any(len(str(cell).split()) > 1 for cell in row)
                names_more = self.known_names(other) > self.known_names(row)
                return not fits(other, width_of(row)) or restated > 1 or (is_prose and names_more)
            if _filled_cells(other) >= min(_filled_cells(row), 2) and fits(other, width_of(row)):
                return False
        return False

    def _is_post(self, row: Row, above: Sequence[Row], below: Sequence[Row]) -> bool:
        """Whether the row belongs to a table that began above it."""
        # pandas leaves the header's first cell blank above its index.
        alike = [
            other
            for other in above
            if len(other) == len(row) and _filled_cells(other[1:]) >= _filled_cells(row[1:])
        ]
        if sum(map(_filled_cells, alike)) < 2:  # One cell alone is a title.
            return False
        all_words = all(re.search(r"[^\W\d]", str(cell)) for cell in row if is_filled(cell))
        set_apart = not width_of(above[-1]) and any(map(width_of, below[:1]))
        return not (all_words and (set_apart or self.known_names(row) > 1))


def is_filled(cell: object) -> bool:
    """Whether the cell holds more than spaces."""
    return bool(str(cell).strip())


def _filled_cells(row: Row) -> int:
    return sum(map(is_filled, row))


def width_of(row: Row) -> int:
    """The number of cells, up to the last that is filled."""
    return next((width for width in range(len(row), 0, -1) if is_filled(row[width - 1])), 0)


def fits(row: Row, width: int) -> bool:
    """Whether the row has a cell for each of `width` columns, and nothing past them."""
    return len(row) == width or width_of(row) <= width < len(row)


def repeats_header(row: Row, header: Row) -> bool:
    """Whether the row is a copy of the header, as in files that were joined end to end.

    The copy may begin with a byte-order mark. In a table of one column, the same word is as
    likely to be a post, so it is no copy.
    """
    return _filled_cells(header) > 1 and all(
        str(cell).removeprefix(BYTE_ORDER_MARK).strip() == str(name).strip()
        or cell == f'{BYTE_ORDER_MARK}"{name}"'  # The mark keeps its quotes from being read.
        for cell, name in zip(row, header, strict=False)
    )
