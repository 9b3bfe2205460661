"""An author's n-gram counts as one vector, over a fixed vocabulary."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from poikeras.preprocess.lookup import find, hashed
from poikeras.preprocess.ngrams import NGrams
from poikeras.stored_layer import StoredLayer


class TermFeatures(StoredLayer):
    """Maps one author's tweets, string [tweets], to a vector [width].

    Training counts many authors at once, and hands the counts to `weigh`, as `call` does.
    """

    parts = ("ngrams",)

    settings: tuple[str, ...] = ("size",)

    def __init__(self, ngrams: NGrams, size: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.ngrams = ngrams
        self.size = self.width = size
        self._terms = np.empty(0, object)  # An array, since Keras would track a list's items.

    def build(self, input_shape: Any = None) -> None:
        super().build()
        self.hashes = self.add_weight((self.size,), "zeros", "int64", trainable=False)

    @property
    def terms(self) -> list[str]:
        """The n-gram of each column."""
        return self._terms.tolist()

    def set_terms(self, terms: Sequence[str]) -> None:
        """They must be in the order of their hashes."""
        self._terms = np.array(terms, dtype=object)
        self.hashes.assign(hashed(self._terms))

    def weigh(self, counts: tf.Tensor, columns: tf.Tensor, starts: tf.Tensor) -> tf.Tensor:
        """From the three arrays of a CSR matrix, to its new values or to [authors, width]."""
        raise NotImplementedError

    def call(self, tweets: tf.Tensor) -> tf.Tensor:
        grams, counts = self.ngrams(tweets)
        columns, known = find(self.hashes.value, grams)
        counts, columns = tf.cast(counts[known], tf.float32), columns[known]
        features = self.weigh(counts, columns, tf.stack([0, tf.size(columns)]))
        if features.shape.rank == 2:
            return features[0]
        return tf.math.unsorted_segment_sum(features, columns, self.width)

    def save_assets(self, folder: str) -> None:
        Path(folder, "terms.json").write_text(json.dumps(self.terms), encoding="ascii")

    def load_assets(self, folder: str) -> None:
        self._terms = np.array(json.loads(Path(folder, "terms.json").read_bytes()), dtype=object)


@keras.saving.register_keras_serializable("poikeras")
class TfIdf(TermFeatures):
    """(1 + log count) times each term's `idf`, scaled to length 1."""

    def build(self, input_shape: Any = None) -> None:
        super().build()
        self.idf = self.add_weight((self.size,), "ones", trainable=False, name="idf")

    def weigh(self, counts: tf.Tensor, columns: tf.Tensor, starts: tf.Tensor) -> tf.Tensor:
        values, rows = (1 + tf.math.log(counts)) * tf.gather(self.idf.value, columns), _rows(starts)
        return values * tf.gather(tf.math.rsqrt(tf.math.segment_sum(values * values, rows)), rows)


@keras.saving.register_keras_serializable("poikeras")
class MeanVector(TermFeatures):
    """The mean of the `vectors` of an author's words, with each use of a word counted."""

    settings = ("size", "width")

    def __init__(self, ngrams: NGrams, size: int, width: int, **kwargs: Any) -> None:
        super().__init__(ngrams, size, **kwargs)
        self.width = width

    def build(self, input_shape: Any = None) -> None:
        super().build()
        self.vectors = self.add_weight((self.size, self.width), "zeros", trainable=False)

    def weigh(self, counts: tf.Tensor, columns: tf.Tensor, starts: tf.Tensor) -> tf.Tensor:
        rows = _rows(starts)
        shares = counts / tf.gather(tf.math.segment_sum(counts, rows), rows)
        cells = tf.cast(tf.stack([rows, columns], axis=1), tf.int64)
        matrix = tf.SparseTensor(cells, shares, [tf.size(starts, tf.int64) - 1, self.size])
        with tf.device("/CPU:0"):  # On a GPU, this op raises once op determinism is on.
            return tf.sparse.sparse_dense_matmul(matrix, self.vectors.value)


def _rows(starts: tf.Tensor) -> tf.Tensor:
    """Each cell's row. `tf.repeat` would build a mask as large as the padded matrix."""
    starts = tf.cast(starts, tf.int32)
    steps = tf.math.unsorted_segment_sum(tf.ones_like(starts[1:]), starts[1:], starts[-1] + 1)
    return tf.cumsum(steps[:-1])
