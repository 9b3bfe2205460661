"""Which unlabelled posts are most worth labelling.

A label teaches a linear model about every post whose vector is like its own. Each next post is
the one that most lowers that model's variance on the posts that matter: those of which the run is
unsure, and those that may be of a class with few labels. What earlier ones teach is taken into
account, so any start of the list is a varied batch.
"""

from collections.abc import Sequence

import numpy as np
from scipy import linalg

CANDIDATES = 1500  # A round weighs this many posts against each other,
PICKS_A_ROUND = 200  # and picks at most this many of them.
LABEL_NOISE = 1.0  # A label's variance, where that of a post with no labels near it is 1.
NEAR_COPY = 0.95  # The cosine from which two posts count as one.
FEW_LABELS = 5  # Is added to each class's count, so that a class with none doesn't take every pick.
ROWS_A_PASS = 4096

Side = tuple[np.ndarray, np.ndarray]  # Vectors [posts, width], and which posts have that side.


def joined_vectors(sides: Sequence[Side]) -> np.ndarray:
    """One vector a post, in which its text, its photo and any other side count alike."""
    parts = []
    for vectors, present in sides:
        centred = vectors.astype(np.float32)
        if present.any():
            centred -= vectors[present].mean(axis=0, dtype=float)
        centred[~present] = 0
        lengths = np.linalg.norm(centred, axis=1, keepdims=True) * len(sides) ** 0.5
        parts.append(np.divide(centred, lengths, out=centred, where=lengths > 0))
    return np.hstack(parts)


def posts_to_label(
    scores: np.ndarray,
    vectors: np.ndarray,
    labelled_vectors: np.ndarray,
    class_counts: np.ndarray,
    count: int,
    *,
    several: bool = False,
    seed: int = 0,
) -> np.ndarray:
    """The positions of `count` posts, best first, or of fewer if the others are near copies.

    Args:
        scores: The unlabelled posts' probabilities, [posts, classes].
        vectors: Theirs, from `joined_vectors`.
        labelled_vectors: Those of the posts that have a label, from the same call.
        class_counts: How many labels each class has.
        count: A larger one gives the same posts first.
        several: Whether a post may have any number of classes, whose scores are independent.
        seed: Of the candidates that are drawn from a large table.
    """
    weights = _importance(scores, class_counts, several=several)
    # This order is a sample without replacement, with chances that go by the squared weights.
    waiting = np.argsort(np.random.default_rng(seed).exponential(size=len(scores)) / weights**2)
    precision = labelled_vectors.T @ labelled_vectors / LABEL_NOISE + np.eye(vectors.shape[1])
    picked = candidates = waiting[:0]
    while len(picked) < count and len(candidates) + len(waiting):
        fresh, waiting = np.split(waiting, [CANDIDATES - len(candidates)])
        is_copy = _has_near_copy(vectors[fresh], labelled_vectors)
        is_copy |= _has_near_copy(vectors[fresh], vectors[picked])
        candidates = np.concatenate([candidates, fresh[~is_copy]])
        most = min(count - len(picked), PICKS_A_ROUND)
        own, is_left = _pick(vectors[candidates], weights[candidates], precision, most)
        picks, candidates = candidates[own], candidates[is_left]
        precision += vectors[picks].T @ vectors[picks] / LABEL_NOISE
        picked = np.concatenate([picked, picks])
    return picked


def _importance(scores: np.ndarray, class_counts: np.ndarray, *, several: bool) -> np.ndarray:
    """How much it matters to get each post right. It is never quite 0."""
    rarity = (class_counts.min() + FEW_LABELS) / (class_counts + FEW_LABELS)
    if several:
        weights = (scores * (1 - scores)) @ rarity
    else:
        second, first = np.sort(scores, axis=1)[:, -2:].T
        weights = (1 - first + second) * (scores @ rarity)
    return weights.clip(1e-9).astype(np.float32)


def _pick(
    vectors: np.ndarray, weights: np.ndarray, precision: np.ndarray, most: int
) -> tuple[list[int], np.ndarray]:
    """The positions of the picks, and which candidates are neither one nor a near copy of one."""
    root = linalg.cholesky(precision, lower=True)
    whitened = linalg.solve_triangular(root, vectors.T, lower=True).astype(np.float32)
    covariance = whitened.T @ whitened
    picks: list[int] = []
    is_left = np.ones(len(vectors), bool)
    are_copies = _are_near_copies(vectors, vectors)
    while len(picks) < most and is_left.any():
        variances = covariance.diagonal() + LABEL_NOISE
        # Copies of a pick count no more, or a much-posted text would draw the picks to its like.
        gains = covariance**2 @ (weights * is_left) / variances
        best = int(np.where(is_left, gains, -1).argmax())
        covariance -= np.outer(covariance[best], covariance[best] / variances[best])
        is_left &= ~are_copies[best]
        picks.append(best)
    return picks, is_left


def _has_near_copy(vectors: np.ndarray, others: np.ndarray) -> np.ndarray:
    found = np.zeros(len(vectors), bool)
    for start in range(0, len(others), ROWS_A_PASS):
        found |= _are_near_copies(vectors, others[start : start + ROWS_A_PASS]).any(axis=1)
    return found


def _are_near_copies(vectors: np.ndarray, others: np.ndarray) -> np.ndarray:
    """[vectors, others]. Unlike a cosine, it holds between two vectors of zeros too."""
    squares = np.add.outer(np.square(vectors).sum(axis=1), np.square(others).sum(axis=1))
    return 2 * vectors @ others.T >= NEAR_COPY * squares
