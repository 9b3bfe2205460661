"""Finding a column that nearly gives the label away on its own."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from poikeras.data.metadata.columns import TAG_SEPARATOR, MetadataColumn

SAMPLE = 10_000
MOST_CLASSES = 200  # The commonest are judged.
FOLDS = 6
BINS = 64
TAGS_A_ROW = 64
FEWEST_ROWS = 20
FEWEST_ERRORS = 5  # Of a blind guess. With fewer, a column could be right by luck.
ERRORS_REMOVED = 0.8
# A tag mirrors a label if it marks this share of the label's rows, and is this much surer than
# chance that a row has it.
MIRROR_RECALL, MIRROR_SURENESS = 0.5, 0.75
MIRRORED_SHARE = 0.25  # Of all the labels that the rows have.


def giveaway_warnings(
    columns: Sequence[MetadataColumn],
    canonical: Sequence[Sequence[str]],
    indicators: np.ndarray,
    groups: np.ndarray | None = None,
) -> list[str]:
    """A message for each column whose values tell the labels of rows that were held out.

    Args:
        columns: Those to judge.
        canonical: For each column, its cells from `canonical_cells`.
        indicators: bool [rows, classes], the labels of each row.
        groups: Each row's group. A row is never judged by others of its own.
    """
    rows = np.random.default_rng(0).permutation(len(indicators))[:SAMPLE]
    labels = np.asarray(indicators[rows], bool)
    labels = labels[:, np.argsort(-labels.sum(axis=0))[:MOST_CLASSES]]
    folds = pd.factorize(rows if groups is None else np.asarray(groups)[rows])[0] % FOLDS
    warnings = []
    for column, cells in zip(columns, canonical, strict=True):
        sample = np.array([cells[row] for row in rows], object)
        if finding := _finding(column.kind, sample, labels, folds):
            warnings.append(
                f"The column {column.name!r} may give the label away: {finding}. Leave it out, "
                "unless it is known before the label is."
            )
    return warnings


def _finding(kind: str, cells: np.ndarray, labels: np.ndarray, folds: np.ndarray) -> str:
    removed = max(_scores(kind, cells, labels, folds))
    if removed >= ERRORS_REMOVED:
        return f"alone, it removes {removed:.0%} of a blind guess's errors on held-out rows"
    if kind == "tags":
        mirrored = _mirrored_labels(cells, labels, folds)
        share = labels[:, mirrored].sum() / max(labels.sum(), 1)
        if share >= MIRRORED_SHARE:
            return f"single tags mirror {mirrored.sum()} of the classes, {share:.0%} of all labels"
    return ""


def _items(cells: np.ndarray) -> pd.Series:
    """Each tag, with its row's position as the index."""
    return pd.Series([cell.split(TAG_SEPARATOR)[:TAGS_A_ROW] for cell in cells]).explode()


def _mirrored_labels(cells: np.ndarray, labels: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """Which classes have one tag that mirrors them in both halves of the rows."""
    items = _items(cells)
    items = items[items != ""]
    rows, (codes, distinct) = items.index.to_numpy(), pd.factorize(items)
    mirrored = np.zeros(labels.shape[1], bool)
    for number, has_label in enumerate(labels.T):
        mirrors = np.ones(len(distinct), bool)
        for half in (folds % 2 == 0, folds % 2 == 1):
            seen = np.bincount(codes, half[rows], len(distinct))
            right = np.bincount(codes, (half & has_label)[rows], len(distinct))
            mirrors &= right >= max(MIRROR_RECALL * has_label[half].sum(), FEWEST_ROWS / 2)
            mirrors &= seen - right < (1 - MIRROR_SURENESS) * seen * (1 - has_label.mean())
        mirrored[number] = mirrors.any()
    return mirrored


def _scores(kind: str, cells: np.ndarray, labels: np.ndarray, folds: np.ndarray) -> Iterator[float]:
    """The share of errors that each view of the column removes."""
    filled = cells != ""
    yield _errors_removed(pd.Series(cells), labels, folds)  # Even a blank may tell.
    if filled.sum() < FEWEST_ROWS:
        return
    values, labels, folds = pd.Series(cells[filled]), labels[filled], folds[filled]
    if kind in ("number", "date"):
        ranks = (values.astype(float) if kind == "number" else values).rank(pct=True)
        bins = min(BINS, len(values) // FOLDS)
        yield _errors_removed((ranks * bins).astype(int), labels, folds)
    yield _errors_removed(_items(cells[filled]), labels, folds)


def _errors_removed(keys: pd.Series, labels: np.ndarray, folds: np.ndarray) -> float:
    """Guesses each label that most rows with one of a row's keys have, in the other folds.

    `keys` has the row's position as its index, once for each of its keys.
    """
    shares = labels.mean(axis=0) if len(labels) else np.zeros(labels.shape[1])
    blind_errors = (labels != (shares > 0.5)).sum()
    if len(labels) < FEWEST_ROWS or blind_errors < FEWEST_ERRORS:
        return 0
    rows, (codes, distinct) = keys.index.to_numpy(), pd.factorize(keys)
    cells = codes * FOLDS + folds[rows]

    def in_other_folds(weights: np.ndarray) -> np.ndarray:
        sums = np.bincount(cells, weights, len(distinct) * FOLDS)
        return sums.reshape(-1, FOLDS).sum(axis=1)[codes] - sums[cells]

    seen = in_other_folds(np.ones(len(rows)))
    errors = 0
    for has_label, share in zip(labels.T, shares, strict=True):
        rates = (in_other_folds(has_label[rows]) + share) / (seen + 1)
        best = np.zeros(len(labels))
        np.maximum.at(best, rows, rates)
        errors += min((has_label != (best > cut)).sum() for cut in (0.5, 0.75, 0.9))
    return 1 - errors / blind_errors
