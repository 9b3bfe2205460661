"""Columns of numbers, categories, dates and tags, from a table's cells to canonical strings."""

from poikeras.data.metadata.columns import MetadataColumn, describe, split_spec
from poikeras.data.metadata.giveaway import giveaway_warnings
from poikeras.data.metadata.inference import infer_column
from poikeras.data.metadata.reading import canonical_cells, with_own_convention

__all__ = [
    "MetadataColumn",
    "canonical_cells",
    "describe",
    "giveaway_warnings",
    "infer_column",
    "split_spec",
    "with_own_convention",
]
