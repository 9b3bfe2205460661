"""What each class is, in words, for a model that has few labels or none.

The built-in set, `poi`, describes the POI paper's eight place types. It is model-written, from
general knowledge of Foursquare's top-level categories, without a look at any table of posts.
"""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from poikeras.data.cells import find_column, read_cells
from poikeras.data.headers import is_filled
from poikeras.data.labels import label_key, one_spelling
from poikeras.data.tables import MissingColumn, table_chunks
from poikeras.errors import PoikerasError, listing

type DescriptionSource = str | PathLike[str] | pd.DataFrame | Iterable[Any]

BUILT_IN = {"poi": Path(__file__).with_name("poi_classes.csv")}
LABEL_COLUMNS = ["label", "class", "name"]
DESCRIPTION_COLUMNS = ["description", "descriptions"]
COLUMN_ADVICE = "Give it a header with the columns 'label' and 'description'."
MAX_PHRASES = 100  # Of a class.

PHRASE_END = re.compile(
    r"""
    [;\r\n。！？；、؛؟۔।…]
    | (?<!\d)[,，،] | [,，،](?!\d)  # A comma between digits belongs to a number.
    | [!?]+(?=\s|$)
    | (?<!\b[^\W\d])(?<!\b(?:St|Mt|Dr|Mr|Ms|vs))\.+(?=\s|$)  # Not those of "e.g." or "St.".
    """,
    re.VERBOSE,
)
CAMEL_HUMP = re.compile(r"(?<=[a-zß-öø-ÿ]{2})(?=[A-ZÀ-ÖØ-Þ])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
PLACEHOLDER = re.compile(
    r"true|false|yes|no|(class|label|category|cluster|group|topic|type)([ #-]*\d+|[ -]+[a-z]\d*)"
)


def read_descriptions(
    source: DescriptionSource, *, encoding: str = "utf-8-sig"
) -> dict[str, list[str]]:
    """Each class's descriptions, in the order given. A class with only a name has none.

    Args:
        source: The word "poi"; a table's path or a frame, with the columns `label` and
            `description`; a mapping from names to one description or several; or a list of names.
        encoding: That of a text file with no byte-order mark.
    """
    if isinstance(source, str) and source in BUILT_IN:
        return read_descriptions(BUILT_IN[source])
    if isinstance(source, str | PathLike):
        return _descriptions_in(_read_table(Path(source).expanduser(), encoding), str(source))
    return _descriptions_in(_as_table(source), "The table of classes")


def _read_table(path: Path, encoding: str) -> pd.DataFrame:
    if not path.is_file():
        raise PoikerasError(
            f"There is no table of classes at {path}. Give a file, or {listing(BUILT_IN)} for "
            "the built-in descriptions."
        )
    key_columns = LABEL_COLUMNS + DESCRIPTION_COLUMNS
    try:
        return pd.concat(table_chunks(path, key_columns=key_columns, encoding=encoding))
    except MissingColumn:  # Its own message suggests an option that only posts have.
        raise MissingColumn(f"{path} has no column 'label'. {COLUMN_ADVICE}") from None


def _as_table(source: object) -> pd.DataFrame:
    if isinstance(source, pd.DataFrame):
        return source
    if isinstance(source, pd.Series) and not pd.api.types.is_integer_dtype(source.index):
        rows = list(source.items())  # Its index has the names.
    elif isinstance(source, Mapping):
        rows = list(source.items())
    elif isinstance(source, Iterable) and not isinstance(source, bytes):
        rows = [(name, "") for name in source]
    else:
        raise PoikerasError(
            "Give the classes as a table, a mapping from names to descriptions, or a list of "
            f"names, and not as {type(source).__name__}."
        )
    numbers = range(1, len(rows) + 1)
    return pd.DataFrame(rows, index=numbers, columns=["label", "description"], dtype=object)


def _descriptions_in(table: pd.DataFrame, source: str) -> dict[str, list[str]]:
    rows = _filled_rows(table, source)
    names = one_spelling([label for _, label, _ in rows])
    classes: dict[str, list[str]] = {name: [] for name in names}
    first_uses: dict[str, tuple[object, str]] = {}
    for name, (row, _, description) in zip(names, rows, strict=True):
        if not description:
            continue
        key = label_key(description)
        if key not in first_uses:
            first_uses[key] = row, name
            classes[name].append(description)
        first_row, owner = first_uses[key]
        if owner != name:
            raise PoikerasError(
                f"{source}, row {row}: {name!r} has the same description as {owner!r} in row "
                f"{first_row}. Say what sets the two apart."
            )
    if len(classes) < 2:
        found = f"only the class {listing(classes)}" if classes else "no classes"
        raise PoikerasError(f"{source} has {found}. A model needs two or more to choose from.")
    return classes


def _filled_rows(table: pd.DataFrame, source: str) -> list[tuple[object, str, str]]:
    """Each row's number, label and description. A cell with a list gives a row for each item."""
    labels, descriptions = _find_columns(table, source)
    cells = pd.DataFrame({"label": labels, "description": descriptions}).explode("description")
    labels = read_cells(cells["label"], source, "label")
    descriptions = read_cells(cells["description"], source, "description")
    rows = list(zip(cells.index, labels, descriptions, strict=True))
    for row, label, description in rows:
        if description and not label:
            raise PoikerasError(
                f"{source}, row {row}: the description {description[:60]!r} has no label. "
                "Write the class's name in each of its rows."
            )
    return [(row, label, description) for row, label, description in rows if label]


def _find_columns(table: pd.DataFrame, source: str) -> tuple[pd.Series, pd.Series]:
    labels = find_column(table, source, LABEL_COLUMNS, None)
    descriptions = find_column(table, source, DESCRIPTION_COLUMNS, None)
    headers = list(filter(is_filled, table.columns))
    if labels is None or (descriptions is None and len(headers) > 1):
        missing = "label" if labels is None else "description"
        raise MissingColumn(
            f"{source} has no column {missing!r}. It has {listing(headers) or 'none'}. "
            f"{COLUMN_ADVICE}"
        )
    return labels, pd.Series("", index=labels.index) if descriptions is None else descriptions


def phrases_of(name: str, descriptions: Sequence[str]) -> list[str]:
    """The name in words, each whole description, and then their pieces, without repeats.

    There are at most `MAX_PHRASES`, and it is the last that are left out.
    """
    pieces = [piece for text in descriptions for piece in PHRASE_END.split(text)]
    texts = [text for text in (*descriptions, *pieces) if any(map(str.isalnum, text))]
    phrases: dict[str, str] = {}
    for text in (_in_words(name), *texts):
        phrase = " ".join(text.split())
        phrases.setdefault(label_key(phrase).rstrip(".,;!?。、؟۔।"), phrase)
    return list(phrases.values())[:MAX_PHRASES]


def name_has_words(name: str) -> bool:
    """Whether the name says anything about its class, as `0`, `B2` and `class_3` do not."""
    words = label_key(_in_words(name))
    if PLACEHOLDER.fullmatch(words):
        return False
    letters = [char for char in words if unicodedata.category(char)[0] in "LM"]
    # One Chinese, Japanese or Korean character can be a word.
    has_wide_letter = any(unicodedata.east_asian_width(char) == "W" for char in letters)
    return has_wide_letter or any(a + b in words for a, b in pairwise(letters))


def _in_words(name: str) -> str:
    return " ".join(CAMEL_HUMP.sub(" ", name).replace("_", " ").split()) or name
