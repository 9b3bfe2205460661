"""Each class's share of a corpus, corrected for the model's mistakes.

If the model treats each class in the corpus as it did in held-out data, the predictions' counts
are the true shares mixed by the confusion matrix. We take the likeliest shares under that mixing.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from poikeras.errors import PoikerasError

MAX_CLASSES = 100
MAX_GROUPS = 1000

Counts = Mapping[tuple[str, str], int]  # By group and predicted class.


def held_out_confusion(metrics: dict[str, Any]) -> np.ndarray:
    reports = [metrics[split] for split in ("dev", "test") if split in metrics]
    return np.sum([discounted_confusion(report) for report in reports], axis=0)


def discounted_confusion(report: dict[str, Any]) -> np.ndarray:
    """The confusion matrix, with each row scaled to the independent posts that it is worth."""
    confusion = np.array(report["confusion"], float)
    posts = confusion.sum(axis=1)
    worth = report.get("independent_posts", posts)  # A version 1 run didn't record its groups.
    return confusion * (worth / np.maximum(posts, 1))[:, None]


def count(
    predicted: Sequence[str], groups: Sequence[str] | None = None
) -> Counter[tuple[str, str]]:
    keys = [""] * len(predicted) if groups is None else [group.strip() for group in groups]
    return Counter(zip(keys, predicted, strict=True))


def require_within_limits(*, classes: int, groups: int) -> None:
    """To be called before any post is scored."""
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
    mixing, tables = Mixing(confusion), []
    for group in groups:
        seen = np.array([counts.get((group, name), 0) for name in classes])
        share, low, high = mixing.true_shares(seen)
        counted = {"posts": seen.sum(), "counted": seen / seen.sum()}
        corrected = {"share": share, "low": low, "high": high}
        tables.append(pd.DataFrame({"group": group, "class": classes} | counted | corrected))
    return pd.concat(tables, ignore_index=True).round(4)
