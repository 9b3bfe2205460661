"""From a column's cells to the canonical strings that a model takes."""

from dataclasses import replace

import pandas as pd

from poikeras.data.metadata.categories import BOOLEANS, category, tags
from poikeras.data.metadata.cells import Cell, Cells, tidy_cells
from poikeras.data.metadata.columns import TAG_SEPARATOR, MetadataColumn
from poikeras.data.metadata.conventions import READERS, readings_of

PLAIN_FORMS = {"number": "1234 or 1.2340", "date": "2024-12-31"}


def canonical_cells(column: MetadataColumn, cells: pd.Series, source: str) -> list[str]:
    """One string a cell, with no tab or line break, and empty for a blank.

    Cells that prove another convention than the column's are read by their own.

    Args:
        column: From `infer_column`.
        cells: As a reader gives them. The index is the row's number, for messages.
        source: The table's name, for messages.
    """
    tidy = tidy_cells(column.name, cells, source)
    if column.kind in READERS:
        canonical = _numbers_or_dates(column, tidy)
    elif column.kind == "tags":
        canonical = _tags(tidy)
    else:
        canonical = _categories(column, tidy)
    return [canonical.get(cell, "") for cell in tidy.values]


def with_own_convention(column: MetadataColumn, cells: pd.Series, source: str) -> MetadataColumn:
    """The column with any convention that these cells prove, for the rest of the same table.

    Args:
        column: From `infer_column`, or from this function on the chunk before.
        cells: One chunk of the column.
        source: The table's name, for messages.
    """
    if column.kind not in READERS:
        return column
    proven = readings_of(tidy_cells(column.name, cells, source), column.kind).proven()
    return replace(column, convention=proven or column.convention)


def _numbers_or_dates(column: MetadataColumn, cells: Cells) -> dict[Cell, str]:
    readings = readings_of(cells, column.kind)
    readings.require_readable("Correct it, or leave it blank.")
    convention = readings.proven() or column.convention
    if not convention:
        readings.require_unambiguous(f"Write it like {PLAIN_FORMS[column.kind]}.")
    return {
        cell: meanings[convention] if convention else next(iter(meanings.values()))
        for cell, meanings in readings.meanings.items()
    }


def _tags(cells: Cells) -> dict[Cell, str]:
    for cell in cells.first_rows:
        if isinstance(cell, str) and cell.startswith(("['", '["')):
            raise cells.error(cell, "starts as a list, but can't be read as one. Correct it.")
    return {cell: TAG_SEPARATOR.join(tags(cell)) for cell in cells.first_rows}


def _categories(column: MetadataColumn, cells: Cells) -> dict[Cell, str]:
    synonyms = BOOLEANS if column.convention == "boolean" else {}
    canonical: dict[Cell, str] = {}
    for cell in cells.first_rows:
        if isinstance(cell, tuple) and len(cell) > 1:
            raise cells.error(cell, "is a list, where one category is expected.")
        spelling = "".join(tags(cell)) if isinstance(cell, tuple) else category(cell)
        canonical[cell] = synonyms.get(spelling, spelling)
    return canonical
