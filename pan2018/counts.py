"""Counting many authors' n-grams at once, and choosing a vocabulary from the counts."""

import numpy as np
import pandas as pd
import stopwordsiso
import tensorflow as tf
from scipy import sparse

from pan2018.presets import Terms
from poikeras.models.term_features import TermFeatures, TfIdf
from poikeras.preprocess.lookup import hashed
from poikeras.preprocess.ngrams import NGrams

AUTHORS_A_CHUNK = 64
MAX_TERMS = 300_000


class Counts:
    """Every author's count of every term. A vocabulary is chosen from some authors' rows alone."""

    def __init__(self, terms: Terms, language: str, tweets: tf.data.Dataset) -> None:
        self.min_authors = terms.min_authors
        stop_words = sorted(stopwordsiso.stopwords(language)) if terms.stop_words else []
        self.ngrams = NGrams(**terms.options, stop_words=stop_words, contacts=False)
        counted = tweets.map(self.ngrams.call, tf.data.AUTOTUNE).ragged_batch(AUTHORS_A_CHUNK)
        # Each chunk spells a term once, so that few strings are held.
        spellings, *parts = zip(*counted.map(_distinct, tf.data.AUTOTUNE), strict=True)
        places, counts, lengths = ([x.numpy() for x in part] for part in parts)
        self._spellings = tf.concat(spellings, axis=0)
        columns, self._hashes = pd.factorize(hashed(self._spellings).numpy())
        self._spelled_at = np.empty(len(self._hashes), np.int64)
        self._spelled_at[columns] = np.arange(len(columns))
        chunks = np.split(columns.astype(np.int32), np.cumsum([len(s) for s in spellings]))
        self.matrix = sparse.csr_array(
            (
                np.concatenate(counts, dtype=np.float32),
                np.concatenate([chunk[at] for chunk, at in zip(chunks, places, strict=False)]),
                np.cumsum(np.concatenate([[0], *lengths]), dtype=np.int32),
            ),
            shape=(sum(map(len, lengths)), len(self._hashes)),
        )

    def vocabulary(self, rows: np.ndarray, most: int = MAX_TERMS) -> tuple[np.ndarray, np.ndarray]:
        """The columns that enough of these authors use, by hash, and how many use each."""
        users = np.bincount(self.matrix[rows].indices, minlength=self.matrix.shape[1])
        # The paper's threshold would leave a small corpus with no terms.
        columns = np.flatnonzero(users >= min(self.min_authors, max(len(rows) // 20, 2)))
        columns = columns[np.lexsort((self._hashes[columns], -users[columns]))[:most]]
        columns = columns[np.argsort(self._hashes[columns])]
        return columns, users[columns]

    def spell(self, columns: np.ndarray) -> np.ndarray:
        spellings = tf.gather(self._spellings, self._spelled_at[columns]).numpy()
        return np.array([spelling.decode() for spelling in spellings], dtype=object)

    def tf_idf(self, rows: np.ndarray) -> tuple[TfIdf, sparse.csr_array] | None:
        """A layer fitted to `rows`, and what it gives for every author. `None` with no terms."""
        columns, users = self.vocabulary(rows)
        if not len(columns):
            return None
        layer = TfIdf(self.ngrams, len(columns))
        layer.build()
        layer.idf.assign(1 + np.log((1 + len(rows)) / (1 + users)))
        return layer, self.apply(layer, columns)

    def apply(self, layer: TermFeatures, columns: np.ndarray) -> sparse.csr_array | np.ndarray:
        """Gives the layer these terms, and returns its features of every author."""
        layer.set_terms(self.spell(columns).tolist())
        counts = self.matrix[:, columns]
        features = layer.weigh(counts.data, counts.indices, counts.indptr).numpy()
        if features.ndim == 2:
            return features
        counts.data = features
        return counts


def _distinct(grams: tf.RaggedTensor, counts: tf.RaggedTensor) -> tuple[tf.Tensor, ...]:
    return *tf.unique(grams.flat_values), counts.flat_values, grams.row_lengths()
