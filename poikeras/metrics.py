"""Scores, as fractions, and the test of a difference between systems.

scikit-learn and SciPy are imported on first use, since they would slow the start of `predict`.
"""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

BOOTSTRAP_DRAWS = 1000


def overall_scores(truth: np.ndarray, predicted: np.ndarray) -> dict[str, float]:
    """Macro averages run over the classes that occur in either array, as in scikit-learn."""
    from sklearn.metrics import precision_recall_fscore_support

    precision, recall, f1, support = precision_recall_fscore_support(
        truth, predicted, zero_division=0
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
    """Scores for all posts, for those with and without an image, and for each class.

    Posts with one value in `groups`, such as those of one place, are not independent.
    """
    from sklearn.metrics import confusion_matrix, precision_recall_fscore_support

    predicted = scores.argmax(axis=1)
    report: dict[str, Any] = overall_scores(truth, predicted)
    for name, rows in (("with_image", has_image), ("without_image", ~has_image)):
        report[name] = overall_scores(truth[rows], predicted[rows]) if rows.any() else None
    labels = range(len(classes))
    columns = precision_recall_fscore_support(truth, predicted, labels=labels, zero_division=0)
    report["classes"] = {
        name: {"precision": float(p), "recall": float(r), "f1": float(f1), "posts": int(posts)}
        for name, p, r, f1, posts in zip(classes, *columns, strict=True)
    }
    report["confusion"] = confusion_matrix(truth, predicted, labels=labels).tolist()
    return report


def p_value(scores: Sequence[float], baseline: Sequence[float]) -> float:
    """Welch's two-sided t-test over seeds. NaN with one seed, or when neither side varies."""
    from scipy import stats

    if min(len(scores), len(baseline)) < 2 or np.ptp(scores) == np.ptp(baseline) == 0:
        return float("nan")
    with warnings.catch_warnings():
        # SciPy warns when one side is constant, as the majority baseline always is.
        warnings.simplefilter("ignore", RuntimeWarning)
        return float(stats.ttest_ind(scores, baseline, equal_var=False).pvalue)


def by_subset(report: dict[str, Any]) -> list[tuple[str, dict[str, float]]]:
    """A report's overall scores, titled, for all posts and for each kind that it has."""
    kinds = [("with an image", report["with_image"]), ("without an image", report["without_image"])]
    return [("all posts", report)] + [(title, scores) for title, scores in kinds if scores]


def against_majority(confusion: np.ndarray) -> dict[str, dict[str, list[float]]]:
    """Accuracy and macro F1 of the model, of always giving the commonest class, and their
    difference. Each is a value and its 95% interval, from resampling the posts."""
    truth, predicted = np.nonzero(confusion)
    cells, classes = confusion[truth, predicted], np.eye(len(confusion))
    draws = np.random.default_rng(0).multinomial(cells.sum(), cells / cells.sum(), BOOTSTRAP_DRAWS)
    counts = np.vstack([cells, draws])  # [what was seen and then each draw, cell]

    def scores(answers: np.ndarray) -> np.ndarray:
        right = (counts * (answers == truth)) @ classes[truth]
        both = counts @ (classes[truth] + classes[answers])
        f1 = (2 * right / np.maximum(both, 1)).sum(axis=1) / (both > 0).sum(axis=1)
        return np.stack([f1, right.sum(axis=1) / cells.sum()])

    model, majority = scores(predicted), scores(np.full_like(truth, confusion.sum(1).argmax()))
    return {
        system: {
            name: [row[0], *np.quantile(row[1:], [0.025, 0.975])]
            for name, row in zip(("macro_f1", "accuracy"), values, strict=True)
        }
        for system, values in (("model", model), ("majority", majority), ("gain", model - majority))
    }
