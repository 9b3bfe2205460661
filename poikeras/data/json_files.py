"""Reading JSON Lines, or a JSON array of objects, an object at a time."""

import json
import re
from collections.abc import Callable, Iterator
from itertools import count
from pathlib import Path
from typing import Any, TextIO

from poikeras.data.headers import HeaderFinder, NoHeader, Rows
from poikeras.data.text_files import MAX_LINE, lines, reading
from poikeras.errors import PoikerasError

BLOCK = 65_536  # Characters.
SPACE = re.compile(r"\s*")
ITEM_END = re.compile(r"\s*([,\]])")

Items = Iterator[tuple[int, Any]]


class BadItem(Exception):
    """`args` has the row's number, and what is wrong with it."""


def read_json_table(path: Path, finder: HeaderFinder, encoding: str) -> Rows:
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
    """Each object, with the number of its line or of its place in the array."""
    with reading(path, encoding) as file:
        start = file.read(BLOCK)
        if "\0" in start[:2]:
            raise UnicodeError
    items = _array_items if start.lstrip().startswith("[") else _line_items
    with reading(path, encoding) as file:
        try:
            for number, item in items(file, json.JSONDecoder(parse_int=parse_int)):
                if not isinstance(item, dict):
                    raise BadItem(number, "not a JSON object")
                yield number, item
        except BadItem as error:
            number, problem = error.args
            raise PoikerasError(
                f"{path}, row {number}: {problem}. The file must be an array of objects, or have "
                f"a whole object on each line, each of at most {MAX_LINE // 10**6} million "
                "characters."
            ) from None


def _broken(number: int, error: Exception) -> BadItem:
    return BadItem(number, f"broken JSON ({getattr(error, 'msg', 'too deep or too long')})")


def _line_items(file: TextIO, decoder: json.JSONDecoder) -> Items:
    for number, line in enumerate(lines(file), 1):
        try:
            if line.strip():
                yield number, decoder.decode(line)
        except (ValueError, RecursionError) as error:
            raise _broken(number, error) from error


def _array_items(file: TextIO, decoder: json.JSONDecoder) -> Items:
    """Holds a block of the file, and reads on whenever an item runs past its end."""
    text, at = file.read(BLOCK).lstrip().removeprefix("["), 0
    if text.strip() == "]":
        return
    for number in count(1):
        while True:
            try:
                item, end = _item_at(text, at, decoder)
                break
            except (ValueError, RecursionError) as error:
                rest = text[at:]
                more = file.read(max(BLOCK, len(rest))) if len(rest) < MAX_LINE else ""
                if not more:
                    raise _broken(number, error) from error
                text, at = rest + more, 0
        yield number, item
        at = end.end()
        if end[1] == "]":
            if text[at:].strip() or any(line.strip() for line in lines(file)):
                raise BadItem(number + 1, "more follows the end of the array")
            return


def _item_at(text: str, at: int, decoder: json.JSONDecoder) -> tuple[Any, re.Match[str]]:
    """The item, and the comma or bracket after it."""
    space = SPACE.match(text, at)
    item, after = decoder.raw_decode(text, space.end() if space else at)
    end = ITEM_END.match(text, after)
    if not end:
        raise json.JSONDecodeError("Expecting ',' or ']'", text, after)
    return item, end
