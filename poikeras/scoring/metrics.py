"""Scores, as fractions, and the test of a difference between systems.

scikit-learn and SciPy are imported on first use, since they would slow the start of `predict`.
"""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

SUBSETS = {
    "with_image": "with an image",
    "without_image": "without an image",
    "without_text": "without text",
}


def overall_scores(truth: np.ndarray, predicted: np.ndarray) -> dict[str, float]:
    """Macro averages run over the classes that `truth` has."""
    from sklearn.metrics import precision_recall_fscore_support

    precision, recall, f1, support = precision_recall_fscore_support(
        truth, predicted, labels=np.unique(truth), average=None, zero_division=0
    )
    return {
        "macro_f1": float(f1.mean()),
        "macro_precision": float(precision.mean()),
        "macro_recall": float(recall.mean()),
        "weighted_f1": float(np.average(f1, weights=support)),
        "accuracy": float(np.mean(truth == predicted)),
        "posts": len(truth),
    }


def score_report(
    truth: np.ndarray,
    scores: np.ndarray,
    classes: Sequence[str],
    *,
    has_image: np.ndarray,
    has_text: np.ndarray | None = None,
    groups: np.ndarray | None = None,
) -> dict[str, Any]:
    """Scores for all posts, for each of `SUBSETS` (None if it is empty), and for each class.

    Posts with one value in `groups`, such as those of one place, are not independent.
    """
    from sklearn.metrics import confusion_matrix, precision_recall_fscore_support

    from poikeras.scoring.error_bound import errors_by_confidence
    from poikeras.scoring.intervals import headline, independent_posts_by_class

    predicted = scores.argmax(axis=1)
    has_text = np.ones(len(truth), bool) if has_text is None else has_text
    groups = np.arange(len(truth)) if groups is None else np.asarray(groups)

    report = _scores_with_intervals(truth, predicted, groups)
    report["against_majority"] = headline(truth, predicted, groups)
    for name, rows in zip(SUBSETS, (has_image, ~has_image, ~has_text), strict=True):
        subset = (truth[rows], predicted[rows], groups[rows])
        report[name] = _scores_with_intervals(*subset) if rows.any() else None
    labels = range(len(classes))
    columns = precision_recall_fscore_support(
        truth, predicted, labels=labels, average=None, zero_division=0
    )
    report["classes"] = {
        name: {"precision": float(p), "recall": float(r), "f1": float(f1), "posts": int(posts)}
        for name, p, r, f1, posts in zip(classes, *columns, strict=True)
    }
    report["independent_posts"] = independent_posts_by_class(truth, predicted, groups, len(classes))
    report["confusion"] = confusion_matrix(truth, predicted, labels=labels).tolist()
    report["errors_by_confidence"] = errors_by_confidence(
        scores, truth != predicted, groups=groups, has_content=has_text | has_image
    )
    return report


def _scores_with_intervals(
    truth: np.ndarray, predicted: np.ndarray, groups: np.ndarray
) -> dict[str, Any]:
    from poikeras.scoring.intervals import model_intervals

    return {
        **overall_scores(truth, predicted),
        "intervals": model_intervals(truth, predicted, groups),
    }


def p_value(scores: Sequence[float], baseline: Sequence[float]) -> float:
    """Welch's two-sided t-test over seeds. NaN with one seed, or when neither side varies."""
    from scipy import stats

    if min(len(scores), len(baseline)) < 2 or np.ptp(scores) == np.ptp(baseline) == 0:
        return float("nan")
    with warnings.catch_warnings():
        # SciPy warns when one side is constant, as the majority baseline always is.
        warnings.simplefilter("ignore", RuntimeWarning)
        return float(stats.ttest_ind(scores, baseline, equal_var=False).pvalue)


def by_subset(report: dict[str, Any]) -> list[tuple[str, dict[str, Any]]]:
    """A report's overall scores, titled, for all posts and for each kind that it has."""
    subsets = [(title, report[name]) for name, title in SUBSETS.items() if report.get(name)]
    return [("all posts", report), *subsets]


def against_majority(confusion: np.ndarray) -> dict[str, dict[str, list[float]]]:
    """A report's `against_majority`, from its confusion matrix alone, and so with no groups."""
    from poikeras.scoring.intervals import headline

    truth, predicted = _posts_of(confusion)
    return headline(truth, predicted, np.arange(len(truth)))


def updated(report: dict[str, Any]) -> dict[str, Any]:
    """A version 1 run's report gets today's overall scores and intervals, but with no groups."""
    if "intervals" in report:
        return report
    confusion = np.array(report["confusion"])
    truth, predicted = _posts_of(confusion)
    scores = _scores_with_intervals(truth, predicted, np.arange(len(truth)))
    return report | scores | {"against_majority": against_majority(confusion)}


def _posts_of(confusion: np.ndarray) -> np.ndarray:
    """Two rows: the true and the predicted class of each post."""
    cells = np.nonzero(confusion)
    return np.repeat(cells, confusion[cells], axis=1)
