"""A table's columns and cells, whatever types its file gave them."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from poikeras.data.headers import column_key
from poikeras.data.limits import MAX_CHARACTERS
from poikeras.data.tables import MissingColumn
from poikeras.data.workbooks import Uncomputed
from poikeras.errors import PoikerasError, listing

EXACT_BELOW = 1e15  # A spreadsheet keeps 15 digits.
# What R, SQL and pandas write in an empty cell. A text or a label may really be one of these.
ABSENT = {"na", "n/a", "#n/a", "nan", "null", "none", "\\n", "-"}


def find_column(frame: pd.DataFrame, source: str, names: list[str], flag: str | None) -> Any:
    """The first of `names` that is there. Without one: `None`, or an error that names `flag`."""
    headers = [column_key(header) for header in frame.columns]
    for name in names:
        if headers.count(column_key(name)) > 1:
            raise PoikerasError(f"{source} has several columns named {name!r}. Rename all but one.")
        if column_key(name) in headers:
            return frame.iloc[:, headers.index(column_key(name))]
    if flag:
        raise MissingColumn(
            f"{source} has no column {names[0]!r}. It has {listing(frame.columns)}. "
            f"Name the right one with {flag}."
        )
    return None


def read_cells(
    column: pd.Series, source: str, role: str, read: Callable[[Any, str], Any] | None = None
) -> pd.Series:
    """As strings, or as `read` gives them. The `ValueError` of a cell gets its row."""
    cells = np.empty(len(column), object)
    for position, (row, value) in enumerate(column.items()):
        try:
            cells[position] = (read or cell_text)(value, role)
        except ValueError as error:
            raise PoikerasError(f"{source}, row {row}: the {role} {error}.") from None
    return pd.Series(cells, index=column.index, dtype=object)


def cell_text(value: object, role: str) -> str:
    if isinstance(value, list | dict | np.ndarray):
        raise ValueError("is a list or an object, where one value is expected")
    if isinstance(value, Uncomputed) and role != "text":
        raise ValueError("is a formula with no stored result. Open the workbook, and save it")
    if not isinstance(value, str) and pd.isna(value):
        return ""
    if isinstance(value, float) and role in ("id", "group") and abs(value) >= EXACT_BELOW:
        raise ValueError(f"{value:g} is stored as a number, and has lost digits. Store it as text")
    text = as_text(value).strip()
    if len(text) > MAX_CHARACTERS:
        raise ValueError(f"has more than {MAX_CHARACTERS:,} characters")
    return "" if role in ("image", "group") and text.casefold() in ABSENT else text


def as_text(value: object) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)  # pandas turns a column of integers with a gap into floats.
    data = value if isinstance(value, bytes) else str(value).encode("utf-8", "replace")
    return data.decode("utf-8", "replace")
