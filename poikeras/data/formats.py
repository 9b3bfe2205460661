"""Each kind of table file, as a header and then numbered rows, read a row at a time."""

import csv
import json
import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import Any, TextIO

from poikeras.data.limits import MAX_CHARACTERS
from poikeras.errors import PoikerasError, listing

SEPARATORS = ",;\t|"
HEADER_WITHIN_ROWS = 20
MAX_JSON_LINE = 50_000_000

Rows = Iterator[tuple[int, Sequence[Any]]]
IsHeader = Callable[[Iterable[Any]], bool]


class NoHeader(Exception):
    """No row holds the key column. `args[0]` has the cells of the first that isn't empty."""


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


def delimited(path: Path, is_header: IsHeader, encoding: str) -> Rows:
    """The header is the first row that `is_header`, which also settles the separator."""
    with reading(path, encoding) as file:
        separator, header_row = _find_header(file, is_header)
        file.seek(0)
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
                        "A text that holds the separator or a line break needs double quotes "
                        "around it."
                    )
                if filled:
                    yield number, cells[:width]
        except csv.Error as error:
            raise PoikerasError(
                f"{path}, row {number + 1}: {error}. Look for a double quote that is not closed, "
                f"or not doubled inside a text. A cell holds at most {MAX_CHARACTERS:,} characters."
            ) from error


def _find_header(file: TextIO, is_header: IsHeader) -> tuple[str, int]:
    lines = list(islice(iter(lambda: file.readline(MAX_CHARACTERS), ""), HEADER_WITHIN_ROWS))
    for number, line in enumerate(lines, 1):
        for separator in SEPARATORS:
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
            if is_header(cells):
                # In a table of one column, a comma can only be part of the text.
                return (separator if len(cells) > 1 else "\x1f"), number
    first = next((line.strip() for line in lines if line.strip()), "")
    if "\0" in first:
        raise UnicodeError
    raise NoHeader(re.split(f"[{SEPARATORS}]", first) if first else [])


def json_objects(
    path: Path, encoding: str | None = None, *, parse_int: Callable[[str], Any] = int
) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each line's object."""
    decoder = json.JSONDecoder(parse_int=parse_int)
    with reading(path, encoding) as file:
        for number, line in enumerate(iter(lambda: file.readline(MAX_JSON_LINE), ""), 1):
            if "\0" in line[:2]:
                raise UnicodeError
            if not line.strip():
                continue
            try:
                content, problem = decoder.decode(line), "not a JSON object"
            except (ValueError, RecursionError) as error:
                content, problem = None, f"broken JSON ({getattr(error, 'msg', 'too deep')})"
            if not isinstance(content, dict):
                raise PoikerasError(
                    f"{path}, row {number}: {problem}. JSON Lines has one whole object on each "
                    f"line, of at most {MAX_JSON_LINE // 10**6} million characters."
                )
            yield number, content


def json_lines(path: Path, is_header: IsHeader, encoding: str) -> Rows:
    # A line may leave out what it lacks, so the columns are known only after a first pass.
    header = list({key: None for _, row in json_objects(path, encoding) for key in row})
    if not is_header(header):
        raise NoHeader(header)
    yield 0, header
    for number, row in json_objects(path, encoding):
        yield number, [row.get(key) for key in header]


def parquet(path: Path, is_header: IsHeader, encoding: str) -> Rows:
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(path.absolute(), pre_buffer=False) as file:
            if not is_header(file.schema_arrow.names):
                raise NoHeader(file.schema_arrow.names)
            yield 0, file.schema_arrow.names
            batches = ([c.to_pylist() for c in batch.columns] for batch in file.iter_batches(256))
            yield from enumerate(chain.from_iterable(zip(*b, strict=True) for b in batches), 1)
    except (pyarrow.ArrowException, OSError, UnicodeError) as error:
        raise PoikerasError(f"{path} is not a whole Parquet file: {error}") from error


def excel(path: Path, is_header: IsHeader, encoding: str) -> Rows:
    """The one sheet that has the header."""
    import openpyxl

    # It warns of styles and extensions that it can't keep, and we read only values.
    warnings.filterwarnings("ignore", module="openpyxl")
    try:
        with (
            closing(openpyxl.load_workbook(path, read_only=True)) as typed,
            closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as computed,
        ):
            tops = {s.title: list(islice(_cells(s, computed), HEADER_WITHIN_ROWS)) for s in typed}
            found = [name for name, top in tops.items() if any(is_header(row) for _, row in top)]
            if len(found) > 1:
                raise PoikerasError(f"{path} has a table on each of {listing(found)}. Keep one.")
            if not found:
                raise NoHeader(next((top[0][1] for top in tops.values() if top), []))
            width = 0
            for number, cells in _cells(typed[found[0]], computed):
                width = width or len(cells) * is_header(cells)
                if width:
                    yield number, (cells + [""] * width)[:width]
    except (PoikerasError, NoHeader):
        raise
    except Exception as error:  # From zipfile, the XML parser or openpyxl itself.
        raise PoikerasError(f"{path} is not a whole, unencrypted Excel file: {error}") from error


def _cells(sheet: Any, computed: Any) -> Iterator[tuple[int, list[Any]]]:
    """A formula gives its result. With none, it is a text that began with "=", and is kept."""
    from openpyxl.utils.escape import unescape

    for each in (sheet, computed[sheet.title]):
        each.reset_dimensions()  # Some programs state them wrongly.
    results = enumerate(computed[sheet.title].iter_rows(), 1)
    for number, row in enumerate(sheet.iter_rows(), 1):
        values = [cell.value for cell in row]
        if any(cell.data_type == "f" for cell in row):
            shown = next(cells for at, cells in results if at == number)
            values = [
                value if cell.value is None or cell.data_type == "e" else cell.value
                for value, cell in zip(values, shown, strict=True)
            ]
        values = [unescape(v) if isinstance(v, str) else "" if v is None else v for v in values]
        if any(str(value).strip() for value in values):
            yield number, values


READERS = {
    ".jsonl": json_lines,
    ".ndjson": json_lines,
    ".json": json_lines,
    ".parquet": parquet,
    ".xlsx": excel,
    ".xlsm": excel,
}


def has_types(path: Path) -> bool:
    """Whether the file can tell the number 1 from the text "1"."""
    return path.suffix.lower() in READERS
