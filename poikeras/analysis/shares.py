"""Each class's share of a corpus, corrected for the model's mistakes.

If the model treats each class in the corpus as it did in held-out data, the predictions' counts
are the true shares mixed by the confusion matrix. We take the likeliest shares under that mixing.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from poikeras import progress
from poikeras.data.labels import ANSWER_SEPARATOR
from poikeras.deploy.bulk import Queries
from poikeras.errors import PoikerasError, listing
from poikeras.scoring.held_out import held_out_reports

MAX_CLASSES = 100
MAX_GROUPS = 1000

Counts = Mapping[tuple[str, str], int]  # By group and predicted class.


def held_out_confusion(metrics: dict[str, Any]) -> np.ndarray:
    return np.sum([discounted_confusion(report) for report in reports_for_shares(metrics)], axis=0)


def reports_for_shares(metrics: dict[str, Any]) -> list[dict[str, Any]]:
    reports = list(held_out_reports(metrics).values())
    if not reports:
        raise PoikerasError(
            "Shares are corrected by held-out scores, and this run has none. "
            "Label some posts, and fit again."
        )
    return reports


def discounted_confusion(report: dict[str, Any]) -> np.ndarray:
    """The confusion matrix, with each row scaled to the independent posts that it is worth."""
    confusion = np.array(report["confusion"], float)
    posts = confusion.sum(axis=1)
    worth = report.get("independent_posts", posts)  # A version 1 run didn't record its groups.
    return confusion * (worth / np.maximum(posts, 1))[:, None]


class ShareCounter:
    """Counts predictions by their group, which is in the last column that is copied to them.

    Args:
        class_count: The number of classes.
        is_grouped: Without it, all predictions are of one group.
        is_limited: Whether `check` refuses a job that has too many groups or classes for shares.
    """

    def __init__(self, class_count: int, is_grouped: bool, is_limited: bool = True) -> None:
        self.class_count, self.is_grouped, self.is_limited = class_count, is_grouped, is_limited
        self.counts: Counter[tuple[str, str]] = Counter()
        self._groups: set[str] = set()
        if is_limited:
            require_within_limits(classes=class_count, groups=1)

    def check(self, queries: Queries) -> None:
        """To be called for all the queries, before any is scored."""
        self._column = queries.copied.columns[-1]
        self._groups.update(self._groups_of(queries.copied))
        if self.is_limited:
            require_within_limits(classes=self.class_count, groups=len(self._groups))

    def add(self, predictions: pd.DataFrame) -> None:
        self.counts.update(zip(self._groups_of(predictions), predictions["predicted"], strict=True))

    def _groups_of(self, table: pd.DataFrame) -> Sequence[str]:
        return table[self._column].str.strip().tolist() if self.is_grouped else [""] * len(table)


def require_within_limits(*, classes: int, groups: int) -> None:
    if groups > MAX_GROUPS or classes > MAX_CLASSES:
        raise PoikerasError(
            f"Shares are given for at most {MAX_GROUPS:,} groups and {MAX_CLASSES} classes. "
            f"There are {groups:,} and {classes:,}."
        )


def class_shares(counts: Counts, confusion: np.ndarray, classes: Sequence[str]) -> pd.DataFrame:
    """A row for each group and class. `low` and `high` bound a 95% interval of `share`."""
    from poikeras.analysis.unmixing import Mixing  # SciPy would slow the start of `predict`.

    groups = sorted({group for group, _ in counts})
    require_within_limits(classes=len(classes), groups=len(groups))
    held_out = zip(classes, confusion.sum(axis=1), strict=True)
    if unseen := [name for name, posts in held_out if name and not posts]:
        progress.say(f"No held-out post has {listing(unseen)}, so the intervals are wide.")
    mixing, tables = Mixing(confusion), []
    for group in groups:
        seen = np.array([counts.get((group, name), 0) for name in classes])
        share, low, high = mixing.true_shares(seen)
        counted = {"posts": seen.sum(), "counted": seen / seen.sum()}
        corrected = {"share": share, "low": low, "high": high}
        tables.append(pd.DataFrame({"group": group, "class": classes} | counted | corrected))
    return pd.concat(tables, ignore_index=True).round(4)


def label_set_shares(
    counts: Counts, metrics: dict[str, Any], classes: Sequence[str]
) -> pd.DataFrame:
    """`class_shares` for posts with several labels. Each is corrected alone, by its own errors.

    Args:
        counts: The posts, by their group and by their predicted labels, joined with "|".
        metrics: The run's metrics, with its held-out reports.
        classes: The labels' names.
    """
    reports = reports_for_shares(metrics)
    posts: Counter[str] = Counter()
    given: Counter[tuple[str, str]] = Counter()
    for (group, answer), count in counts.items():
        posts[group] += count
        given.update({(group, name): count for name in answer.split(ANSWER_SEPARATOR)})
    require_within_limits(classes=len(classes), groups=len(posts))

    tables = []
    for name in classes:
        confusion = np.sum([discounted_confusion(one["classes"][name]) for one in reports], axis=0)
        with_label = {(group, name): given[group, name] for group in posts}
        without = {(group, ""): posts[group] - given[group, name] for group in posts}
        table = class_shares(with_label | without, confusion, ["", name])
        tables.append(table[table["class"] == name])
    return pd.concat(tables).sort_values("group", kind="stable", ignore_index=True)
