"""What is known of a metadata column, how a user names one, and how a run describes it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from poikeras.data.headers import column_key
from poikeras.errors import PoikerasError

MAX_COLUMNS = 64
FIELD_SEPARATOR = "\t"
TAG_SEPARATOR = "|"
KINDS = ("number", "category", "date", "tags")
OVERRIDES = (*KINDS, "number-point", "number-comma", "date-dmy", "date-mdy")
CONVENTIONS = {
    "point": "with a decimal point",
    "comma": "with a decimal comma",
    "dmy": "with the day first",
    "mdy": "with the month first",
    "boolean": "true or false",
}


@dataclass(frozen=True)
class MetadataColumn:
    """How a column is read. It holds no cell's content.

    Attributes:
        name: The table's header.
        kind: One of `KINDS`.
        convention: One of `CONVENTIONS`, or empty if no training cell depended on one.
    """

    name: str
    kind: str
    convention: str = ""


def split_spec(spec: str, headers: Collection[str]) -> tuple[str, str | None]:
    """The column's name, and one of `OVERRIDES` if the user gave one.

    Args:
        spec: Such as "price" or "zip:category".
        headers: The table's. One that itself has a colon is taken whole.
    """
    keys = {column_key(header) for header in headers}
    name, colon, ending = spec.rpartition(":")
    if not colon or column_key(spec) in keys:
        return spec, None
    kind = ending.strip().casefold()
    if kind in OVERRIDES:
        return name, kind
    if column_key(name) in keys:
        raise PoikerasError(
            f"Unknown kind {ending!r} in {spec!r}. Choose from: {', '.join(OVERRIDES)}."
        )
    return spec, None


def describe(column: MetadataColumn, canonical: Sequence[str]) -> str:
    """One line on how a column was read.

    Args:
        column: The column.
        canonical: Its cells, from `canonical_cells`.
    """
    filled = [cell for cell in canonical if cell]
    facts = [column.kind if column.kind == "tags" else f"a {column.kind}"]
    if column.convention:
        facts.append(CONVENTIONS[column.convention])
    if filled and column.kind == "number":
        values = [float(cell) for cell in filled]
        facts.append(f"from {min(values):.10g} to {max(values):.10g}")
    elif filled and column.kind == "date":
        facts.append(f"from {min(filled)[:10]} to {max(filled)[:10]}")
    else:
        distinct = {item for cell in filled for item in cell.split(TAG_SEPARATOR)}
        facts.append(f"{len(distinct):,} distinct")
    blanks = (len(canonical) - len(filled)) / max(len(canonical), 1)
    facts.append("under 1% blank" if 0 < blanks < 0.01 else f"{blanks:.0%} blank")
    return f"{column.name}: {', '.join(facts)}"
