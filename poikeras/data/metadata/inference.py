"""Deciding from the training cells how a column is read."""

import random
import re

import pandas as pd

from poikeras.data.metadata.categories import are_booleans, category, tags
from poikeras.data.metadata.cells import Cell, Cells, tidy_cells
from poikeras.data.metadata.columns import CONVENTIONS, OVERRIDES, MetadataColumn
from poikeras.data.metadata.conventions import READERS, readings_of
from poikeras.errors import PoikerasError, require_choice

SAMPLE = 1000  # Cells that decide the kind. All are then checked against it.
NEARLY_ALL = 0.9
FEWEST_TO_JUDGE = 20  # Fewer cells may all differ by chance.
JOINED_SHARE = 0.1  # Of the cells, for text to count as joined tags.
WORDS_A_TAG = 4
ID_HEADER = re.compile(r"(?:^|[\W_])[iI][dD]$|[a-z]I[dD]$")
ID_DIGITS = 16  # No count or measure has so many.
SETTLING = {"number": ("point", "comma"), "date": ("dmy", "mdy")}


def infer_column(name: str, kind: str | None, cells: pd.Series, source: str) -> MetadataColumn:
    """Finds a column's kind and convention, and refuses one that is ambiguous.

    Args:
        name: Its header.
        kind: The user's override, from `split_spec`.
        cells: The whole column, as a reader gives it. The index is the row's number.
        source: The table's name, for messages.
    """
    tidy = tidy_cells(name, cells, source)
    if not any(cell != () for cell in tidy.first_rows):
        raise PoikerasError(f"{source}: the column {name!r} is blank in every row. Leave it out.")
    kind = kind or _likeliest_kind(tidy)
    require_choice("kind", kind, OVERRIDES)
    kind, _, given = kind.partition("-")
    if kind in READERS:
        return MetadataColumn(name, kind, _convention(tidy, kind, given))
    is_boolean = kind == "category" and are_booleans(set(map(category, tidy.first_rows)))
    return MetadataColumn(name, kind, "boolean" if is_boolean else "")


def _likeliest_kind(cells: Cells) -> str:
    filled = [cell for cell in cells.values if cell != ""]
    sample = random.Random(0).sample(filled, min(len(filled), SAMPLE))
    all_differ = len(filled) >= FEWEST_TO_JUDGE and len(cells.first_rows) > NEARLY_ALL * len(filled)
    if sum(isinstance(cell, tuple) for cell in sample) >= JOINED_SHARE * len(sample):
        return "tags"
    for kind, read in READERS.items():
        if 2 * sum(bool(read(cell)) for cell in sample) > len(sample):
            if kind == "number" and all_differ and _are_ids(cells.name, sample):
                raise _distinct_values(cells, f"If they are quantities, use {cells.name}:number.")
            return kind
    if _are_joined_tags(sample):
        return "tags"
    if all_differ:
        remedy = f"Name a text with --text-column, or insist with {cells.name}:category or :tags."
        raise _distinct_values(cells, remedy)
    return "category"


def _are_ids(name: str, sample: list[Cell]) -> bool:
    are_long = all(str(cell).isdigit() and len(str(cell)) >= ID_DIGITS for cell in sample)
    return are_long or bool(ID_HEADER.search(name))


def _are_joined_tags(sample: list[Cell]) -> bool:
    """Whether the cells split into short pieces that recur in different company."""
    lists = [tags(cell) for cell in sample]

    pieces = [item for items in {*map(tuple, lists)} for item in items]
    words = sum(len(piece.split()) for piece in pieces)
    return (
        sum(len(items) > 1 for items in lists) >= JOINED_SHARE * len(sample)
        and 3 * len(set(pieces)) <= 2 * len(pieces)
        and words <= WORDS_A_TAG * len(pieces)
    )


def _distinct_values(cells: Cells, remedy: str) -> PoikerasError:
    problem = "looks like an id or free text: nearly all of the column's values are distinct."
    return cells.error(next(iter(cells.first_rows)), f"{problem} {remedy}")


def _convention(cells: Cells, kind: str, given: str) -> str:
    readings = readings_of(cells, kind)
    readings.require_readable(
        f"Correct it or leave it blank, or read the whole column with {cells.name}:category."
    )
    proven = readings.proven()
    if given and proven not in ("", given):
        cell = next(cell for cell, fits in readings.meanings.items() if given not in fits)
        raise cells.error(cell, f"is not a {kind} {CONVENTIONS[given]}, as was asked.")
    if not given and not proven:
        overrides = " or ".join(f"{cells.name}:{kind}-{one}" for one in SETTLING[kind])
        readings.require_unambiguous(f"Say which with {overrides}.")
    return given or proven
