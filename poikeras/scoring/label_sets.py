"""Thresholds, scores and calibration for posts that may have several labels.

Throughout, `truth` is bool [rows, classes], and `scores` has an independent probability for each
of its cells. A post is given each label whose score is at least that label's threshold.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import optimize, special

from poikeras.scoring.calibration import TEMPERATURES, binned_reliability
from poikeras.scoring.error_bound import errors_by_confidence
from poikeras.scoring.intervals import (
    independent_posts_by_class,
    label_set_headline,
    label_set_intervals,
)
from poikeras.scoring.metrics import SUBSETS

NEAREST = 1e-7  # No probability is taken to be nearer to 0 or 1, as float32 can't tell.
# F1 alone would give every post a rare label that the model can't tell.
LEAST_PROBABILITY = 0.05
SHIFT_STEPS = 15


def choose_thresholds(truth: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Each label's threshold, for macro F1, from dev's rows. With no rows it is 0.5.

    For calibrated scores the best threshold is half of the best F1 (Lipton et al., 2014), which
    the scores themselves can estimate. The cut that did best on dev is noisy for a rare label, so
    it counts only as far as its lead is more than chance.
    """
    if not len(truth):
        return np.full(scores.shape[1], 0.5)
    logits = _logits(scores)
    shifts = _calibrating_shifts(truth, logits)
    calibrated = special.expit(logits + shifts)
    attainable_f1, _ = _best_cuts(calibrated, calibrated)
    least = np.maximum(attainable_f1 / 2, LEAST_PROBABILITY)
    expected = special.expit(special.logit(least) - shifts)

    best_f1, observed = _best_cuts(truth, scores)
    lead = best_f1 - _f1_by_label(truth, scores >= expected)
    evidence = (truth.sum(axis=0) * lead**2) ** 2  # F1's variance falls with the label's posts.
    trust = evidence / (evidence + 1)
    return trust * observed + (1 - trust) * expected


def _logits(scores: np.ndarray) -> np.ndarray:
    return special.logit(scores.astype(float).clip(NEAREST, 1 - NEAREST))


def _calibrating_shifts(truth: np.ndarray, logits: np.ndarray) -> np.ndarray:
    """The likeliest amount to add to each label's logits, under a standard normal prior."""
    shifts = np.zeros(truth.shape[1])
    for _ in range(SHIFT_STEPS):  # Newton's method, with short steps.
        shifted = special.expit(logits + shifts)
        slope = (truth - shifted).sum(axis=0) - shifts
        curvature = (shifted * (1 - shifted)).sum(axis=0) + 1
        shifts += np.clip(slope / curvature, -1, 1)
    return shifts


def _best_cuts(hits: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each label's best F1, and its threshold. `hits` is the truth, or its probability."""
    order = np.argsort(-scores, axis=0)
    ranked = np.take_along_axis(scores, order, axis=0).astype(float)
    following = np.vstack([ranked[1:], np.zeros_like(ranked[:1])])
    found = np.take_along_axis(hits, order, axis=0).cumsum(axis=0)
    given = np.arange(1, len(hits) + 1)[:, None]
    f1 = np.where(ranked > following, 2 * found / (given + found[-1]), 0)  # Ties can't be cut.
    best = f1.argmax(axis=0), np.arange(hits.shape[1])
    return f1[best], (ranked[best] + following[best]) / 2


def _f1_by_label(truth: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    sizes = truth.sum(axis=0) + predicted.sum(axis=0)
    return 2 * (truth & predicted).sum(axis=0) / np.maximum(sizes, 1)


def label_set_macro_f1(truth: np.ndarray, scores: np.ndarray) -> float:
    """With thresholds from the same rows, so it runs high. It serves to choose an epoch."""
    truth = truth.astype(bool)
    f1 = _f1_by_label(truth, scores >= choose_thresholds(truth, scores))
    return _average(f1, truth.sum(axis=0) > 0)


def _average(values: np.ndarray, weights: np.ndarray) -> float:
    return float(np.average(values, weights=weights)) if weights.any() else 0.0


def label_set_report(
    truth: np.ndarray,
    scores: np.ndarray,
    classes: Sequence[str],
    *,
    thresholds: Sequence[float] | np.ndarray,
    has_image: np.ndarray,
    has_text: np.ndarray | None = None,
    groups: np.ndarray | None = None,
) -> dict[str, Any]:
    """Scores for all posts, for each of `SUBSETS` (None if it is empty), and for each label.

    `accuracy` is the share of posts whose labels are all right. Macro averages run over the labels
    that `truth` has, and micro averages over all. Each label has a `confusion` and
    `independent_posts` of its own, for the posts without it and then for those with it.

    Args:
        truth: Which labels each post has.
        scores: Their probabilities.
        classes: The labels' names.
        thresholds: The least score at which each label is given.
        has_image: Whether each post has an image.
        has_text: Whether each post has a text. By default all do.
        groups: A value for each post, the same for those that are not independent.
    """
    truth, predicted = truth.astype(bool), scores >= np.asarray(thresholds)
    has_text = np.ones(len(truth), bool) if has_text is None else has_text
    groups = np.arange(len(truth)) if groups is None else np.asarray(groups)

    report = _scores_with_intervals(truth, predicted, groups)
    report["against_majority"] = label_set_headline(truth, predicted, groups)
    for name, rows in zip(SUBSETS, (has_image, ~has_image, ~has_text), strict=True):
        subset = (truth[rows], predicted[rows], groups[rows])
        report[name] = _scores_with_intervals(*subset) if rows.any() else None
    precision, recall, f1, posts = _precision_recall_f1(truth, predicted)
    report["classes"] = {}
    for label, name in enumerate(classes):
        has, given = truth[:, label].astype(int), predicted[:, label].astype(int)
        report["classes"][name] = {
            "precision": float(precision[label]),
            "recall": float(recall[label]),
            "f1": float(f1[label]),
            "posts": int(posts[label]),
            "threshold": float(thresholds[label]),
            "confusion": np.bincount(2 * has + given, minlength=4).reshape(2, 2).tolist(),
            "independent_posts": independent_posts_by_class(has, given, groups, 2),
        }
    report["errors_by_confidence"] = errors_by_confidence(
        scores,
        (truth != predicted).any(axis=1),
        groups=groups,
        has_content=has_text | has_image,
        label_thresholds=list(thresholds),
    )
    return report


def _precision_recall_f1(
    truth: np.ndarray, predicted: np.ndarray, average: str | None = None
) -> Any:
    from sklearn.metrics import precision_recall_fscore_support

    # scikit-learn would take a single column for two classes, so an empty label is added.
    padded = (np.pad(cells, [(0, 0), (0, 1)]) for cells in (truth, predicted))
    labels = range(truth.shape[1])
    return precision_recall_fscore_support(*padded, labels=labels, average=average, zero_division=0)


def _scores_with_intervals(
    truth: np.ndarray, predicted: np.ndarray, groups: np.ndarray
) -> dict[str, Any]:
    precision, recall, f1, posts = _precision_recall_f1(truth, predicted)
    micro_precision, micro_recall, micro_f1, _ = _precision_recall_f1(truth, predicted, "micro")
    return {
        "macro_f1": _average(f1, posts > 0),
        "macro_precision": _average(precision, posts > 0),
        "macro_recall": _average(recall, posts > 0),
        "weighted_f1": _average(f1, posts),
        "micro_f1": float(micro_f1),
        "micro_precision": float(micro_precision),
        "micro_recall": float(micro_recall),
        "accuracy": float((truth == predicted).all(axis=1).mean()),
        "posts": len(truth),
        "intervals": label_set_intervals(truth, predicted, groups),
    }


def label_set_temperature(truth: np.ndarray, scores: np.ndarray) -> float:
    """The likeliest divisor of the logits, as if one more answer were wrong."""
    if not truth.size:
        return 1.0
    doubt, logits = 1 / (truth.size + 2), _logits(scores)
    targets = np.where(truth, 1 - doubt, doubt)

    def loss(temperature: float) -> float:
        scaled = logits / temperature
        return np.mean(np.logaddexp(0, scaled) - targets * scaled)

    return round(float(optimize.minimize_scalar(loss, bounds=TEMPERATURES).x), 3)


def label_set_reliability(truth: np.ndarray, scores: np.ndarray) -> dict[str, Any]:
    """Every score against how often its label is there. A bin's `posts` counts those scores."""
    return binned_reliability(scores.ravel(), truth.ravel())
