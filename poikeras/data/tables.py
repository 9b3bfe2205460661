"""CSV and TSV files as people save them: reading cells as text, and writing them as text."""

import csv
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import TextIO

import pandas as pd

from poikeras.errors import PoikerasError, listing
from poikeras.files import staged

SEPARATORS = ",;\t|"
HEADER_WITHIN_ROWS = 20
FORMULA = re.compile(r"(?![-+]?\d+(\.\d+)?$)\s*[-+=@]")


def column_key(name: object) -> str:
    """A header as it is matched: `Place ID` and `place_id` are one column."""
    return re.sub(r"[\s_-]+", "_", str(name).strip().casefold())


def read_table(path: Path, *, key_columns: list[str], encoding: str) -> pd.DataFrame:
    """Reads every cell as a string. The index is the row number that a spreadsheet shows.

    The header is the first row that holds one of `key_columns`, which also settles the separator.
    """
    if not path.is_file():
        raise PoikerasError(f"There is no table at {path}.")
    if path.suffix.lower() in (".xlsx", ".xls", ".ods", ".parquet", ".json", ".jsonl"):
        raise PoikerasError(f"{path}: save the table as CSV or TSV, in UTF-8.")
    with reading(path, encoding) as file:
        separator, header_row = _find_header(file, path, key_columns)
        file.seek(0)
        rows = _rows(file, path, separator, header_row)
        header = next(rows)[1]
        body = dict(rows)
    return pd.DataFrame(list(body.values()), index=list(body), columns=header, dtype=object)


@contextmanager
def reading(path: Path, encoding: str | None = None) -> Iterator[TextIO]:
    """Opens a text file. Without `encoding` it is UTF-8, and the error names no flag."""
    try:
        file = path.open(encoding=encoding or "utf-8-sig", newline="")
    except LookupError as error:
        raise PoikerasError(f"Unknown encoding {encoding!r}.") from error
    try:
        with file:
            yield file
    except UnicodeError as error:
        flag = ", or name its encoding with --encoding (such as cp1252 or utf-16)"
        raise PoikerasError(
            f"{path} is not {file.encoding.removesuffix('-sig')} text. "
            f"Save it as UTF-8{flag if encoding else ''}."
        ) from error


def _find_header(file: TextIO, path: Path, key_columns: list[str]) -> tuple[str, int]:
    lines = list(
        islice(iter(lambda: file.readline(csv.field_size_limit()), ""), HEADER_WITHIN_ROWS)
    )
    for number, line in enumerate(lines, 1):
        for separator in SEPARATORS:
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
            if set(map(column_key, key_columns)) & set(map(column_key, cells)):
                # In a table of one column, a comma can only be part of the text.
                return (separator if len(cells) > 1 else "\x1f"), number
    if not any(line.strip() for line in lines):
        raise PoikerasError(f"{path} is empty.")
    if "\0" in lines[0]:
        raise UnicodeError
    raise PoikerasError(
        f"{path} has no column {key_columns[-1]!r}. Its first row has "
        f"{listing(re.split(f'[{SEPARATORS}]', lines[0].strip()))}. "
        "Name the right one with --text-column."
    )


def _rows(
    file: TextIO, path: Path, separator: str, header_row: int
) -> Iterator[tuple[int, list[str]]]:
    """Yields the header and each row that isn't empty, all of the header's width."""
    for _ in range(header_row - 1):
        file.readline()
    reader = csv.reader(file, delimiter=separator, skipinitialspace=True, strict=True)
    number, width = header_row - 1, 0
    try:
        for number, cells in enumerate(reader, header_row):
            filled = max((i for i, cell in enumerate(cells, 1) if cell.strip()), default=0)
            width = width or filled
            if filled and not filled <= width <= len(cells):
                raise PoikerasError(
                    f"{path}, row {number}: {len(cells)} cells, where the header has {width}. "
                    "A text that holds the separator or a line break needs double quotes around it."
                )
            if filled:
                yield number, cells[:width]
    except csv.Error as error:
        raise PoikerasError(
            f"{path}, row {number + 1}: {error}. Look for a double quote that is not closed, or "
            f"not doubled inside a text. "
            f"A cell holds at most {csv.field_size_limit():,} characters."
        ) from error


def as_text(cell: object) -> object:
    """Puts an apostrophe before a string that a spreadsheet would run as a formula."""
    return f"'{cell}" if isinstance(cell, str) and FORMULA.match(cell) else cell


def format_table(table: pd.DataFrame) -> str:
    words = {name: table[name].map(as_text) for name in table.select_dtypes(exclude="number")}
    return table.assign(**words).to_csv(index=False, lineterminator="\n")


def write_table(table: pd.DataFrame, path: Path) -> None:
    with staged(path) as draft:
        draft.write_bytes(format_table(table).encode())
