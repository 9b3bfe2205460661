"""Files of labels, as `review` writes them and people edit them, applied over a table's own."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from poikeras import progress
from poikeras.data import labels
from poikeras.data.cells import cell_text, find_column
from poikeras.data.labelling import read_labels
from poikeras.data.labels import ANSWER_SEPARATOR, Label, label_key
from poikeras.data.layout import Layout
from poikeras.data.lists import listed_items
from poikeras.data.post_keys import PostKeys, plain_cell
from poikeras.data.tables import MissingColumn, table_chunks
from poikeras.errors import PoikerasError, listing
from poikeras.files import StrPath

SUSPECT, UNLABELLED = "suspect", "unlabelled"  # The reasons for which `review` lists a post.
ANY_BYTES = "latin-1"  # It reads keys and ASCII labels rightly, whatever a spreadsheet saved.
MOST_NAMED = 30  # Of the new classes.
NEEDED_COLUMNS = "A file of labels needs the column `label`, and either `key` or `id`."


@dataclass(frozen=True)
class LabelFile:
    """`rows` has the raw cells `key`, `id`, `label` and `reason`, under the file's row numbers."""

    source: str
    rows: pd.DataFrame
    is_encoding_known: bool


@dataclass(frozen=True)
class GivenLabel:
    """The classes that one row gives its post. `is_list` says that a post may have several."""

    names: list[str]
    is_list: bool
    row: int


def apply_label_files(
    cells: pd.Series, keys: PostKeys, layout: Layout, source: str, *, has_types: bool
) -> pd.Series:
    """The table's raw label `cells`, with those of `layout.labels` over them.

    Args:
        cells: The table's column of labels, which is left as it is.
        keys: Those of the table's posts.
        layout: It has the files, of which later ones win.
        source: The table's name, for messages.
        has_types: Whether the table can tell the number 1 from the text "1".
    """
    separator = layout.label_separator or (layout.schema and layout.schema.label_separator) or None
    texts, values, has_lists = read_labels(
        cells, source, layout.schema, separator, has_types=has_types
    )
    present = [_names(text, is_list=has_lists) for text in texts]
    values.pop("", None)
    spellings = Spellings(values)
    given: dict[int, GivenLabel] = {}
    for file in read_label_files(layout):
        own = _given_labels(file, keys, spellings, separator)
        has_lists = has_lists or _brings_lists(file, own.values(), layout)
        progress.say(_summary(file, own, present, {*spellings.classes, *layout.known_classes}))
        for position, label in own.items():
            present[position] = set(label.names)
        spellings.add(name for label in own.values() for name in label.names)
        given |= own
    values = _with_new_values(values, spellings.classes)
    result = cells.to_numpy(object, copy=True)
    for position, label in given.items():
        if has_lists:
            result[position] = label.names
        else:
            result[position] = values[label.names[0]] if has_types else label.names[0]
    return pd.Series(result, cells.index, dtype=object)


def shown_suspects(keys: PostKeys, layout: Layout) -> np.ndarray:
    """The positions of the posts that any of `layout.labels` lists as a suspect."""
    positions = []
    for file in read_label_files(layout):
        for key, reason in file.rows[["key", "reason"]].to_numpy():
            if plain_cell(reason).casefold() == SUSPECT:
                with suppress(ValueError):  # With no label, a row may name a post that is gone.
                    positions.append(keys.position_of_key(_text_of(key, "key")))
    return np.array(positions, int)


class Spellings:
    """The classes so far. A label that is one of them, spelt another way, takes its spelling."""

    def __init__(self, classes: Iterable[str]) -> None:
        self.classes: set[str] = set()
        self._by_key: dict[str, str] = {}
        self._by_number: dict[str, str] = {}  # A spreadsheet turns the class `01` into `1`.
        self.add(classes)

    def add(self, classes: Iterable[str]) -> None:
        for name in sorted(set(classes) - self.classes):
            self.classes.add(name)
            self._by_key.setdefault(label_key(name), name)
            self._by_number.setdefault(plain_cell(name), name)

    def of(self, name: str) -> str:
        number = plain_cell(name)
        return self._by_key.get(label_key(name)) or (number and self._by_number.get(number)) or name


def read_label_files(layout: Layout) -> Iterator[LabelFile]:
    for number, file in enumerate(layout.labels, 1):
        if isinstance(file, pd.DataFrame):
            source = f"DataFrame {number} of labels"
            yield LabelFile(source, _columns(file.reset_index(drop=True), source, layout), True)
        else:
            yield _read_file(file, layout)


def _read_file(file: StrPath, layout: Layout) -> LabelFile:
    """`review` writes UTF-8, and a spreadsheet saves what it likes."""
    path, names = Path(file).expanduser(), ["label", *layout.names("label")]
    for encoding in ("utf-8", layout.encoding, ANY_BYTES):
        try:
            frames = table_chunks(path, key_columns=names, encoding=encoding)
            rows = pd.concat(_columns(frame, str(path), layout) for frame in frames)
            break
        except MissingColumn:
            raise PoikerasError(f"{path} has no column 'label'. {NEEDED_COLUMNS}") from None
        except PoikerasError as error:
            if encoding is ANY_BYTES or not isinstance(error.__cause__, UnicodeError):
                raise
    return LabelFile(str(path), rows, is_encoding_known=encoding is not ANY_BYTES)


def _columns(frame: pd.DataFrame, source: str, layout: Layout) -> pd.DataFrame:
    names = {"key": ["key"], "reason": ["reason"]}
    names |= {role: [role, *layout.names(role)] for role in ("id", "label")}
    found = {role: find_column(frame, source, own, None) for role, own in names.items()}
    if found["label"] is None or (found["key"] is None and found["id"] is None):
        raise PoikerasError(f"{source} has {listing(frame.columns)}. {NEEDED_COLUMNS}")
    cells = {role: "" if cell is None else cell.astype(object) for role, cell in found.items()}
    return pd.DataFrame(cells, frame.index, dtype=object)


def _given_labels(
    file: LabelFile, keys: PostKeys, spellings: Spellings, separator: str | None
) -> dict[int, GivenLabel]:
    """By the position of the post."""
    given: dict[int, GivenLabel] = {}
    for row, key, post_id, cell in file.rows[["key", "id", "label"]].itertuples():
        try:
            label = _read_label(cell, row, spellings, separator)
            if label is None:
                continue
            if not file.is_encoding_known:
                _require_readable(label, spellings)
            position = _position(_text_of(key, "key"), post_id, keys)
        except ValueError as error:
            raise PoikerasError(f"{file.source}, row {row}: {error}.") from None
        earlier = given.setdefault(position, label)
        if set(map(label_key, earlier.names)) != set(map(label_key, label.names)):
            raise PoikerasError(
                f"{file.source}, rows {earlier.row} and {row} give one post different labels: "
                f"{earlier.names} and {label.names}. Keep one of the rows."
            )
    return given


def _read_label(
    cell: object, row: int, spellings: Spellings, separator: str | None
) -> GivenLabel | None:
    """None for a blank cell."""
    if isinstance(cell, str) and spellings.of(cell) in spellings.classes:
        return GivenLabel([spellings.of(cell)], is_list=False, row=row)  # It may look like a list.
    try:
        names = listed_items(cell)
    except ValueError as error:
        raise ValueError(f"the label can't be read: {error}") from None
    is_list = names is not None
    if names is None:
        text = _text_of(cell, "label").replace(separator or ANSWER_SEPARATOR, ANSWER_SEPARATOR)
        if labels.LIST_START.match(text) and not labels.HALF_OPEN_RANGE.fullmatch(text):
            raise ValueError(f"{text[:60]!r} begins like a list. Write it as Food|Bar")
        names = [name.strip() for name in text.split(ANSWER_SEPARATOR) if name.strip()]
        if not names:
            return None
    return GivenLabel([spellings.of(name) for name in names], is_list or len(names) > 1, row)


def _text_of(cell: object, role: str) -> str:
    try:
        return cell_text(cell, role)
    except ValueError as error:
        raise ValueError(f"the {role} {error}") from None


def _require_readable(label: GivenLabel, spellings: Spellings) -> None:
    for name in label.names:
        if not name.isascii() and name not in spellings.classes:
            raise ValueError(
                f"the file is not UTF-8 text, so the label {name!r} may be misread. "
                "Save it as CSV in UTF-8, or as .xlsx"
            )


def _position(key: str, post_id: object, keys: PostKeys) -> int:
    if key:
        return keys.position_of_key(key)
    text = _text_of(post_id, "id")
    if not text:
        raise ValueError("it has a label, but neither a key nor an id")
    return keys.position_of_id(text)


def _names(text: str, *, is_list: bool) -> set[str] | None:
    """The classes of a label as `read_labels` gives it, or None for an unlabelled post."""
    if not text:
        return None
    return set(labels.split_labels(text)) if is_list else {text}


def _brings_lists(file: LabelFile, given: Iterable[GivenLabel], layout: Layout) -> bool:
    """Whether the file gives several labels to a table that had one a post. It says so."""
    row = next((label.row for label in given if label.is_list), None)
    if row is None:
        return False
    found = f"{file.source}, row {row} has a list of labels"
    if layout.schema:
        raise PoikerasError(f"{found}, and this model gives one label a post.")
    progress.say(f"{found}, so every post may now have several.")
    return True


def _summary(
    file: LabelFile,
    given: dict[int, GivenLabel],
    present: Sequence[set[str] | None],
    classes: set[str],
) -> str:
    known = set(map(labels.label_key, classes))
    added = sum(present[position] is None for position in given)
    same = sum(present[position] == set(label.names) for position, label in given.items())
    summary = (
        f"{file.source}: {added:,} label(s) added, {len(given) - added - same:,} changed, "
        f"and {same:,} left as they were."
    )
    names = [name for label in given.values() for name in label.names]
    new = Counter(
        labels.one_spelling([name for name in names if labels.label_key(name) not in known])
    )
    if not new:
        return summary
    rarest_first = sorted(new, key=lambda name: (new[name], name))
    counts = ", ".join(f"{name!r} ({new[name]:,})" for name in rarest_first[:MOST_NAMED])
    rest = f" and {len(new) - MOST_NAMED:,} more" if len(new) > MOST_NAMED else ""
    return f"{summary} Check the spelling of its new classes: {counts}{rest}."


def _with_new_values(values: dict[str, Label], classes: set[str]) -> dict[str, Label]:
    """New classes are numbers or truth values only where the table's own are."""
    if any(isinstance(value, str) for value in values.values()):
        return {name: values.get(name, name) for name in classes}
    return labels.inferred_values(classes) | values
