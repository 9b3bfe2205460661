"""Labels: which spellings are one class, and the value that the user gave for each class."""

import json
import math
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence

import numpy as np
import pandas as pd

from poikeras.data.lists import item_text, listed_items
from poikeras.data.workbooks import Uncomputed
from poikeras.errors import PoikerasError, listing

Label = str | int | float | bool

# Exactly three zeros may be thousands, so `1,000` and `1.000` are not taken for `1`.
WHOLE_WITH_ZEROS = re.compile(r"(?!-?[1-9]\d{0,2}[.,]000$)(-?\d+)[.,]0+")
PLAIN_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,18})(\.[0-9]+)?")
TRUTH_VALUES = {"true": True, "false": False}

ANSWER_SEPARATOR = "|"  # Between the labels of one prediction.
USUAL_SEPARATORS = "|;,"
# A bracket and then a quote, a bracket that is never closed, or one around unquoted items.
LIST_START = re.compile(r"""[\[({]\s*+["'“”„«‘’‚]|\[[^\]]*+$|\[[^\],]*+,[^\]]*+\]$""")
HALF_OPEN_RANGE = re.compile(r"\([-+.\de]++, ?[-+.\de]++\]|\[[-+.\de]++, ?[-+.\de]++\)")
AMOUNT = re.compile(
    r"[-+−]?[$€£¥]?\s?(?:\d{1,3}(?:[.,'\s]\d{3})+|\d*)(?:[.,](?P<decimals>\d+))?"
    r"(?<=\d)(?:[eE][-+]?\d+)?\s?[$€£¥%]?"
)
SCALE_STEPS = 21  # A rating has at most this many values, as from 0 to 10 in halves.
FEW_DECIMAL_CODES = 10
MOST_DECIMAL_CODES = 100  # A codebook's classes may be numbered 1.1, 1.2 and so on.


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


def join_labels(names: Iterable[str]) -> str:
    """A post's labels as one string, a JSON list. Equal sets give equal strings, never blank."""
    return json.dumps(sorted(set(names)), ensure_ascii=False)


def split_labels(joined: str) -> list[str]:
    """Undoes `join_labels`. The blank of an unlabelled post has no labels either."""
    return json.loads(joined) if joined else []


def label_sets(
    cells: pd.Series, source: str, separator: str | None, *, expected: bool = False
) -> list[str] | None:
    """Each cell's labels from `join_labels`, or "" if it is blank. None for one label a post.

    Args:
        cells: A whole column of labels as it was read, with row numbers as its index.
        source: The table's name, for messages.
        separator: What stands between the labels of a cell that is no list.
        expected: Whether posts have several labels even if no cell shows it.
    """
    is_asked_for = expected or bool(separator)
    if not is_asked_for and not _has_lists(cells):
        return None
    posts = []
    for row, cell in cells.items():
        try:
            posts.append(_labels_of_cell(cell, separator))
        except ValueError as error:
            raise PoikerasError(f"{source}, row {row}: the label can't be read: {error}.") from None
    _refuse_indicators([names for names in posts if names], source)
    given = [name for names in posts for name in names or ()]
    spelling = dict(zip(given, one_spelling(given), strict=True))
    return [
        "" if names is None else join_labels(map(spelling.__getitem__, names)) for names in posts
    ]


def _has_lists(cells: pd.Series) -> bool:
    # Beside a range such as `(5, 10]`, `[0, 5]` is a range too.
    if any(isinstance(cell, str) and HALF_OPEN_RANGE.fullmatch(cell) for cell in cells):
        return False
    try:
        return any(listed_items(cell) is not None for cell in cells)
    except ValueError:  # A nested list is refused later, with its row.
        return True


def _labels_of_cell(cell: object, separator: str | None) -> list[str] | None:
    """None for a blank cell."""
    if isinstance(cell, dict):
        raise ValueError("it is a mapping, where a list is expected")
    if isinstance(cell, Uncomputed):
        raise ValueError("it is a formula with no stored result. Open the workbook, and save it")
    names = listed_items(cell)
    if names is None:
        text = item_text(cell)
        if not text:
            return None
        if LIST_START.match(text):
            raise ValueError(f"{text[:60]!r} begins like a list. Write it as ['Food', 'Bar']")
        names = _parts(text, separator) if separator else [text]
    for name in names:
        if ANSWER_SEPARATOR in name:
            raise ValueError(
                f"{name[:60]!r} holds {ANSWER_SEPARATOR!r}, which joins the labels of a "
                "prediction. Rename it, or split plain cells there with --label-separator"
            )
    return names


def _parts(text: str, separator: str) -> list[str]:
    return [part.strip() for part in text.split(separator) if part.strip()]


def _refuse_indicators(posts: Sequence[list[str]], source: str) -> None:
    """Lists such as `[0, 1, 0]` would be read as the two labels 0 and 1."""
    lengths = {len(names) for names in posts}
    is_binary = all(name in ("0", "1", "False", "True") for names in posts for name in names)
    if is_binary and len(lengths) == 1 and any(len(set(names)) < len(names) for names in posts):
        raise PoikerasError(
            f"{source}: each label is a list with a 0 or a 1 for every class. "
            "List the names of the post's classes instead, as in ['Food', 'Bar']."
        )


def refuse_continuous(labels: Sequence[str], source: str) -> None:
    """Refuses measurements, counts and prices. Ratings and numbered classes pass.

    Args:
        labels: Each post's one label, or a blank.
        source: The table's name, for the message.
    """
    counts = Counter(label for label in labels if label)
    amounts = [amount for amount in map(AMOUNT.fullmatch, counts) if amount]
    if len(amounts) < 0.9 * len(counts):  # A few words, such as "n/a", may stand among numbers.
        return
    finer_than_halves = sum((one["decimals"] or "").rstrip("0") not in ("", "5") for one in amounts)
    rarely_repeat = len(counts) > counts.total() / 2
    if finer_than_halves > len(amounts) / 2:
        is_continuous = len(amounts) > (FEW_DECIMAL_CODES if rarely_repeat else MOST_DECIMAL_CODES)
    else:
        is_continuous = rarely_repeat and len(amounts) > SCALE_STEPS
    if is_continuous:
        raise PoikerasError(
            f"{source}: the labels are continuous numbers, with {len(counts):,} values in "
            f"{counts.total():,} rows ({listing(counts, 3)}). poikeras predicts classes. Put the "
            "numbers into a few ranges, or name another column with --label-column. "
            "If they are codes of classes, put a letter before each."
        )


def conflict_notice(ids: Iterable[str], texts: Iterable[str], labels: Iterable[str]) -> str | None:
    """Says how many posts come in several rows with different labels, if any do.

    Args:
        ids: Each row's id. Rows with the same id and text are one post.
        texts: Each row's text. Where no id repeats, rows with the same text are one post, unless
            they repeat a label too, as those of a stock caption do.
        labels: Each row's one label, or a blank.
    """
    by_id: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
    by_text: defaultdict[str, list[str]] = defaultdict(list)
    for post_id, text, label in zip(ids, texts, labels, strict=True):
        if label and post_id:
            by_id[post_id, text].append(label)
        if label and text:
            by_text[text].append(label)
    if any(len(own) > 1 for own in by_id.values()):
        count = sum(len(set(own)) > 1 for own in by_id.values())
    else:
        count = sum(len(set(own)) == len(own) > 1 for own in by_text.values())
    if not count:
        return None
    return (
        f"{count:,} post(s) come in several rows with different labels, and the model gives a post "
        "only one. To train on several labels, give each post one row, with a list in the cell, as "
        "in ['Food', 'Bar'], or with Food|Bar and --label-separator '|'."
    )


def separator_notice(labels: Iterable[str]) -> str | None:
    """Says so if classes look like joined labels: their parts are classes, or recur in others.

    Args:
        labels: Each post's one label, or a blank.
    """
    classes = sorted(name for name in set(labels) if not AMOUNT.fullmatch(name))
    for separator in USUAL_SEPARATORS:
        parts = {name: set(map(label_key, _parts(name, separator))) for name in classes}
        uses = Counter(part for own in parts.values() for part in own)
        compound = [name for name in classes if len(parts[name]) > 1]
        joined = [name for name in compound if all(uses[part] > 1 for part in parts[name])]
        if joined and len(joined) >= len(compound) / 3:
            return (
                f"{len(compound):,} class(es) look like several labels, such as "
                f"{listing(joined, 2)}. Each is taken as one class. To train on several labels a "
                f"post, add --label-separator {separator!r}."
            )
    return None
