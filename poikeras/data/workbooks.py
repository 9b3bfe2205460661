"""Reading Excel workbooks, a row at a time.

openpyxl is used directly, since `pandas.read_excel` blanks posts such as "=) nice" and "#N/A".
"""

import re
import warnings
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any

from poikeras.data import headers
from poikeras.data.headers import HeaderFinder, NoHeader, Row, Rows, width_of
from poikeras.errors import PoikerasError, listing

# A workbook stores what XML can't hold as `_xHHHH_`, and so also an underscore that looks like one.
ESCAPED = re.compile(r"_x(00[01][0-9A-F]|005F|FFF[EF])_", re.IGNORECASE)
CELL_REFERENCE = re.compile(r"\b[A-Z]{1,3}\$?(\d+)\b")


class Uncomputed(str):
    """A formula over its own row that has no stored result, since no spreadsheet has run it."""


def read_workbook(path: Path, finder: HeaderFinder, encoding: str) -> Rows:
    """The header, and then each post, of the one sheet that has the header.

    The arguments are those of `formats.read_rows`.
    """
    import openpyxl

    # It warns of styles and extensions that it can't keep, and we read only values.
    warnings.filterwarnings("ignore", module="openpyxl")
    try:
        with (
            closing(openpyxl.load_workbook(path, read_only=True)) as book,
            closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as computed,
        ):
            tops = {sheet.title: _top_rows(_rows(sheet, computed)) for sheet in book.worksheets}
            name, position = _find_header(path, tops, finder)
            yield from _table(islice(_rows(book[name], computed), position, None))
    except PoikerasError, NoHeader:
        raise
    except Exception as error:  # From zipfile, the XML parser or openpyxl itself.
        raise PoikerasError(f"{path} is not a whole, unencrypted Excel file: {error}") from error


def count_sheets(path: Path) -> int:
    """The number of sheets in a workbook that `read_workbook` can open."""
    import openpyxl

    with closing(openpyxl.load_workbook(path, read_only=True)) as book:
        return len(book.sheetnames)


def _find_header(path: Path, tops: dict[str, list[Row]], finder: HeaderFinder) -> tuple[str, int]:
    """The name of the sheet that has the header, and the header's position in it."""
    positions = {name: finder.find(top) for name, top in tops.items()}
    found = {name: position for name, position in positions.items() if position is not None}
    if len(found) > 1:
        raise PoikerasError(f"{path} has a table on each of {listing(found)}. Keep one.")
    if not found:
        trimmed = (row[: width_of(row)] for top in tops.values() for row in top)
        raise NoHeader(next(filter(None, trimmed), []))
    return found.popitem()


def _padded(row: Row, width: int) -> Row:
    return [*row, *[""] * width][:width]


def _top_rows(rows: Rows) -> list[Row]:
    """The rows that may hold the header, all of one length."""
    top: list[Row] = []
    filled = 0
    for _, row in rows:
        if filled == headers.HEADER_WITHIN_ROWS:
            break
        top.append(row)
        filled += bool(row)
    width = max(map(width_of, top), default=0)
    return [_padded(row, width) if row else row for row in top]


def _table(rows: Rows) -> Rows:
    number, header = next(rows)
    header = header[: width_of(header)]
    yield number, header
    for number, row in rows:
        cells = _padded(row, len(header))
        if row and not headers.repeats_header(cells, header):
            yield number, cells


def _rows(sheet: Any, computed: Any) -> Rows:
    """Every row. One in which nothing was written has no cells, unlike one of empty texts.

    `sheet` has the formulas, and the workbook `computed` has their stored results.
    """
    for each in (sheet, computed[sheet.title]):
        each.reset_dimensions()  # Some programs state them wrongly.
    results = enumerate(computed[sheet.title].iter_rows(), 1)
    for number, row in enumerate(sheet.iter_rows(), 1):
        values = [cell.value for cell in row]
        if any(cell.data_type == "f" for cell in row):
            computed_row = next(cells for other, cells in results if other == number)
            values = [
                _formula_value(cell, result) if cell.data_type == "f" else cell.value
                for cell, result in zip(row, computed_row, strict=True)
            ]
        cells = list(map(_unescaped, values))
        is_written = width_of(cells) or any(cell.data_type in ("s", "inlineStr") for cell in row)
        yield number, cells if is_written else []


def _formula_value(cell: Any, result: Any) -> Any:
    """A formula's result. pandas and Excel also take a post such as "=) nice" for a formula."""
    formula = str(getattr(cell.value, "text", cell.value))  # An array formula is an object.
    rows_used = CELL_REFERENCE.findall(formula)
    if result.data_type == "str":  # Its result is an empty text.
        return ""
    if result.value is None:
        return Uncomputed(formula) if str(cell.row) in rows_used else formula
    uses_cells = bool(rows_used) or "[" in formula  # A bracket names a column of a table.
    if result.data_type == "e":  # Such as #N/A, from a look-up that found nothing.
        return "" if uses_cells else formula
    # XlsxWriter runs no formula, and stores 0 as the result of each.
    is_placeholder = result.data_type == "n" and result.value == 0
    return formula if is_placeholder and not uses_cells else result.value


def _unescaped(value: Any) -> Any:
    if isinstance(value, str) and "_x" in value:
        return ESCAPED.sub(lambda match: chr(int(match[1], 16)), value)
    return "" if value is None else value
