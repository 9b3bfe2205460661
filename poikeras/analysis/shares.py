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

DRAWS = 400
STEPS = 300
MAX_CLASSES = 100
MAX_GROUPS = 1000

Counts = Mapping[tuple[str, str], int]  # By group and predicted class.


def held_out_confusion(metrics: dict[str, Any]) -> np.ndarray:
    return np.sum([metrics[split]["confusion"] for split in ("dev", "test") if split in metrics], 0)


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
    groups = sorted({group for group, _ in counts})
    require_within_limits(classes=len(classes), groups=len(groups))
    rng, tables = np.random.default_rng(0), []
    # Each draw redraws both the error rates and the corpus. The first is what was observed.
    evidence = confusion + 1 / len(classes)
    rates = np.concatenate([evidence[None], rng.gamma(evidence, size=(DRAWS, *evidence.shape))])
    rates /= rates.sum(axis=2, keepdims=True)  # [draw, true class, predicted class]
    for group in groups:
        seen = np.array([counts.get((group, name), 0) for name in classes])
        draws = rng.dirichlet(seen + 1 / len(classes), DRAWS)
        shares = _likeliest(np.vstack([seen / seen.sum(), draws]), rates)
        low, high = np.quantile(shares[1:], [0.025, 0.975], axis=0)
        columns = {
            "group": group,
            "class": classes,
            "posts": seen.sum(),
            "counted": seen / seen.sum(),
        }
        interval = {"low": np.minimum(low, shares[0]), "high": np.maximum(high, shares[0])}
        tables.append(pd.DataFrame(columns | {"share": shares[0]} | interval))
    return pd.concat(tables, ignore_index=True).round(4)


def _likeliest(seen: np.ndarray, rates: np.ndarray) -> np.ndarray:
    """By expectation-maximisation, which keeps every share between 0 and 1."""
    shares = np.full_like(seen, 1 / seen.shape[1])
    for _ in range(STEPS):
        expected = (shares[:, None] @ rates)[:, 0]
        shares *= (rates @ (seen / np.maximum(expected, 1e-12))[..., None])[..., 0]
    return shares
