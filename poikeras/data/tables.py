"""Tables as people save them, read in pieces."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd

from poikeras.data import formats
from poikeras.data.headers import HeaderFinder, NoHeader, Row, Rows
from poikeras.data.text_files import format_suffix
from poikeras.data.workbooks import count_sheets
from poikeras.data.writers import unescape_formula
from poikeras.errors import PoikerasError, listing

CHUNK_ROWS = 2048
CHUNK_BYTES = 16_000_000  # Of photos that the table itself holds.


class MissingColumn(PoikerasError):
    """A table lacks a column that was asked for."""


def table_chunks(
    path: Path, *, key_columns: Sequence[str], encoding: str, flag: str = "--text-column"
) -> Iterator[pd.DataFrame]:
    """The table, as one frame or more. The index is the row number that an editor shows.

    Args:
        path: The table's file.
        key_columns: The header is the row that holds one of these names.
        encoding: That of a text file with no byte-order mark.
        flag: The option that an error suggests, when no row holds such a name.
    """
    if not path.is_file():
        raise PoikerasError(f"There is no table at {path}.")
    rows = formats.read_rows(path, HeaderFinder(key_columns), encoding)
    if not formats.has_types(path):
        rows = ((number, list(map(unescape_formula, cells))) for number, cells in rows)
    try:
        header = next(rows)[1]
    except NoHeader as error:
        if not error.args[0]:
            raise PoikerasError(f"{path} is empty.") from None
        raise MissingColumn(
            f"{path} has no column {key_columns[-1]!r}. Its first row has "
            f"{listing(error.args[0])}. Name the right one with {flag}."
        ) from None
    chunk = _next_chunk(rows)
    while True:  # A table with no rows still gives one frame, with its columns.
        yield pd.DataFrame(list(chunk.values()), index=list(chunk), columns=header, dtype=object)
        if not (chunk := _next_chunk(rows)):
            return


def starts_with_header(path: Path, start: str) -> bool:
    """Whether the file is empty, or has only a table whose header, as CSV, begins with `start`."""
    with path.open("rb") as file:
        if file.read(len(start)) in (b"", start.encode()):  # CSV, whatever the name says.
            return True
    try:
        _, header = next(formats.read_rows(path, HeaderFinder(start.split(",")[:1]), "utf-8"))
    except PoikerasError, NoHeader:
        return False
    has_other_sheets = format_suffix(path) in formats.WORKBOOKS and count_sheets(path) > 1
    return ",".join(map(str, header)).startswith(start) and not has_other_sheets


def _next_chunk(rows: Rows) -> dict[int, Row]:
    chunk, size = {}, 0
    for number, cells in rows:
        chunk[number] = cells
        size += sum(len(data) for data in map(unwrapped, cells) if isinstance(data, bytes))
        if len(chunk) == CHUNK_ROWS or size >= CHUNK_BYTES:
            break
    return chunk


def unwrapped(cell: object) -> object:
    """The bytes or the path of a picture as Hugging Face data sets store it, or else the cell."""
    if isinstance(cell, dict) and "bytes" in cell:
        return cell["bytes"] or cell.get("path")
    return cell
