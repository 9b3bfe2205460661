"""Encoding the classes' descriptions, as posts are encoded."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from poikeras import progress
from poikeras.cache.features import FeatureCache
from poikeras.config.posts import PostConfig
from poikeras.data.descriptions import phrases_of
from poikeras.evidence.base import Description
from poikeras.inputs.base import Input
from poikeras.records.dataset import Dataset

# The phrases' own mean counts as this many posts for each phrase, in the centre that posts are
# measured from. It keeps a table that is mostly of one class from hiding that class.
POSTS_A_PHRASE = 5


class ClassPhrases:
    """The vectors of each class's phrases, on each described side.

    Make it before the posts are encoded, since an input remembers what it surveyed last.
    """

    def __init__(self, config: PostConfig, data: Dataset, inputs: Mapping[str, Input]) -> None:
        self._inputs, given = inputs, data.details.get("descriptions", {})
        by_class = [phrases_of(name, given.get(name, [])) for name in data.classes]
        self._owners = np.repeat(np.arange(len(by_class)), [len(some) for some in by_class])
        phrases = [phrase for some in by_class for phrase in some]
        self.vectors = {
            side: _unit(_encoded(config, inputs[side], phrases)) for side in config.described_sides
        }

    def description(self, side: str, posts: np.ndarray) -> Description:
        """`posts` has the pooled vectors of some posts, whose labels play no part."""
        classes = pd.DataFrame(self.vectors[side]).groupby(self._owners).mean().to_numpy()
        directions = _unit(classes - classes.mean(axis=0))
        center = self._inputs[side].expected_vector(classes.mean(axis=0))
        weight = POSTS_A_PHRASE * (len(self._owners) - len(classes)) + 1  # Names count for nothing.
        center = (_unit(posts).sum(axis=0) + weight * center) / (len(posts) + weight)
        return Description(directions - directions.mean(axis=0), center)


def _encoded(config: PostConfig, one: Input, phrases: list[str]) -> np.ndarray:
    rows = pd.DataFrame({"id": phrases, one.column: phrases})
    data = Dataset(rows=rows, classes=[], splits={}, content=None)  # type: ignore[arg-type]
    with progress.shown(False):
        (store,) = FeatureCache().fetch([one.phrase_request(config, data)])
    return np.array([store[row][0] for row in range(len(phrases))], np.float32)


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-6)
