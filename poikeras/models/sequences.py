"""One author's tweets, or photos, as a sequence of a frozen encoder's vectors."""

from typing import Any

import keras
import tensorflow as tf

from poikeras.encoders.layers import ImageEncoder, TextEncoder
from poikeras.preprocess.images import ImageDecoder
from poikeras.preprocess.text import TextNormalizer
from poikeras.preprocess.tokens import Tokenizer
from poikeras.stored_layer import StoredLayer

TWEETS_A_PASS = 25
PHOTOS_A_PASS = 10


@keras.saving.register_keras_serializable("poikeras")
class TweetSequence(StoredLayer):
    """Maps string [tweets] to [at most `max_tweets`, width], from evenly spaced tweets."""

    parts = ("normalizer", "tokenizer", "encoder")

    settings = ("max_tweets",)

    def __init__(
        self,
        normalizer: TextNormalizer,
        tokenizer: Tokenizer,
        encoder: TextEncoder,
        max_tweets: int,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.normalizer, self.tokenizer, self.encoder = normalizer, tokenizer, encoder
        self.max_tweets, self.width = max_tweets, encoder.width

    def call(self, tweets: tf.Tensor) -> tf.Tensor:
        count = tf.minimum(tf.size(tweets), self.max_tweets)
        sample = tf.gather(tweets, tf.range(count) * tf.size(tweets) // tf.maximum(count, 1))
        with tf.device("/CPU:0"):  # Ragged ops may call `bincount`, as in `NGrams`.
            ids, valid = self.tokenizer(self.normalizer(sample))
        lengths = tf.reduce_sum(tf.cast(valid, tf.int32), axis=1)
        order = tf.argsort(lengths, stable=True)  # So that little of each pass is padding.

        def vectors(span: slice) -> tf.Tensor:
            longest = tf.reduce_max(tf.gather(lengths, order[span]))
            return self.encoder(*(tf.gather(x, order[span])[:, :longest] for x in (ids, valid)))[1]

        return _in_passes(vectors, count, TWEETS_A_PASS, self.width)


@keras.saving.register_keras_serializable("poikeras")
class PhotoSequence(StoredLayer):
    """Maps files' bytes, string [photos], to [photos that decode, width]."""

    parts = ("decoder", "encoder")

    def __init__(self, decoder: ImageDecoder, encoder: ImageEncoder, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.decoder, self.encoder, self.width = decoder, encoder, encoder.width

    def call(self, photos: tf.Tensor) -> tf.Tensor:
        pixels = tf.boolean_mask(*self.decoder(photos))
        return _in_passes(
            lambda span: self.encoder.encode(pixels[span])[1],
            tf.shape(pixels)[0],
            PHOTOS_A_PASS,
            self.width,
        )


def _in_passes(vectors: Any, count: tf.Tensor, size: int, width: int) -> tf.Tensor:
    """Joins `vectors(span)` over spans of `size`, so that memory stays bounded."""
    return tf.while_loop(
        lambda start, _: start < count,
        lambda start, done: (
            start + size,
            tf.concat([done, vectors(slice(start, start + size))], axis=0),
        ),
        (0, tf.zeros([0, width])),
        shape_invariants=(tf.TensorShape([]), tf.TensorShape([None, width])),
    )[1]
