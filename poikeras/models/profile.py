"""One language's three systems: from an author's text, from the photos, and from both."""

from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf

from poikeras.composite import Composite
from poikeras.layers import Voting
from poikeras.models.head import Head
from poikeras.models.post_model import Tensors
from poikeras.models.sequences import PhotoSequence, TweetSequence
from poikeras.models.term_features import TermFeatures

ANSWERS = ("scores", "text_scores", "image_scores")


@keras.saving.register_keras_serializable("poikeras")
class Projection(keras.layers.Layer):
    """A PCA of some of a vector's columns: [batch, any width] to [batch, units]."""

    def __init__(self, size: int, units: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.size, self.units = size, units

    def build(self, input_shape: Any = None) -> None:
        self.columns = self.add_weight((self.size,), "zeros", "int32", trainable=False)
        self.kernel = self.add_weight((self.size, self.units), "zeros", trainable=False)
        self.bias = self.add_weight((self.units,), "zeros", trainable=False)

    def call(self, vectors: tf.Tensor) -> tf.Tensor:
        return tf.matmul(tf.gather(vectors, self.columns.value, axis=1), self.kernel) + self.bias

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"size": self.size, "units": self.units}


@keras.saving.register_keras_serializable("poikeras")
class Profile(Composite):
    """`features` describes one author, and `classify` gives `ANSWERS` for a batch of those.

    The text vector joins the outputs of `terms` and, if `pool_tweets`, the mean of the tweets'
    vectors. The image vector is the mean of the photos' vectors. A modality with no layers has one
    feature, always zero, so that its classifier gives the classes' shares.

    With the classes' `frequencies`, those are a system's answer for an author who lacks its
    modality, and the combined answer is then the other system's. Without them, such an author is
    given one tweet or photo: `average_tweet` or `average_photo`.

    `voters` holds the text and the image classifier. Scaling is folded into their weights.
    """

    parts = ("terms", "tweets", "photos", "projection", "head")

    def __init__(
        self,
        language: str,
        classes: Sequence[str],
        fusion: str,
        *,
        terms: Sequence[TermFeatures] = (),
        tweets: TweetSequence | None = None,
        pool_tweets: bool = False,
        photos: PhotoSequence | None = None,
        projection: Projection | None = None,
        head: Head | None = None,
        frequencies: Sequence[float] = (),
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.language, self.classes, self.fusion = language, list(classes), fusion
        self.terms, self.tweets, self.pool_tweets = list(terms), tweets, pool_tweets
        self.photos, self.projection, self.head = photos, projection, head
        self.frequencies = list(frequencies)
        self.voters = Voting(len(classes), name="voters")
        self.joint = keras.layers.Dense(len(classes), name="joint") if fusion == "concat" else None

    def build(self, input_shape: Any = None) -> None:
        super().build()
        tweet_width = self.tweets.width if self.tweets else 1
        image_width = self.photos.width if self.photos else 1
        self.average_tweet = self.add_weight((tweet_width,), "zeros", trainable=False)
        self.average_photo = self.add_weight((image_width,), "zeros", trainable=False)
        text_width = sum(layer.width for layer in self.terms)
        if self.pool_tweets:
            text_width += tweet_width
        text_width = max(text_width, 1)
        self.voters.build((None, text_width), (None, image_width))
        if self.joint:
            self.joint.build((None, text_width + image_width))
        if self.head:
            self.head.make_weights()  # A loaded layer gets its weights only if they exist.

    def features(self, tweets: tf.Tensor, photos: tf.Tensor) -> Tensors:
        """For a batch of one. `photos_used` counts the photos that were decoded."""
        tweet_vectors, photo_vectors = (
            layer(strings) if layer else tf.zeros([0, 1])
            for layer, strings in ((self.tweets, tweets), (self.photos, photos))
        )
        tokens = _or_average(tweet_vectors, self.average_tweet)
        regions = _or_average(photo_vectors, self.average_photo)
        text = [layer(tweets)[None] for layer in self.terms]
        text += [tf.reduce_mean(tokens, axis=1)] if self.pool_tweets else []
        return {
            "text": tf.concat(text or [[[0.0]]], axis=1),
            "text_vector": tf.reduce_mean(tokens, axis=1),
            "image_vector": tf.reduce_mean(regions, axis=1),
            "tokens": tokens,
            "text_mask": tf.ones(tf.shape(tokens)[:2], tf.bool),
            "regions": regions,
            "has_text": has_text(tweets)[None] & bool(self.terms or self.pool_tweets),
            "photos_used": tf.shape(photo_vectors)[:1],
        }

    def classify(self, features: Tensors) -> Tensors:
        text, image = features["text"], features["image_vector"]
        by_text, by_image = tf.unstack(tf.nn.softmax(self.voters.votes(text, image)), axis=1)
        if self.head:
            reduced = {"text_vector": self.projection(text)} if self.projection else {}
            scores = self.head(features | reduced)["scores"]
        elif self.joint:
            scores = tf.nn.softmax(self.joint(tf.concat([text, image], axis=1)))
        elif self.fusion == "voting":
            scores = self.voters(text, image)
        else:
            scores = by_image if self.fusion == "image" else by_text
        if self.frequencies:
            wrote, showed = features["has_text"][:, None], features["photos_used"][:, None] > 0
            by_text = tf.where(wrote, by_text, list(self.frequencies))
            by_image = tf.where(showed, by_image, list(self.frequencies))
            scores = tf.where(wrote & showed, scores, tf.where(wrote, by_text, by_image))
        return dict(zip(ANSWERS, (scores, by_text, by_image), strict=True))

    def get_config(self) -> dict[str, Any]:
        names = ("language", "fusion", "pool_tweets")
        plain = {name: getattr(self, name) for name in names}
        lists = {"classes": list(self.classes), "frequencies": list(self.frequencies)}
        return super().get_config() | plain | lists


def has_text(tweets: tf.Tensor) -> tf.Tensor:
    """Whether any of an author's tweets holds more than spaces."""
    return ~tf.reduce_all(tf.strings.regex_full_match(tweets, r"[\s\pZ]*"))


def _or_average(sequence: tf.Tensor, average: keras.Variable) -> tf.Tensor:
    """[steps, width] to [1, at least one step, width]."""
    steps = tf.maximum(tf.shape(sequence)[0], 1)
    return tf.concat([sequence, average[None]], axis=0)[None, :steps]
