"""The frozen encoders, and their vectors for each author's tweets and photos, cached."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from pan2018.records import Authors
from poikeras import progress
from poikeras.catalog import short_name
from poikeras.encoders.pretrained import load_image_encoder, load_text_encoder
from poikeras.models.sequences import PhotoSequence, TweetSequence
from poikeras.preprocess.images import ImageDecoder
from poikeras.preprocess.text import TextNormalizer
from poikeras.preprocess.tokens import Tokenizer
from poikeras.threads import map_ahead
from poikeras.training.assembly import unknown_emoji
from poikeras.training.cache import Cache, Store
from poikeras.training.features import image_key, text_key

MAX_TOKENS = 64


class Encoders:
    """Loads each encoder once, so that languages share it in the model too."""

    def __init__(self, max_tweets: int) -> None:
        self.max_tweets = max_tweets
        self._tweets: dict[str, TweetSequence] = {}
        self._photos: dict[str, PhotoSequence] = {}

    def tweets(self, name: str) -> TweetSequence:
        if name not in self._tweets:
            progress.say(f"Text encoder: {short_name(name)}, frozen.")
            vocabulary, encoder = load_text_encoder(name, pooling="mean", tuned=False)
            normalizer = TextNormalizer(unknown_emoji(vocabulary))
            tokenizer = Tokenizer(vocabulary, MAX_TOKENS)
            self._tweets[name] = TweetSequence(normalizer, tokenizer, encoder, self.max_tweets)
        return self._tweets[name]

    def photos(self, name: str) -> PhotoSequence:
        if name not in self._photos:
            progress.say(f"Image encoder: {short_name(name)}, frozen.")
            encoder = load_image_encoder(name, grid=1, tuned=False, dense=True)
            decoder = ImageDecoder(encoder.size, keep_aspect=True)
            self._photos[name] = PhotoSequence(decoder, encoder)
        return self._photos[name]


class Sequences:
    """Each author's vectors from one layer. `means` is zero for an author who has none."""

    def __init__(self, layer: TweetSequence | PhotoSequence, authors: Authors) -> None:
        self.layer = layer
        key: list[Any]
        if isinstance(layer, TweetSequence):
            feature, steps = "tweets", len(authors) * layer.max_tweets
            key = [layer.max_tweets, text_key(layer.normalizer, layer.tokenizer, layer.encoder)]
        else:
            feature, steps = "photos", int(authors.photo_counts.sum())
            key = image_key(layer.encoder)

        def rows() -> Iterator[tuple[int, np.ndarray]]:
            with progress.bar(f"Encoding {authors.language} {feature}", len(authors)) as advance:
                spec = tf.TensorSpec([None], tf.string)
                graph = tf.function(layer.call, autograph=False).get_concrete_function(spec)
                encoded = map_ahead(graph, authors.stream(feature), workers=2)
                for row, vectors in enumerate(encoded):
                    yield row, vectors.numpy()
                    advance(1)

        cache = Cache()
        entry = cache.entry([feature, key, authors.digests[feature]])
        cache.make_room({entry: 4 * layer.width * steps + 16 * len(authors) + 1024})
        self.store: Store = cache.fetch(entry, len(authors), rows)
        self.present = self.store.lengths > 0
        sums = np.array([self.store[row].sum(axis=0) for row in range(len(authors))])
        self.means = sums / np.maximum(self.store.lengths, 1, dtype=np.float32)[:, None]

    def average(self, rows: np.ndarray) -> np.ndarray:
        """What stands in for an author with no vector, going by these authors."""
        return self.means[rows].sum(axis=0) / np.float32(max(self.present[rows].sum(), 1))

    def filled(self, rows: np.ndarray) -> np.ndarray:
        """Every author's mean vector, or that stand-in."""
        return np.where(self.present[:, None], self.means, self.average(rows))
