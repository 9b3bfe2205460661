"""Cross-validating on posts: whether a run does, in which folds, and with what settings."""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from poikeras.catalog import FUSIONS
from poikeras.config.posts import DEFAULT_FOLDS, FEW_LABELS, PRESETS, PostConfig
from poikeras.data.folds import choose_folds
from poikeras.errors import PoikerasError
from poikeras.inputs.base import Input
from poikeras.posts.choices import with_present_modalities, with_schema
from poikeras.posts.post_set import PostSet
from poikeras.records.dataset import NO_LABEL
from poikeras.scoring.targets import TARGETS
from poikeras.training.devices import visible_devices
from poikeras.training.encoding import encode, load_inputs
from poikeras.training.head_fitting import fit_head

# No dev split stops the fusion's training, so it takes this many epochs, or steps if that is more.
FULL_TRAINING = (8, 250)
BESIDE_PROBES = (3, 15)  # With few labels, where every input has a probe.


def folds_of(config: PostConfig, posts: PostSet, rows: np.ndarray) -> np.ndarray | None:
    """The fold of each of these rows, or `None` if they are too few to be parted."""
    groups, count = posts.groups(rows, FUSIONS[config.fusion].columns), config.folds
    distinct = len(set(groups))
    if count and count > distinct:
        raise PoikerasError(
            f"There are {distinct:,} group(s) of labelled posts, too few for --folds {count}. "
            "Posts of one place, or with the same text or photo, stay together."
        )
    if distinct < 2:
        return None
    indicators = TARGETS[config.target].indicators(posts.labels[rows], len(posts.classes))
    return choose_folds(indicators, groups.tolist(), count or DEFAULT_FOLDS, config.split_seed)


def without_dev(config: PostConfig, post_count: int, inputs: Mapping[str, Input]) -> PostConfig:
    """The settings for training on this many posts, where no dev split chooses the epoch."""
    epochs, least_steps = FULL_TRAINING
    if post_count < FEW_LABELS and config.preset != "paper":  # Probes learn most from few labels.
        rank = PRESETS["default"]["probe_rank"]
        config = replace(config, probe_rank=rank if post_count else None)
        if all(one.pooled_width for one in inputs.values()):
            epochs, least_steps = BESIDE_PROBES
    if "epochs" in config.given:
        return config
    steps_an_epoch = max(post_count // config.batch_size, 1)
    epochs = max(epochs, math.ceil(least_steps / steps_an_epoch))
    return replace(config, epochs=min(config.epochs, epochs))


def out_of_fold_scores(
    config: PostConfig, posts: PostSet, lenders: Mapping[str, Input]
) -> np.ndarray:
    """[rows, classes], from a cross-validation of all labelled rows, whatever their splits.

    They are NaN for a row without a label, or whose class the other folds lack. `lenders` is that
    of `load_inputs`.
    """
    rows = np.flatnonzero(posts.rows["label"] != NO_LABEL)
    scores = np.full((len(posts), len(posts.classes)), np.nan, np.float32)
    posts, devices = replace(posts, splits={"train": rows}), visible_devices()
    config = with_schema(with_present_modalities(config, posts), posts)
    if (folds := folds_of(replace(config, folds=None), posts, rows)) is None:
        return scores
    inputs = load_inputs(config, posts, devices, lenders)
    config = without_dev(config, len(rows), inputs)
    encoded = encode(config, posts, inputs, rows)
    held_out = fit_head(config, encoded, rows, folds=folds, devices=devices).out_of_fold
    assert held_out
    scores[rows[held_out.is_judged]] = held_out.scores[held_out.is_judged]
    return scores
