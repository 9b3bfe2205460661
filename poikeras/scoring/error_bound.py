"""The confidence above which answers are seldom wrong, with a 95% guarantee from held-out posts.

Thresholds are tried from a high one downwards, and the first whose exact binomial bound is above
the wanted rate ends the search. Neither the thresholds nor the start depend on a label, so the
whole search errs no more often than one test does (fixed-sequence testing). Posts in groups count
as the independent posts that they are worth. That number is estimated, so their bound is not exact.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import special

from poikeras.scoring.intervals import Rates

RISK = 0.05  # The chance of held-out posts so lucky that the guarantee is false.
MOST_THRESHOLDS = 40
FEWEST_POSTS = 10  # Above the highest threshold.
# Thresholds are round numbers, so that a score's last digits seldom change a report.
# They fall short of 1 by a number with two significant digits.
ROUND_THRESHOLDS = np.concatenate(
    [1 - np.arange(100, 10, -1) / 10**power for power in range(2, 7)]
).round(6)
SAME_SCORE = 1e-4  # A post's scores vary by less than this from batch to batch.
GROWTHS = np.geomspace(1.05, 1000, 150)  # The multiples of the held-out posts that advice tries.


def confidence_of(scores: np.ndarray, label_thresholds: Sequence[float] = ()) -> np.ndarray:
    """The model's probability that each row's whole answer is right.

    With several labels, which have `label_thresholds`, each must be rightly given or left out.
    """
    if not len(label_thresholds):
        return scores.max(axis=1).astype(float)
    is_given = scores >= np.asarray(label_thresholds)
    return np.where(is_given, scores, 1 - scores).prod(axis=1, dtype=float)


def fewest_posts_for(max_error: float) -> int:
    """How many independent answers it takes to show this rate, if all of them are right."""
    return int(np.ceil(np.log(RISK) / np.log1p(-max_error)))


def empty_posts(scores: np.ndarray, has_content: np.ndarray) -> np.ndarray:
    """Those with no text and no photo, unless their scores differ, as metadata makes them do."""
    bare = scores[~has_content]
    return ~has_content & np.allclose(bare, bare[:1], rtol=0, atol=SAME_SCORE)


@dataclass(frozen=True)
class ErrorCounts:
    """Held-out answers at or above each of some falling thresholds of confidence.

    Attributes:
        thresholds: The least confidence.
        posts: How many answers have it.
        errors: How many of those are wrong.
        independent_posts: How many independent answers would tell as much.
        groups: The number of groups among all the posts.
    """

    thresholds: np.ndarray
    posts: np.ndarray
    errors: np.ndarray
    independent_posts: np.ndarray
    groups: float

    @classmethod
    def count(cls, confidence: np.ndarray, is_wrong: np.ndarray, groups: np.ndarray) -> Self:
        """Each argument has a value for each post."""
        thresholds = _thresholds_for(confidence)
        chosen = [confidence >= threshold for threshold in thresholds]
        return cls(
            thresholds,
            posts=np.array([rows.sum() for rows in chosen]),
            errors=np.array([is_wrong[rows].sum() for rows in chosen]),
            independent_posts=np.array([_worth(is_wrong[rows], groups[rows]) for rows in chosen]),
            groups=len(np.unique(groups)),
        )

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        lists = {name: np.array(value) for name, value in stored.items() if name != "groups"}
        return cls(**lists, groups=stored["groups"])

    def to_json(self) -> dict[str, Any]:
        return {name: np.asarray(value).tolist() for name, value in vars(self).items()}

    @property
    def total(self) -> int:
        return int(self.posts.max(initial=0))

    def lowest_safe(self, max_error: float) -> int | None:
        """The position of the lowest threshold that keeps to `max_error`, if there is one."""
        if not self.total:
            return None
        start = self._start(max_error)
        safe = int(np.logical_and.accumulate(self._bounds()[start:] <= max_error).sum())
        return start + safe - 1 if safe else None

    def lowest_rate(self, above: float) -> float | None:
        """The lowest rate, in whole percent, at which some answers would be accepted."""
        rates = [percent / 100 for percent in range(1, 100) if percent / 100 > above]
        return next((rate for rate in rates if self.lowest_safe(rate) is not None), None)

    def more_posts_needed(self, max_error: float) -> int | None:
        """About how many would show `max_error`, if they went like these. None if no number."""
        for growth in GROWTHS:
            grown = replace(
                self,
                posts=self.posts * growth,
                errors=self.errors * growth,
                independent_posts=self.independent_posts * growth,
                groups=self.groups * growth,
            )
            if grown.lowest_safe(max_error) is not None:
                return int(float(f"{np.ceil(self.total * (growth - 1)):.2g}"))
        return None

    def _start(self, max_error: float) -> int:
        """Among few posts, one unlucky error ends the search. Among many, the rate may be passed.

        In simulations, most was accepted from the geometric mean of two numbers: the fewest posts
        that could show the rate, and all the posts. Groups raise the first.
        """
        fewest = fewest_posts_for(max_error) * np.sqrt(self.total / self.groups)
        wanted = min(np.sqrt(fewest * self.total), self.total)
        return int(np.searchsorted(self.posts, wanted))

    def _bounds(self) -> np.ndarray:
        """Clopper and Pearson's upper bound of the error rate, at each threshold."""
        wrong = self.independent_posts * self.errors / self.posts
        right = np.maximum(self.independent_posts - wrong, 1e-9)
        return special.betaincinv(wrong + 1, right, 1 - RISK)


def _thresholds_for(confidence: np.ndarray) -> np.ndarray:
    """They lie closer together among the surest posts, where each post matters more."""
    if not len(confidence):
        return np.zeros(0)
    first, last = np.sqrt([min(FEWEST_POSTS, len(confidence)), len(confidence)])
    ranks = np.square(np.linspace(first, last, MOST_THRESHOLDS)).round().astype(int)
    at_ranks = np.sort(confidence)[-ranks]
    places = np.searchsorted(ROUND_THRESHOLDS, at_ranks, side="right") - 1
    return ROUND_THRESHOLDS[np.unique(places)[::-1]]


def _worth(is_wrong: np.ndarray, groups: np.ndarray) -> float:
    numbers = np.unique(groups, return_inverse=True)[1]
    return round(float(Rates(is_wrong, np.zeros_like(numbers), numbers).independent_trials[0]), 1)


def errors_by_confidence(
    scores: np.ndarray,
    is_wrong: np.ndarray,
    *,
    groups: np.ndarray,
    has_content: np.ndarray,
    label_thresholds: Sequence[float] = (),
) -> dict[str, Any]:
    """`ErrorCounts` as a report keeps them. Empty posts are never accepted, so they don't count."""
    rows = ~empty_posts(scores, has_content)
    confidence = confidence_of(scores[rows], label_thresholds)
    return ErrorCounts.count(confidence, is_wrong[rows], groups[rows]).to_json()
