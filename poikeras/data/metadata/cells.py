"""From the many types that readers give a cell to three, and errors that say where a cell is."""

import unicodedata
from dataclasses import dataclass
from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd

from poikeras.data.lists import listed_items
from poikeras.data.workbooks import Uncomputed
from poikeras.errors import PoikerasError

# Text, a number that the file stored as one, or a list's items. A blank is empty text.
type Cell = str | Decimal | tuple[str, ...]

MAX_CELL_CHARACTERS = 10_000
BLANKS = {"na", "n/a", "nan", "nat", "<na>", "null", "none", "\\n", "-", "--", "–", "—", "?"}
BLANKS |= {"#n/a", "#nv", "#n/d", "#n/b"}  # A spreadsheet's "not available", by its language.


@dataclass(frozen=True)
class Cells:
    """A column's cells, and the first row of each distinct one that isn't blank."""

    name: str
    source: str
    values: list[Cell]
    first_rows: dict[Cell, object]

    def shown(self, cell: Cell) -> str:
        return repr(str(list(cell) if isinstance(cell, tuple) else cell)[:60])

    def error(self, cell: Cell, problem: str) -> PoikerasError:
        where = f"{self.source}, row {self.first_rows[cell]}"
        return PoikerasError(f"{where}: {self.shown(cell)} in the column {self.name!r} {problem}")


def tidy_cells(name: str, cells: pd.Series, source: str) -> Cells:
    values: list[Cell] = []
    first_rows: dict[Cell, object] = {}
    for row, raw in zip(cells.index, cells.array, strict=True):
        try:
            values.append(_tidy(raw))
        except ValueError as error:
            where = f"{source}, row {row}: the cell in the column {name!r}"
            raise PoikerasError(f"{where} can't be read: {error}.") from None
        first_rows.setdefault(values[-1], row)
    first_rows.pop("", None)
    return Cells(name, source, values, first_rows)


def _tidy(raw: object) -> Cell:
    if isinstance(raw, Uncomputed):
        raise ValueError("it is a formula with no stored result. Open the workbook, and save it")
    if isinstance(raw, dict):
        raise ValueError("it is an object, where a value or a list is expected")
    if isinstance(raw, bytes):
        raw = raw.decode(errors="replace")
    if (items := listed_items(raw)) is not None:
        return tuple(filter(None, map(tidy_text, items)))
    if isinstance(raw, str):
        return tidy_text(raw)
    if pd.isna(raw) is True:
        return ""
    if isinstance(raw, int | float | Decimal | np.number) and not isinstance(raw, bool):
        return Decimal(str(raw))
    return raw.isoformat() if isinstance(raw, date) else tidy_text(str(raw))


def tidy_text(text: str) -> str:
    """With single, plain spaces, and empty if it stands for a blank."""
    if len(text) > MAX_CELL_CHARACTERS:
        raise ValueError(f"it has more than {MAX_CELL_CHARACTERS:,} characters")
    valid = text.encode(errors="replace").decode()
    tidy = " ".join(unicodedata.normalize("NFKC", valid).split())
    return "" if tidy.casefold() in BLANKS else tidy
