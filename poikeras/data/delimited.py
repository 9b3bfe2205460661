"""Reading CSV and TSV files, a row at a time.

The `csv` module parses them, since pandas and pyarrow silently join the rows after a stray quote,
and pandas pads a row that is too short and drops the first cell of rows that are too long.
"""

import csv
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from poikeras.data import headers
from poikeras.data.headers import HeaderFinder, NoHeader, Row, Rows, fits, width_of
from poikeras.data.limits import MAX_CHARACTERS
from poikeras.data.text_files import lines, reading
from poikeras.errors import PoikerasError

SEPARATORS = ",;\t|"
NO_SEPARATOR = "\ud800"  # No decoded text holds a lone surrogate.
HIDDEN_RETURN = "\ud801"  # Stands for a "\r" that the parser must not take for a line's end.
WELL_QUOTED = re.compile(r'"([^"]|"")*+"')


@dataclass(frozen=True)
class Header:
    """A file's header, and how its cells are separated."""

    cells: Row
    separator: str
    row: int  # Counted from 1.


def read_delimited(path: Path, finder: HeaderFinder, encoding: str) -> Rows:
    """The header, and then each post. The arguments are those of `formats.read_rows`.

    A row of empty cells is a post, and a blank line is not.
    """
    with reading(path, encoding) as file:
        header = _find_header(lines(file), finder)
    names = header.cells[: width_of(header.cells)]
    yield header.row, names
    number = header.row
    try:
        for number, cells in enumerate(_body_rows(path, encoding, header), header.row + 1):
            if len(cells) < len(names) and not width_of(cells):
                if len(cells) > 1:
                    yield number, [""] * len(names)
            elif not fits(cells, len(names)):
                raise PoikerasError(
                    f"{path}, row {number}: {len(cells)} cells, where the header has {len(names)}. "
                    "A text that holds the separator or a line break needs double quotes "
                    "around it."
                )
            elif not headers.repeats_header(cells, names):
                yield number, cells[: len(names)]
    except csv.Error as error:
        raise PoikerasError(
            f"{path}, row {number + 1}: {error}. Look for a double quote that is not closed, "
            f"or not doubled inside a text. A cell holds at most {MAX_CHARACTERS:,} characters."
        ) from error


def _reader(text: Iterable[str], separator: str, **options: Any) -> Iterator[list[str]]:
    return csv.reader(text, delimiter=separator, skipinitialspace=True, **options)


def _find_header(text: Iterable[str], finder: HeaderFinder) -> Header:
    """Of the separators that give a header, it takes the one that best fits the rows below."""
    top_lines = [line[:MAX_CHARACTERS] for line in islice(text, headers.HEADER_WITHIN_ROWS)]
    found = []
    for separator in SEPARATORS:
        top: list[Row] = []
        with suppress(csv.Error):  # It is reported, with its row, when the table is read.
            top.extend(_reader(top_lines, separator))
        position = finder.find(top)
        if position is None:
            continue
        cells = top[position]
        fitting = [fits(row, width_of(cells)) for row in top[position + 1 :] if row]
        share_fitting = sum(fitting) / len(fitting) if fitting else 1
        merit = (share_fitting, finder.known_names(cells) > 1, -position, len(cells))
        # In a table of one column, a comma can only be part of the text.
        header = Header(cells, separator if len(cells) > 1 else NO_SEPARATOR, position + 1)
        found.append((merit, header))
    if found:
        return max(found, key=lambda candidate: candidate[0])[1]
    first = next((line.strip() for line in top_lines if line.strip()), "")
    if "\0" in first:  # It is UTF-16 with no byte-order mark.
        raise UnicodeError
    raise NoHeader(re.split(f"[{SEPARATORS}]", first) if first else [])


def _body_rows(path: Path, encoding: str, header: Header) -> Iterator[list[str]]:
    """The cells of each row below the header. A TSV takes a first pass, to judge its quotes."""

    def body() -> Iterator[str]:
        with reading(path, encoding) as file:
            text = _with_returns_hidden(lines(file))
            list(islice(_reader(text, header.separator), header.row))  # Skips to the first post.
            yield from text

    is_unquoted = header.separator == "\t" and _quotes_are_text(body(), len(header.cells))
    quoting = csv.QUOTE_NONE if is_unquoted else csv.QUOTE_MINIMAL
    for cells in _reader(body(), header.separator, quoting=quoting, strict=True):
        yield [cell.replace(HIDDEN_RETURN, "\r") for cell in cells]


def _with_returns_hidden(text: Iterator[str]) -> Iterator[str]:
    """In a file whose lines end in "\\n", a lone "\\r" is text. pandas leaves one unquoted."""
    first = next(text, "")
    yield first
    if "\r" in first[-2:]:
        yield from text
    pieces: list[str] = []
    for piece in text:
        if piece.endswith("\r") and len(pieces) < MAX_CHARACTERS:
            pieces.append(piece[:-1] + HIDDEN_RETURN)
        else:
            yield "".join([*pieces, piece])
            pieces = []
    if pieces:
        yield "".join(pieces)


def _quotes_are_text(body: Iterable[str], width: int) -> bool:
    """Whether a TSV was written with no quoting, so that a post may begin with a quote.

    Many programs write such files. They have a whole row on each line, and some quote that no
    CSV writer would leave.
    """
    stray_quote = False
    for line in body:
        if line.strip() and line.count("\t") + 1 != width:
            return False
        if '"' in line and not stray_quote:
            cells = (cell.lstrip(" ") for cell in line.rstrip("\r\n").split("\t"))
            quoted = (cell for cell in cells if cell.startswith('"'))
            stray_quote = not all(map(WELL_QUOTED.fullmatch, quoted))
    return stray_quote
