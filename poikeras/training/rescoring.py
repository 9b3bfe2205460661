"""A trained model's scores and vectors for posts, by way of the cache that its training used."""

from contextlib import ExitStack

import numpy as np
import tensorflow as tf

from poikeras import progress
from poikeras.catalog import find_engine
from poikeras.config.posts import PostConfig
from poikeras.layers.base import Features, Tensors
from poikeras.models.post_model import PostModel
from poikeras.records.dataset import Dataset
from poikeras.training.encoding import PostBatches, encode
from poikeras.training.steps import full_precision

POSTS_A_BATCH = 32


def scores_and_vectors(
    model: PostModel, config: PostConfig, data: Dataset, rows: np.ndarray
) -> tuple[np.ndarray, list[tuple[np.ndarray, np.ndarray]]]:
    """The scores of the ascending `rows`, and for each side its vectors and who has that side.

    The vectors are the inputs' own, so they mean something even if the fusion is untrained.
    """
    inputs = model.inputs_by_side()
    with ExitStack() as stack:
        for one in inputs.values():
            stack.enter_context(one.as_in_training(config))
        posts = PostBatches(encode(config, data, inputs, rows), rows)

    def answer(batch: Features) -> Tensors:
        features = model.encode(tf.nest.map_structure(full_precision, batch), training=False)
        sides = [features[side] for side in inputs if "vector" in features[side]]
        return {
            "scores": model.classify(features)["scores"],
            "sides": [(side["vector"], side["present"]) for side in sides],
        }

    step = find_engine(config.engine).compile(answer, [posts.specs()], model.tuned_encoders())
    plan, answers = posts.sorted(POSTS_A_BATCH), []
    with progress.bar("Scoring", len(rows)) as advance:
        for positions in plan:
            answers.append(step(posts.read(positions)))
            advance(len(positions))
    order = np.argsort(np.concatenate(plan))
    joined = tf.nest.map_structure(lambda *parts: np.concatenate(parts)[order], *answers)
    return joined["scores"], joined["sides"]
