"""Putting a model of posts together from its config and its inputs."""

import json
from dataclasses import replace

import numpy as np

from poikeras.catalog import EVIDENCE, resolve
from poikeras.config.posts import PostConfig
from poikeras.data.schema import kind_of
from poikeras.evidence.descriptions import DescribedMixer
from poikeras.evidence.mixer import Mixer
from poikeras.models.fallbacks import Fallbacks
from poikeras.models.head import Head
from poikeras.models.post_model import PostModel
from poikeras.training.encoding import PostBatches

FALLBACK_RANK = 256
# With this share of the training posts lacking a photo, the fusion learns to do without one.
LEARNT_WITHOUT_PHOTOS = 0.25


def untrained_model(config: PostConfig, train: PostBatches) -> PostModel:
    inputs, classes = train.encoded.inputs, train.encoded.data.classes
    widths = {side: one.width for side, one in inputs.items() if one.width}
    dropouts = {side: inputs[side].scaling(config)[1] for side in widths}
    pooled = {side: one.pooled_width for side, one in inputs.items() if one.pooled_width}
    mixer = _mixer(config, pooled, len(classes))
    head = Head(
        config.fusion,
        len(classes),
        widths,
        scaled=dropouts if config.standardize else None,
        poolings=[pooling for one in inputs.values() if (pooling := one.pooling())],
        dropout=config.dropout,
        probes=mixer if mixer.probes else None,
        target=config.target,
    )
    fallbacks = _fallbacks(config, train, pooled) if config.fallbacks and inputs else None
    schema = train.encoded.data.details.get("schema", {})
    if "metadata" not in inputs:  # A table for this model then needs none.
        schema = {name: value for name, value in schema.items() if name != "metadata"}
    return PostModel(
        classes, list(inputs.values()), head, fallbacks, json.dumps(schema) if schema else ""
    )


def _mixer(config: PostConfig, pooled_widths: dict[str, int], class_count: int) -> Mixer:
    layers = [resolve(kind).for_model(config, pooled_widths, class_count) for kind in EVIDENCE]
    evidence = list({layer.title: layer for some in layers for layer in some}.values())
    return (DescribedMixer if config.classes else Mixer)(evidence, class_count, config.target)


def _fallbacks(config: PostConfig, train: PostBatches, pooled_widths: dict[str, int]) -> Fallbacks:
    class_count = len(train.encoded.data.classes)
    if not (len(train) and {"text", "image"} <= set(train.encoded.inputs)):
        return Fallbacks(class_count)

    def mixer_without(missing: str) -> Mixer:
        widths = {side: width for side, width in pooled_widths.items() if kind_of(side) != missing}
        return _mixer(replace(config, probe_rank=FALLBACK_RANK), widths, class_count)

    is_learnt = np.mean(~train.has("image")) >= LEARNT_WITHOUT_PHOTOS
    without_photo = None if is_learnt else mixer_without("image")
    return Fallbacks(class_count, without_text=mixer_without("text"), without_photo=without_photo)
