"""The second of a run's two steps: from encoded posts and a split to a trained model."""

import json
import math
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np

from poikeras.catalog import EVIDENCE, resolve
from poikeras.config.posts import PostConfig
from poikeras.data.schema import kind_of
from poikeras.evidence.mixer import Mixer
from poikeras.evidence.probe import Probe
from poikeras.models.fallbacks import Fallbacks
from poikeras.models.head import Head
from poikeras.models.post_model import PostModel
from poikeras.scoring.targets import TARGETS
from poikeras.training.checkpoint import Checkpoint
from poikeras.training.devices import Devices
from poikeras.training.encoding import Encoded, PostBatches, require_content
from poikeras.training.final_stages import FinalStages
from poikeras.training.loop import Loop
from poikeras.training.steps import Scorer

SCALING_SAMPLE = 1024
FALLBACK_RANK = 256
# With this share of the training posts lacking a photo, the fusion learns to do without one.
LEARNT_WITHOUT_PHOTOS = 0.25


@dataclass(frozen=True)
class Fitted:
    model: PostModel
    score: Scorer  # Gives the fusion's outputs for other encoded posts.
    metrics: dict[str, Any]


def fit_head(
    config: PostConfig,
    encoded: Encoded,
    train_rows: np.ndarray,
    dev_rows: np.ndarray | None = None,
    *,
    devices: Devices,
    deadline: float = math.inf,
    checkpoint: Checkpoint | None = None,
) -> Fitted:
    """Trains the head, and any encoders that are tuned.

    Args:
        config: The run's.
        encoded: What `encode` gave, for these rows at least.
        train_rows: The rows to learn from. They must have every class.
        dev_rows: The rows that choose the epoch, weigh the evidence and calibrate the scores.
            Without them the last epoch is kept, and the rest takes its prior.
        devices: Where to train.
        deadline: The reading of `time.monotonic` at which training stops.
        checkpoint: Where to keep the run's state, and to resume it from.
    """
    train = PostBatches(encoded, train_rows)
    dev = PostBatches(encoded, train_rows[:0] if dev_rows is None else dev_rows)
    metrics: dict[str, Any] = {"tokens": None, "training": None}
    for side, one in encoded.inputs.items():
        require_content(config, one, train.has(side))
        metrics |= one.adapt(config, encoded.data, train_rows)
    keras.utils.set_random_seed(config.seed)
    with devices.strategy(config.batch_size).scope():
        model = _untrained_model(config, train)
    head, target = model.head, TARGETS[config.target]
    indicators = target.indicators(train.labels, len(model.classes))
    score = Scorer(model, target.class_weights(indicators), config.batch_size * 2)
    if not encoded.inputs:  # There is nothing to learn from but the classes' shares.
        head.class_bias.assign(target.bias(indicators, prior_weight=1))
        shares = np.broadcast_to(indicators.mean(axis=0), indicators.shape)
        head.thresholds = target.thresholds(train.labels, shares)
        return Fitted(model, score, metrics)
    head.class_bias.assign(target.bias(indicators, config.prior_weight))
    _adapt_scalers(model.head, config, score, train)
    metrics["training"] = Loop(config, score, devices, checkpoint).run(train, dev, deadline)
    metrics |= FinalStages(model, score, train, config.prior_weight).fit(dev)
    return Fitted(model, score, metrics)


def _untrained_model(config: PostConfig, train: PostBatches) -> PostModel:
    inputs, classes = train.encoded.inputs, train.encoded.data.classes
    widths = {side: one.width for side, one in inputs.items() if one.width}
    dropouts = {side: inputs[side].scaling(config)[1] for side in widths}
    pooled = {side: one.pooled_width for side, one in inputs.items() if one.pooled_width}
    layers = [resolve(kind).for_model(config, pooled, len(classes)) for kind in EVIDENCE]
    evidence = list({layer.title: layer for some in layers for layer in some}.values())
    head = Head(
        config.fusion,
        len(classes),
        widths,
        scaled=dropouts if config.standardize else None,
        poolings=[pooling for one in inputs.values() if (pooling := one.pooling())],
        dropout=config.dropout,
        probes=Mixer(evidence, len(classes), config.target) if evidence else None,
        target=config.target,
    )
    fallbacks = _fallbacks(config, train, pooled) if config.fallbacks and inputs else None
    schema = train.encoded.data.details.get("schema", {})
    if "metadata" not in inputs:  # A table for this model then needs none.
        schema = {name: value for name, value in schema.items() if name != "metadata"}
    return PostModel(
        classes, list(inputs.values()), head, fallbacks, json.dumps(schema) if schema else ""
    )


def _fallbacks(config: PostConfig, train: PostBatches, pooled_widths: dict[str, int]) -> Fallbacks:
    class_count = len(train.encoded.data.classes)
    if not {"text", "image"} <= set(train.encoded.inputs):
        return Fallbacks(class_count)

    def mixer_without(missing: str) -> Mixer:
        probes = [
            Probe(side, width, class_count, FALLBACK_RANK)
            for side, width in pooled_widths.items()
            if kind_of(side) != missing
        ]
        return Mixer(probes, class_count, config.target)

    is_learnt = np.mean(~train.has("image")) >= LEARNT_WITHOUT_PHOTOS
    without_photo = None if is_learnt else mixer_without("image")
    return Fallbacks(class_count, without_text=mixer_without("text"), without_photo=without_photo)


def _adapt_scalers(head: Head, config: PostConfig, score: Scorer, train: PostBatches) -> None:
    """Fits the head's standardisation to a sample of what the inputs give."""
    shuffled = np.random.default_rng(0).permutation(len(train))
    for side in head.scaled:
        one = train.encoded.inputs[side]
        sample = shuffled[train.has(side)[shuffled]][:SCALING_SAMPLE]
        if one.pooled_width:  # Its vectors are in the cache.
            vectors = train.pooled(side, sample)
        else:
            vectors = score(train.select(sample))["features"][side]["vector"]
        head.scaler(side).adapt(vectors, one.scaling(config)[0], one.neutral_vector())
