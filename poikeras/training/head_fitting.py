"""The second of a run's two steps: from encoded posts and a split to a trained model."""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np
from threadpoolctl import threadpool_limits

from poikeras import progress
from poikeras.config.posts import PostConfig
from poikeras.evidence.mixer import Priors
from poikeras.models.head import Head
from poikeras.models.post_model import PostModel
from poikeras.scoring.targets import TARGETS
from poikeras.training.checkpoint import Checkpoint
from poikeras.training.cross_validation import OutOfFold, cross_validate
from poikeras.training.devices import Devices
from poikeras.training.encoding import Encoded, PostBatches, require_content
from poikeras.training.final_stages import FinalStages
from poikeras.training.loop import Loop
from poikeras.training.steps import Scorer
from poikeras.training.untrained import untrained_model

SCALING_SAMPLE = 1024
SMALL_SOLVE = 2000  # Posts.
# A fusion that no dev split has stopped at its best gets only the weight that it earns.
WITHOUT_DEV = Priors(fusion=(0.25, 0.25), fusion_bounds=(0.0, None), evidence=(4.0, 2.5))


@dataclass(frozen=True)
class Fitted:
    model: PostModel
    score: Scorer  # Gives the fusion's outputs for other encoded posts.
    metrics: dict[str, Any]
    out_of_fold: OutOfFold | None = None


def fit_head(
    config: PostConfig,
    encoded: Encoded,
    train_rows: np.ndarray,
    dev_rows: np.ndarray | None = None,
    *,
    folds: np.ndarray | None = None,
    devices: Devices,
    deadline: float = math.inf,
    checkpoint: Checkpoint | None = None,
) -> Fitted:
    """Trains the head, and any encoders that are tuned.

    Args:
        config: The run's.
        encoded: What `encode` gave, for these rows at least.
        train_rows: The rows to learn from. They must have every class that is not described.
        dev_rows: The rows that choose the epoch, weigh the evidence and calibrate the scores.
            Without them the last epoch is kept, and the rest takes its prior.
        folds: The fold of each training row. Out-of-fold scores then take the place of dev.
        devices: Where to train.
        deadline: The reading of `time.monotonic` at which training stops.
        checkpoint: Where to keep the run's state, and to resume it from.
    """
    train = PostBatches(encoded, train_rows)
    dev = PostBatches(encoded, train_rows[:0] if dev_rows is None else dev_rows)
    metrics: dict[str, Any] = {"tokens": None, "training": None}
    unlabelled = np.intersect1d(encoded.data.unlabelled, encoded.rows)
    typical = PostBatches(encoded, np.union1d(train_rows, unlabelled))
    for side, one in encoded.inputs.items():
        if len(train):
            require_content(config, one, typical.has(side))
        metrics |= one.adapt(config, encoded.data, typical.rows)
    keras.utils.set_random_seed(config.seed)
    with devices.strategy(config.batch_size).scope():
        model = untrained_model(config, train)
    head, target = model.head, TARGETS[config.target]
    indicators = target.indicators(train.labels, len(model.classes))
    score = Scorer(model, target.class_weights(indicators), config.batch_size * 2)
    if not encoded.inputs:
        return Fitted(model, score, metrics, _fit_shares(head, train.labels, indicators, folds))
    loop = Loop(config, score, devices, checkpoint, may_repeat=folds is not None)
    if len(train):
        head.class_bias.assign(target.bias(indicators, config.prior_weight))
        _adapt_scalers(model.head, config, score, train)
        trainings = 1 if folds is None else 1 + len(set(folds))
        metrics["training"] = loop.run(train, dev, _share_of_time(deadline, trainings))
    priors = Priors() if len(dev) else WITHOUT_DEV
    stages = FinalStages(model, score, config.prior_weight, priors)
    if folds is None:
        stages.fit_evidence(train, dev)
        return Fitted(model, score, metrics | stages.fit(stages.hold_out(dev), train.labels))
    fusions = _fusions_by_fold(loop, train, folds, deadline)
    # On small matrices, the waiting threads of NumPy and SciPy only take cores from each other.
    with threadpool_limits(1 if len(train) < SMALL_SOLVE else None):
        held_out, final = cross_validate(
            stages, train, folds, fusions, is_described=bool(config.classes)
        )
    return Fitted(model, score, metrics | final, held_out)


def _fusions_by_fold(
    loop: Loop, train: PostBatches, folds: np.ndarray, deadline: float
) -> Iterator[None]:
    numbers, no_dev = np.unique(folds), train.select(np.arange(0))
    with loop.setting_aside():
        for done, fold in enumerate(numbers):
            progress.say(f"Fold {done + 1}/{len(numbers)}.")
            with progress.shown(False):
                until = _share_of_time(deadline, len(numbers) - done)
                loop.run(train.select(folds != fold), no_dev, until)
            yield


def _share_of_time(deadline: float, trainings: int) -> float:
    """The deadline of the first of these trainings."""
    now = time.monotonic()
    return now + (deadline - now) / trainings


def _fit_shares(
    head: Head, labels: np.ndarray, indicators: np.ndarray, folds: np.ndarray | None
) -> OutOfFold | None:
    """For a model without inputs, which has nothing to learn but the classes' shares."""
    target = TARGETS[head.target]
    head.class_bias.assign(target.bias(indicators, prior_weight=1))
    shares = np.tile(indicators.mean(axis=0), (len(labels), 1))
    head.thresholds = target.thresholds(labels, shares)
    if folds is None:
        return None
    for fold in np.unique(folds):
        shares[folds == fold] = indicators[folds != fold].mean(axis=0)
    return OutOfFold(folds, shares, shares, np.ones(len(labels), bool))


def _adapt_scalers(head: Head, config: PostConfig, score: Scorer, train: PostBatches) -> None:
    """Fits the head's standardisation to a sample of what the inputs give."""
    shuffled = np.random.default_rng(0).permutation(len(train))
    for side in head.scaled:
        one = train.encoded.inputs[side]
        sample = shuffled[train.has(side)[shuffled]][:SCALING_SAMPLE]
        if not len(sample):  # Only unlabelled posts have this side.
            continue
        if one.pooled_width:  # Its vectors are in the cache.
            vectors = train.pooled(side, sample)
        else:
            vectors = score(train.select(sample))["features"][side]["vector"]
        head.scaler(side).adapt(vectors, one.scaling(config)[0], one.neutral_vector())
