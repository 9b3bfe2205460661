"""Writing a table, piece by piece, in the format that its file's name says. Text stays text.

pandas writes CSV, and pyarrow Parquet. JSON and workbooks are written a row at a time, since
`to_json` rounds small scores, and `to_excel` turns a post such as "=) nice" into a formula.
"""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import pandas as pd

from poikeras.data.formats import BINARY, WORKBOOKS
from poikeras.data.text_files import COMPRESSIONS, format_suffix, is_compressed, opener
from poikeras.errors import PoikerasError
from poikeras.files import staged

FORMULA = re.compile(r"(?![-+]?\d+(\.\d+)?$)'*\s*[-+=@]")
NEEDS_ESCAPE = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4})")
SHEET_ROWS = 1_048_576
SHEET_COLUMNS = 16_384
CELL_CHARACTERS = 32_767
LARGER_FORMATS = "Write .csv or .parquet instead."

Pieces = Iterable[pd.DataFrame]


def write_table(table: pd.DataFrame, path: Path) -> None:
    """Writes `table`, without its index. `path` is replaced only once the file is whole."""
    require_room(path, rows=len(table), columns=len(table.columns))
    write_pieces([table], path)


def write_pieces(pieces: Pieces, path: Path) -> None:
    """As `write_table`, for one or more `pieces` of a table that have the same columns."""
    require_writable(path)
    with staged(path) as draft, opener(path)(draft, "wb") as file:
        WRITERS[format_suffix(path)](pieces, file)


def require_writable(path: Path) -> None:
    """Refuses a name that promises a format which we don't write."""
    suffix = format_suffix(path)
    if suffix not in WRITERS or (suffix in BINARY and is_compressed(path)):
        raise PoikerasError(
            f"{path}: a table can't be written under that name. End it in one of "
            f"{', '.join(filter(None, WRITERS))}. A text format may be followed by one of "
            f"{', '.join(COMPRESSIONS)}."
        )


def require_room(path: Path, *, rows: int, columns: int, texts: Iterable[str] = ()) -> None:
    """Refuses a table that is too large for the file, which happens only with a workbook.

    Args:
        path: The file that will be written.
        rows: The number of rows, without the header.
        columns: The number of columns.
        texts: Cells that may be too long.
    """
    if format_suffix(path) not in WORKBOOKS:
        return
    if rows >= SHEET_ROWS or columns > SHEET_COLUMNS:
        raise PoikerasError(
            f"{path}: a sheet holds at most {SHEET_ROWS - 1:,} rows below its header, and "
            f"{SHEET_COLUMNS:,} columns. {LARGER_FORMATS}"
        )
    for text in texts:
        _cell_text(text)


def escape_formula(cell: object) -> object:
    """Puts an apostrophe before a string that a spreadsheet would run as a formula."""
    return f"'{cell}" if isinstance(cell, str) and FORMULA.match(cell) else cell


def unescape_formula(cell: str) -> str:
    """Undoes `escape_formula`, so that a table which poikeras wrote reads back as it was."""
    return cell[1:] if cell.startswith("'") and FORMULA.match(cell[1:]) else cell


def format_table(table: pd.DataFrame, *, header: bool = True, separator: str = ",") -> str:
    """The table as delimited text, in which no cell would run as a formula.

    Args:
        table: Its index is left out.
        header: Whether the first line has the columns' names.
        separator: What stands between cells.
    """
    words = {
        name: table[name].map(escape_formula) for name in table.select_dtypes(exclude="number")
    }
    # With "\n" as the line's end, Python's writer would leave a lone "\r" in a text unquoted.
    table = table.assign(**words).rename(columns=escape_formula)
    lines = table.to_csv(index=False, header=header, sep=separator, lineterminator="\r\n")
    return re.sub(r'("[^"]*")|\r(\n)', r"\1\2", lines)  # "\r\n" becomes "\n", outside quotes.


def _write_delimited(pieces: Pieces, file: BinaryIO, separator: str = ",") -> None:
    for number, piece in enumerate(pieces):
        file.write(format_table(piece, header=not number, separator=separator).encode())


def _records(pieces: Pieces) -> Iterator[dict[str, Any]]:
    """Each row as plain values, with `None` in its gaps."""
    for piece in pieces:
        # Going through text keeps a float32 of 0.1 from becoming 0.10000000149.
        shortest = {
            name: piece[name].astype(str).astype(float) for name in piece.select_dtypes("float32")
        }
        plain = piece.assign(**shortest).astype(object)
        yield from plain.where(plain.notna(), None).to_dict("records")


def _json_objects(pieces: Pieces) -> Iterator[bytes]:
    return (json.dumps(record, ensure_ascii=False).encode() for record in _records(pieces))


def _write_json_lines(pieces: Pieces, file: BinaryIO) -> None:
    file.writelines(line + b"\n" for line in _json_objects(pieces))


def _write_json_array(pieces: Pieces, file: BinaryIO) -> None:
    file.write(b"[")
    for number, line in enumerate(_json_objects(pieces)):
        file.write((b",\n" if number else b"\n") + line)
    file.write(b"\n]\n")


def _write_parquet(pieces: Pieces, file: BinaryIO) -> None:
    import pyarrow.parquet

    tables = (pyarrow.Table.from_pandas(piece, preserve_index=False) for piece in pieces)
    first = next(tables)
    with pyarrow.parquet.ParquetWriter(file, first.schema) as writer:
        for table in chain([first], tables):
            writer.write_table(table.cast(first.schema))


def _write_workbook(pieces: Pieces, file: BinaryIO, *, macro_enabled: bool = False) -> None:
    import openpyxl
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.xml.constants import XLSM, XLSX

    class Workbook(openpyxl.Workbook):
        mime_type = XLSM if macro_enabled else XLSX  # Excel refuses one that belies its name.

    def cell(value: object) -> object:
        if not isinstance(value, str):
            return value
        text = WriteOnlyCell(sheet, _cell_text(value))
        text.data_type = "s"  # Or "=1+1" would be a formula, and "#N/A" an error.
        return text

    book = Workbook(write_only=True)
    sheet = book.create_sheet()
    for number, piece in enumerate(pieces):
        if number == 0:
            sheet.append([cell(name) for name in piece.columns])
        for record in _records([piece]):
            sheet.append([cell(value) for value in record.values()])
    book.save(file)


def _cell_text(text: str) -> str:
    """The text as a workbook stores it. One that is too long for a cell is refused."""
    escaped = NEEDS_ESCAPE.sub(lambda match: f"_x{ord(match[0]):04X}_", text)
    if len(escaped) > CELL_CHARACTERS:
        raise PoikerasError(
            f"A workbook's cell holds at most {CELL_CHARACTERS:,} characters, and the text that "
            f"begins {text[:40]!r} has more. {LARGER_FORMATS}"
        )
    return escaped


WRITERS: dict[str, Callable[[Pieces, BinaryIO], None]] = {
    "": _write_delimited,
    ".csv": _write_delimited,
    ".txt": _write_delimited,
    ".tsv": partial(_write_delimited, separator="\t"),
    ".jsonl": _write_json_lines,
    ".ndjson": _write_json_lines,
    ".json": _write_json_array,
    ".parquet": _write_parquet,
    ".xlsx": _write_workbook,
    ".xlsm": partial(_write_workbook, macro_enabled=True),
}
