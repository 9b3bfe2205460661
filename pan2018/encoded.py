"""The frozen encoders, and their vectors for each author's tweets and photos, cached."""

from typing import Any

import numpy as np
import tensorflow as tf

from pan2018.presets import AuthorConfig
from pan2018.records import Authors
from poikeras import progress
from poikeras.cache.features import FeatureCache, Request, Rows
from poikeras.catalog import find_engine
from poikeras.encoders.pretrained import announce, load_image_encoder, load_text_encoder
from poikeras.inputs.base import STRINGS
from poikeras.inputs.text import TextInput
from poikeras.models.sequences import PhotoSequence, TweetSequence
from poikeras.preprocess.images import ImageDecoder
from poikeras.threads import map_ahead

MAX_TOKENS = 64


class Encoders:
    """Loads each encoder once, so that languages share it in the model too."""

    def __init__(self, config: AuthorConfig) -> None:
        self.max_tweets, self.engine = config.max_tweets, config.engine
        self._tweets: dict[str, tuple[TweetSequence, Any]] = {}  # Each has its cache's recipe.
        self._photos: dict[str, tuple[PhotoSequence, Any]] = {}

    def tweets(self, name: str, authors: Authors) -> Sequences:
        if name not in self._tweets:
            announce("Text", name, tuned=False)
            vocabulary, encoder = load_text_encoder(name, pooling="mean", tuned=False)
            text = TextInput.of_vocabulary(vocabulary, MAX_TOKENS, True, text_encoder=encoder)
            layer = TweetSequence(text.normalizer, text.tokenizer, encoder, self.max_tweets)
            self._tweets[name] = layer, [self.max_tweets, text.recipe()]
        steps = np.full(len(authors), self.max_tweets)
        return Sequences(*self._tweets[name], self.engine, authors, "tweets", steps)

    def photos(self, name: str, authors: Authors) -> Sequences:
        steps = authors.rows["photo_count"].to_numpy()
        return Sequences(*self.load_photos(name), self.engine, authors, "photos", steps)

    def load_photos(self, name: str) -> tuple[PhotoSequence, Any]:
        if name not in self._photos:
            announce("Image", name, tuned=False)
            encoder = load_image_encoder(name, grid=1, tuned=False, dense=True)
            layer = PhotoSequence(ImageDecoder(encoder.size, keep_aspect=True), encoder)
            self._photos[name] = layer, encoder.recipe()
        return self._photos[name]


class Sequences:
    """Each author's vectors from one layer. `means` is zero for an author who has none."""

    def __init__(
        self, layer: Any, recipe: Any, engine: str, authors: Authors, column: str, steps: np.ndarray
    ) -> None:
        def compute(rows: np.ndarray) -> Rows:
            encode = find_engine(engine).compile(layer.call, [STRINGS], [layer.encoder])
            lists = (tf.constant(values, tf.string) for values in authors.values(column, rows))
            with progress.bar(f"Encoding {authors.language} {column}", len(rows)) as advance:
                for row, vectors in zip(rows, map_ahead(encode, lists, workers=2), strict=True):
                    yield row, vectors
                    advance(1)

        keys = authors.digests(column, np.arange(len(authors)))
        request = Request([column, engine, recipe], keys, 4 * layer.width * steps, compute)
        self.layer = layer
        (self.store,) = FeatureCache().fetch([request])
        self.present = self.store.lengths > 0
        sums = np.array(
            [self.store[row].reshape(-1, layer.width).sum(axis=0) for row in range(len(keys))],
            np.float32,
        )
        self.means = sums / np.maximum(self.store.lengths, 1, dtype=np.float32)[:, None]

    def average(self, rows: np.ndarray) -> np.ndarray:
        """What stands in for an author with no vector, going by these authors."""
        return self.means[rows].sum(axis=0) / np.float32(max(self.present[rows].sum(), 1))

    def filled(self, rows: np.ndarray) -> np.ndarray:
        """Every author's mean vector, or that stand-in."""
        return np.where(self.present[:, None], self.means, self.average(rows))
