"""Cells that hold a list, as an object or as the text that a program printed.

One scanner reads every spelling in linear time. `ast.literal_eval` would join the items of NumPy's
`['a' 'b']`, and refuse `nan`, `null` and curly quotes.
"""

import ast
import json
import re
from collections.abc import Iterable
from contextlib import suppress

import numpy as np
import pandas as pd

COLLECTIONS = (list, tuple, set, frozenset, np.ndarray)
NESTED = "it holds a list or a mapping inside a list"
CLOSERS = {"[": "]", "(": ")", "{": "}"}

# A curly quote may be an apostrophe, so it ends an item only before a comma, an item or the end.
ITEM = re.compile(
    r"""
    (?P<wrapper> np\.\w{1,12}\( )?
    (?: u? (?P<quoted> "(?:[^"\\]++|\\.)*+" | '(?:[^'\\]++|\\.)*+' )
      | [“”„«] (?P<double> .*? ) [“”»"] (?= \s*+ (?:,|\Z) | \s++ [“„«‘‚] )
      | [‘’‚] (?P<single> .*? ) [‘’'] (?= \s*+ (?:,|\Z) | \s++ [“„«‘‚] )
      | (?P<number> -? (?:0|[1-9][0-9]{0,99}) (?:\.[0-9]*+)? (?:[eE][-+]?[0-9]{1,3})? )
      | (?P<truth> [Tt]rue | [Ff]alse )
      | None | null | nan | NaN | <NA>
    )
    (?(wrapper) \) )
    (?: \s*+ , \s*+ | \s++ | \Z )
    """,
    re.VERBOSE | re.DOTALL,
)
INNER_LIST = re.compile(r"""[\[({][\[({\s]*+["'“”„«‘’‚\d\])}-]""")
ARRAY = re.compile(r"array\((\[.*\])(?:,\s*+dtype=[^()\[\]]{1,20})?\)", re.DOTALL)
PYTHON_ESCAPES = re.compile(
    r"""(?:[^\\\n\r]++|\\[\\'"nrt]|\\x[0-9a-f]{2}|\\u[0-9a-f]{4}|\\U[0-9a-f]{8})*+"""
)


def listed_items(cell: object) -> list[str] | None:
    """The items of a list, as stripped texts with no blanks or nulls. None for any other cell.

    Args:
        cell: A list, tuple, set or NumPy array, or its text: in JSON, or as Python or NumPy
            prints it, with straight or curly quotes. `[deleted]` and `(none)` are not lists.

    Raises:
        ValueError: If the list holds lists or mappings.
    """
    if isinstance(cell, str):
        values = _printed_values(cell.strip())
        return None if values is None else _texts(values)
    if isinstance(cell, set | frozenset):
        return sorted(_texts(cell))
    if isinstance(cell, list | tuple) or (isinstance(cell, np.ndarray) and cell.ndim):
        return _texts(cell)
    return None


def item_text(value: object) -> str:
    """One value as stripped text, where 1.0 is "1" and a null is blank."""
    if isinstance(value, (*COLLECTIONS, dict)):
        raise ValueError(NESTED)
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    if isinstance(value, float | np.floating) and float(value).is_integer():
        value = int(value)
    return "" if pd.isna(value) else str(value).strip()


def _texts(values: Iterable[object]) -> list[str]:
    return [text for text in map(item_text, values) if text]


def _printed_values(text: str) -> list[object] | None:
    if text == "set()":
        return []
    if array := ARRAY.fullmatch(text):
        text = array[1]
    if not text or CLOSERS.get(text[0]) != text[-1]:
        return None
    inside, position = text[1:-1].strip(), 0
    values: list[object] = []
    while position < len(inside):
        item = ITEM.match(inside, position)
        if not item:
            if INNER_LIST.match(inside, position):
                raise ValueError(NESTED)
            return None
        values.append(_value(item))
        position = item.end()
    is_aside = text[0] == "(" and bool(values) and "," not in inside  # `(1)` is no tuple.
    return None if is_aside else values


def _value(item: re.Match[str]) -> object:
    if number := item["number"]:
        return int(number) if number.lstrip("-").isdigit() else float(number)
    if quoted := item["quoted"]:
        return _unquoted(quoted)
    if truth := item["truth"]:
        return truth.title()
    return item["double"] or item["single"]


def _unquoted(quoted: str) -> str:
    """Backslashes that neither JSON nor Python wrote, as in a typed Windows path, are kept."""
    if "\\" in quoted:
        with suppress(ValueError):
            return json.loads(quoted)
        if PYTHON_ESCAPES.fullmatch(quoted):
            with suppress(ValueError, SyntaxError):
                return ast.literal_eval(quoted)
    return quoted[1:-1]
