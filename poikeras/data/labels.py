"""Labels: which spellings are one class, and the value that the user gave for each class."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Mapping, Sequence

import numpy as np

Label = str | int | float | bool

# Exactly three zeros may be thousands, so `1,000` and `1.000` are not taken for `1`.
WHOLE_WITH_ZEROS = re.compile(r"(?!-?[1-9]\d{0,2}[.,]000$)(-?\d+)[.,]0+")
PLAIN_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,18})(\.[0-9]+)?")
TRUTH_VALUES = {"true": True, "false": False}


def label_key(label: str) -> str:
    """Labels with one key are one class: case and spaces don't count, and `1.0` is `1`."""
    key = " ".join(unicodedata.normalize("NFKC", label).casefold().split())
    whole = WHOLE_WITH_ZEROS.fullmatch(key)
    return whole[1] if whole else key


def one_spelling(labels: Sequence[str]) -> list[str]:
    counts = Counter(labels)
    chosen: dict[str, str] = {}
    for label in sorted(counts, key=lambda label: (-counts[label], len(label), label)):
        key = label_key(label)
        chosen.setdefault(key, key if key.lstrip("-").isdigit() else " ".join(label.split()))
    spelling = {label: chosen[label_key(label)] for label in counts}
    return [spelling[label] for label in labels]


def plain_value(cell: object, text: str) -> Label:
    """The cell as JSON can store it. A date, or any other type that JSON lacks, is its `text`."""
    value = cell.item() if isinstance(cell, np.generic) else cell
    if isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value)):
        return value
    return text


def commonest_values(
    labels: Sequence[str], classes: Sequence[str], values: Mapping[str, Label]
) -> dict[str, Label]:
    """For each class, the value of its commonest label. `classes` has the class of each label."""
    commonest: dict[str, Label] = {}
    for (name, label), _ in Counter(zip(classes, labels, strict=True)).most_common():
        commonest.setdefault(name, values[label])
    return commonest


def inferred_values(classes: Collection[str]) -> dict[str, Label]:
    """For a file without types: numbers or truth values if all are such, and otherwise text."""
    if all(name.casefold() in TRUTH_VALUES for name in classes):
        return {name: TRUTH_VALUES[name.casefold()] for name in classes}
    if all(PLAIN_NUMBER.fullmatch(name) for name in classes):
        numbers = {name: float(name) if "." in name else int(name) for name in classes}
        # `1.10` and `1.1` are two classes, and would be one number.
        if len(set(numbers.values())) == len(numbers):
            return dict(numbers)
    return {name: name for name in classes}
