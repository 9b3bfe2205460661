"""What can be read only from a whole labelled table: its labels, and its metadata's kinds."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import pandas as pd

from poikeras.data import labels, metadata
from poikeras.data.cells import read_cells
from poikeras.data.labels import ANSWER_SEPARATOR, Label
from poikeras.data.metadata.columns import FIELD_SEPARATOR
from poikeras.data.schema import Schema
from poikeras.errors import PoikerasError


def read_labels(
    cells: pd.Series, source: str, schema: Schema | None, separator: str | None, *, has_types: bool
) -> tuple[list[str], dict[str, Label], bool]:
    """Each row's label, the value that was given for each class, and whether there are several.

    Several labels are in one string, as `join_labels` makes it.

    Args:
        cells: The column, as its file has it.
        source: The table's name, for messages.
        schema: That of the model which the labels are for, if it has been trained.
        separator: What joins several labels, in a cell that is no list.
        has_types: Whether the file can tell the number 1 from the text "1".
    """
    if schema and separator and not schema.several_labels:
        raise PoikerasError("This model gives one label a post, so --label-separator can't apply.")
    if schema is None or schema.several_labels:
        separator = separator or (schema.label_separator if schema else None)
        sets = labels.label_sets(cells, source, separator, expected=schema is not None)
        if sets is not None:
            classes = {name for joined in set(sets) - {""} for name in labels.split_labels(joined)}
            return sets, labels.inferred_values(classes), True
    texts = read_cells(cells, source, "label").tolist()
    names = labels.one_spelling(texts)
    if not has_types:
        return names, labels.inferred_values(set(names) - {""}), False
    values = {text: labels.plain_value(cell, text) for text, cell in zip(texts, cells, strict=True)}
    return names, labels.commonest_values(texts, names, values), False


def label_texts(truth: np.ndarray, classes: Sequence[str]) -> np.ndarray:
    """From class numbers, or from indicators, to the answers that a right model would give."""
    names = np.array(classes, object)
    return np.array([ANSWER_SEPARATOR.join(np.atleast_1d(names[row])) for row in truth], object)


def with_metadata_kinds(
    schema: Schema, cells: dict[tuple[str, Any], pd.Series], source: str
) -> Schema:
    """`cells` has each column, by its name and the kind that the user gave it, if any."""
    columns = [metadata.infer_column(*named, own, source) for named, own in cells.items()]
    return replace(schema, metadata=[asdict(column) for column in columns])


def with_own_conventions(schema: Schema, cells: list[pd.Series], source: str) -> Schema:
    """A table that proves another decimal mark or order of dates than the model's keeps its own."""
    columns = [metadata.MetadataColumn(**column) for column in schema.metadata]
    own = [metadata.with_own_convention(*pair, source) for pair in zip(columns, cells, strict=True)]
    return replace(schema, metadata=[asdict(column) for column in own])


def metadata_values(schema: Schema, cells: list[pd.Series], source: str) -> list[str]:
    """What a model's input `metadata` takes for each row. It is empty if every field is."""
    columns = [metadata.MetadataColumn(**column) for column in schema.metadata]
    fields = [metadata.canonical_cells(*pair, source) for pair in zip(columns, cells, strict=True)]
    return [FIELD_SEPARATOR.join(row) if any(row) else "" for row in zip(*fields, strict=True)]
