"""The kinds of table file, by their names. Each is read as a header and then numbered rows."""

from pathlib import Path

from poikeras.data.delimited import read_delimited
from poikeras.data.headers import HeaderFinder, NoHeader, Rows
from poikeras.data.json_files import read_json_table
from poikeras.data.text_files import format_suffix, is_compressed
from poikeras.data.workbooks import read_workbook
from poikeras.errors import PoikerasError

WORKBOOKS = (".xlsx", ".xlsm")
BINARY = (".parquet", *WORKBOOKS)
OTHER_SPREADSHEETS = (".xls", ".xlsb", ".ods", ".numbers")
ARCHIVES = (".zip", ".tar", ".tgz", ".7z", ".rar", ".zst")
# Small batches and a buffer keep a Parquet file of photos from being read into memory whole.
PARQUET_BATCH_ROWS = 64
PARQUET_BUFFER_BYTES = 1_000_000


def read_rows(path: Path, finder: HeaderFinder, encoding: str) -> Rows:
    """The header, and then each post, in the format that the file's name says.

    Args:
        path: The table's file.
        finder: Tells which row is the header. If none is, `NoHeader` is raised.
        encoding: That of a text file with no byte-order mark.
    """
    suffix = format_suffix(path)
    if suffix in OTHER_SPREADSHEETS:
        raise PoikerasError(f"{path}: save the table as .xlsx, or as CSV in UTF-8.")
    if suffix in ARCHIVES or (suffix in BINARY and is_compressed(path)):
        raise PoikerasError(f"{path}: unpack it, and name the table that it holds.")
    return TYPED_READERS.get(suffix, read_delimited)(path, finder, encoding)


def has_types(path: Path) -> bool:
    """Whether the file can tell the number 1 from the text "1"."""
    return format_suffix(path) in TYPED_READERS


def read_parquet(path: Path, finder: HeaderFinder, encoding: str) -> Rows:
    """The header, and then each post. The arguments are those of `read_rows`."""
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(
            path.absolute(), pre_buffer=False, buffer_size=PARQUET_BUFFER_BYTES
        ) as file:
            if not finder.has_key(file.schema_arrow.names):
                raise NoHeader(file.schema_arrow.names)
            yield 0, file.schema_arrow.names
            rows = (
                row
                for batch in file.iter_batches(PARQUET_BATCH_ROWS, use_threads=False)
                for row in zip(*(column.to_pylist() for column in batch.columns), strict=True)
            )
            yield from enumerate(rows, 1)
    except (pyarrow.ArrowException, OSError, UnicodeError) as error:
        raise PoikerasError(f"{path} is not a whole Parquet file: {error}") from error


TYPED_READERS = {
    ".jsonl": read_json_table,
    ".ndjson": read_json_table,
    ".json": read_json_table,
    ".parquet": read_parquet,
    ".xlsx": read_workbook,
    ".xlsm": read_workbook,
}
