"""Tables as people save them, read in pieces, and CSV files whose text stays text."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

import pandas as pd

from poikeras.data import formats
from poikeras.errors import PoikerasError, listing
from poikeras.files import staged

CHUNK_ROWS = 2048
FORMULA = re.compile(r"(?![-+]?\d+(\.\d+)?$)'*\s*[-+=@]")


class MissingColumn(PoikerasError):
    """A table lacks a column that was asked for."""


def column_key(name: object) -> str:
    """A header as it is matched: `Place ID` and `place_id` are one column."""
    return re.sub(r"[\s_-]+", "_", str(name).strip().casefold())


def table_chunks(
    path: Path, *, key_columns: list[str], encoding: str, flag: str = "--text-column"
) -> Iterator[pd.DataFrame]:
    """At least one frame. Its index is the row number that a spreadsheet or an editor shows.

    The header is the row that holds one of `key_columns`, and `flag` names another.
    """
    if not path.is_file():
        raise PoikerasError(f"There is no table at {path}.")
    if path.suffix.lower() in (".xls", ".ods", ".numbers"):
        raise PoikerasError(f"{path}: save the table as .xlsx, or as CSV in UTF-8.")

    def is_header(cells: Iterable[object]) -> bool:
        return not set(map(column_key, key_columns)).isdisjoint(map(column_key, cells))

    rows = formats.READERS.get(path.suffix.lower(), formats.delimited)(path, is_header, encoding)
    try:
        header = next(rows)[1]
    except formats.NoHeader as error:
        if not error.args[0]:
            raise PoikerasError(f"{path} is empty.") from None
        raise MissingColumn(
            f"{path} has no column {key_columns[-1]!r}. Its first row has "
            f"{listing(error.args[0])}. Name the right one with {flag}."
        ) from None
    chunk = dict(islice(rows, CHUNK_ROWS))
    while True:
        yield pd.DataFrame(list(chunk.values()), index=list(chunk), columns=header, dtype=object)
        if not (chunk := dict(islice(rows, CHUNK_ROWS))):
            return


def as_text(cell: object) -> object:
    """Puts an apostrophe before a string that a spreadsheet would run as a formula."""
    return f"'{cell}" if isinstance(cell, str) and FORMULA.match(cell) else cell


def as_typed(cell: str) -> str:
    """Undoes `as_text`, so that a table which poikeras wrote reads back as it was."""
    return cell[1:] if cell.startswith("'") and FORMULA.match(cell[1:]) else cell


def format_table(table: pd.DataFrame, *, header: bool = True) -> str:
    words = {name: table[name].map(as_text) for name in table.select_dtypes(exclude="number")}
    # With "\n" as the line's end, Python's writer would leave a lone "\r" in a text unquoted.
    table = table.assign(**words).rename(columns=as_text)
    lines = table.to_csv(index=False, header=header, lineterminator="\r\n")
    return re.sub(r'("[^"]*")|\r(\n)', r"\1\2", lines)


def write_table(table: pd.DataFrame, path: Path) -> None:
    with staged(path) as draft:
        draft.write_bytes(format_table(table).encode())
