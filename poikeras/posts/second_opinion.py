"""Scores for the posts that a run has learnt, from models that have not."""

from collections.abc import Sequence

import numpy as np

from poikeras import progress
from poikeras.catalog import FUSIONS
from poikeras.config.base import ENCODER_OPTIONS
from poikeras.config.options import NotStored
from poikeras.config.posts import PostConfig
from poikeras.data.headers import column_key
from poikeras.data.labels import label_key
from poikeras.data.layout import Layout
from poikeras.data.posts import Table, table_frames
from poikeras.models.post_model import PostModel
from poikeras.posts.folds import out_of_fold_scores
from poikeras.posts.source import open_posts
from poikeras.runs.run import Run
from poikeras.training.lending import frozen_inputs


def cross_validated_scores(
    run: Run, model: PostModel, table: Table, layout: Layout, classes: Sequence[str]
) -> np.ndarray:
    """[the table's rows, classes], NaN where there is none. It runs the `default` preset on the
    run's own encoders, and loads anew any that the run has tuned."""
    config = _config(run, table, layout)
    progress.say("Cross-validating, to check the labels that the run has learnt.")
    with open_posts(table, config, [config.fusion]) as posts:
        found = out_of_fold_scores(config, posts, frozen_inputs(model.inputs_by_side()))
    numbers = {label_key(name): number for number, name in enumerate(classes)}
    scores = np.zeros((len(found), len(classes)), np.float32)
    scores[:, [numbers[label_key(name)] for name in posts.classes]] = found
    return scores


def _config(run: Run, table: Table, layout: Layout) -> PostConfig:
    options, fusion = run.options(), run.config["settings"]["fusion"]
    lost = {name for name, value in options.items() if isinstance(value, NotStored)}
    kept = {*ENCODER_OPTIONS, "seed", "split_seed", "features", "label_separator", "classes"} - lost
    if "image_encoder" in lost:  # Its text tower is out of reach.
        kept -= {"classes"}
    if "objects" in FUSIONS[fusion].columns:
        fusion, kept = "text", kept - {"image_encoder"}
    header = set(map(column_key, next(table_frames(table, layout)[0]).columns))
    columns = {role: name for role, name in layout.trained_on.items() if column_key(name) in header}
    return PostConfig.create(
        **{name: value for name, value in options.items() if name in kept},
        fusion=fusion,
        engine=run.engine,
        columns=columns | dict(layout.columns),
        encoding=layout.encoding,
        labels=list(layout.labels),
        folds=2,  # Any number keeps the table from being split.
    )
