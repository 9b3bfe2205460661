"""Fitting a model's final stages to out-of-fold scores, so that no post is spent on dev or test."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from poikeras.training.encoding import PostBatches
from poikeras.training.final_stages import FinalStages, HeldOut, final_scores


@dataclass(frozen=True)
class OutOfFold:
    """For each training post, what a model that learnt from the other folds says.

    Attributes:
        folds: The number of each one's fold, from 0.
        scores: [posts, classes].
        deciding: Scores that meet the final model's thresholds where `scores` met their fold's.
        is_judged: False where the other folds lack the post's class, so nothing could know it.
    """

    folds: np.ndarray
    scores: np.ndarray
    deciding: np.ndarray
    is_judged: np.ndarray


def cross_validate(
    stages: FinalStages,
    train: PostBatches,
    folds: np.ndarray,
    fusions: Iterable[object],
    *,
    is_described: bool,
) -> tuple[OutOfFold, dict[str, Any]]:
    """Returns the out-of-fold scores, and what `metrics.json` should say.

    It leaves the evidence and the final stages fitted to all of `train`.

    Args:
        stages: Those of the model.
        train: The labelled posts.
        folds: The number of each one's fold.
        fusions: At each step, it trains the model's fusion anew without the next fold. When it
            ends, the fusion is that of all of `train`.
        is_described: Whether a class can be known without an example.
    """
    model, target, nothing = stages.model, stages.target, train.select(np.arange(0))
    members = [folds == fold for fold in np.unique(folds)]
    indicators = target.indicators(train.labels, len(model.classes))
    parts, is_learnt = [], np.zeros(len(train), bool)
    for own, _ in zip(members, fusions, strict=True):
        stages.fit_evidence(train.select(~own), nothing)
        parts.append(stages.hold_out(train.select(own)))
        is_learnt[own] = target.can_learn(indicators[own], indicators[~own])
    order = np.argsort(np.concatenate([np.flatnonzero(own) for own in members]))
    held_out = HeldOut.joined(parts).select(order)

    # The final stages learn from labels too, so each fold is scored by those of the others.
    scores, thresholds = np.zeros(indicators.shape, np.float32), []
    for own in members:
        stages.fit(held_out.select(~own & is_learnt), train.labels[~own])
        scores[own] = final_scores(model, held_out.whole.select(own))
        thresholds.append(list(model.head.thresholds))

    stages.fit_evidence(train, nothing)
    metrics = stages.fit(held_out.select(is_learnt), train.labels)
    deciding = scores.copy()
    for own, of_fold in zip(members, thresholds, strict=True):
        deciding[own] = target.moved(scores[own], of_fold, list(model.head.thresholds))
    return OutOfFold(folds, scores, deciding, is_learnt | is_described), metrics
