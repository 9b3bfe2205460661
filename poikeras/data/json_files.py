"""Reading JSON Lines, or a JSON array of objects, an object at a time.

pandas rounds long ids in a column with gaps, pyarrow refuses a column of mixed types, and ijson
refuses the `NaN` that Python writes, so the standard library's decoder reads each object.
"""

import json
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TextIO

from poikeras.data.headers import HeaderFinder, NoHeader, Rows
from poikeras.data.text_files import MAX_LINE, lines, reading
from poikeras.errors import PoikerasError

BLOCK = 65_536  # Characters.
NOT_SPACE = re.compile(r"\S")
ITEM_END = re.compile(r"\s*([,\]])")


def read_json_table(path: Path, finder: HeaderFinder, encoding: str) -> Rows:
    """The header, and then each post. The arguments are those of `formats.read_rows`."""
    # An object may leave out what it lacks, so the columns are known only after a first pass.
    header = list({key: None for _, row in json_objects(path, encoding) for key in row})
    if not finder.has_key(header):
        raise NoHeader(header)
    yield 0, header
    for number, row in json_objects(path, encoding):
        yield number, [row.get(key) for key in header]


def json_objects(
    path: Path, encoding: str | None = None, *, parse_int: Callable[[str], Any] = int
) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each object, with the number of its line or of its place in the array.

    Args:
        path: The file, which may be compressed.
        encoding: As for `text_files.reading`.
        parse_int: Makes the value of each whole number, from its digits.
    """
    decoder = json.JSONDecoder(parse_int=parse_int)
    with reading(path, encoding) as file:
        start = file.read(BLOCK)
        if "\0" in start[:2]:  # It is UTF-16 with no byte-order mark.
            raise UnicodeError
    read_items = _array_items if start.lstrip().startswith("[") else _line_items
    with reading(path, encoding) as file:
        for number, item in read_items(path, file, decoder):
            if not isinstance(item, dict):
                raise _refusal(path, number, "not a JSON object")
            yield number, item


def _refusal(path: Path, number: int, problem: str | Exception) -> PoikerasError:
    if isinstance(problem, Exception):
        problem = f"broken JSON ({getattr(problem, 'msg', 'too deep or too long')})"
    return PoikerasError(
        f"{path}, row {number}: {problem}. The file must be an array of objects, or have a whole "
        f"object on each line, each of at most {MAX_LINE // 10**6} million characters."
    )


def _line_items(path: Path, file: TextIO, decoder: json.JSONDecoder) -> Iterator[tuple[int, Any]]:
    for number, line in enumerate(lines(file), 1):
        try:
            if line.strip():
                yield number, decoder.decode(line)
        except (ValueError, RecursionError) as error:
            raise _refusal(path, number, error) from error


def _array_items(path: Path, file: TextIO, decoder: json.JSONDecoder) -> Iterator[tuple[int, Any]]:
    """Holds a block of the file, and reads on whenever an item runs past its end."""
    text = file.read(BLOCK).lstrip().removeprefix("[")
    position, number = 0, 1
    if text.strip() == "]":
        return
    while True:
        try:
            item, end = _item_at(text, position, decoder)
        except (ValueError, RecursionError) as error:
            rest = text[position:]
            more = file.read(max(BLOCK, len(rest))) if len(rest) < MAX_LINE else ""
            if not more:
                raise _refusal(path, number, error) from error
            text, position = rest + more, 0
        else:
            yield number, item
            position, number = end.end(), number + 1
            if end[1] == "]":
                break
    if text[position:].strip() or any(line.strip() for line in lines(file)):
        raise _refusal(path, number, "more follows the end of the array")


def _item_at(text: str, start: int, decoder: json.JSONDecoder) -> tuple[Any, re.Match[str]]:
    """The item, and the comma or bracket after it."""
    first = NOT_SPACE.search(text, start)
    item, after = decoder.raw_decode(text, first.start() if first else len(text))
    end = ITEM_END.match(text, after)
    if not end:
        raise json.JSONDecodeError("Expecting ',' or ']'", text, after)
    return item, end
