"""One spelling for a category or a tag."""

import re
from collections.abc import Collection
from decimal import Decimal

from poikeras.data.metadata.cells import Cell, tidy_text
from poikeras.data.metadata.columns import TAG_SEPARATOR

JOINERS = "|;,"  # Text is split at the first of these that it has.
YES = "true yes t y wahr ja vrai oui verdadero sí si vero sì verdadeiro sim waar prawda истина да"
NO = "false no f n falsch nein faux non falso não onwaar nee fałsz ложь нет"
BOOLEAN_WORDS = dict.fromkeys(YES.split(), "true") | dict.fromkeys(NO.split(), "false")
BOOLEANS = BOOLEAN_WORDS | {"1": "true", "0": "false"}
NUMERAL = re.compile(r"-?\d+(?:[.,]\d+)?")


def category(cell: Cell) -> str:
    """In lower case. A numeral loses the zeros that a spreadsheet would drop."""
    text = format(cell, "f") if isinstance(cell, Decimal) else str(cell)
    if NUMERAL.fullmatch(text):
        text = format(Decimal(text.replace(",", ".")), "f")
        return text.rstrip("0").rstrip(".") if "." in text else text
    return text.casefold().replace(TAG_SEPARATOR, "/")


def are_booleans(categories: Collection[str]) -> bool:
    """Whether these distinct values are yes and no, with at most one other, such as "unknown"."""
    meanings = {BOOLEAN_WORDS[one] for one in categories if one in BOOLEAN_WORDS}
    others = sum(one not in BOOLEAN_WORDS for one in categories)
    return not others or (others == 1 and len(meanings) == 2)


def tags(cell: Cell) -> list[str]:
    """The distinct items of a list or of joined text, spelt as categories, and sorted."""
    if isinstance(cell, Decimal):
        return [category(cell)]
    if isinstance(cell, str):
        joiner = next((one for one in JOINERS if one in cell), TAG_SEPARATOR)
        cell = tuple(map(tidy_text, cell.split(joiner)))
    return sorted({category(item) for item in cell if item})
