"""One language's three systems: from an author's text, from the photos, and from both."""

from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf

from poikeras.layers import Voting
from poikeras.layers.base import Tensors
from poikeras.models.head import Head
from poikeras.models.sequences import PhotoSequence, TweetSequence
from poikeras.models.term_features import TermFeatures
from poikeras.stored_layer import StoredLayer

ANSWERS = ("scores", "text_scores", "image_scores")


@keras.saving.register_keras_serializable("poikeras")
class Projection(StoredLayer):
    """A PCA of some of a vector's columns: [batch, any width] to [batch, units]."""

    settings = ("size", "units")

    def __init__(self, size: int, units: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.size, self.units = size, units

    def build(self, input_shape: Any = None) -> None:
        self.columns = self.add_weight((self.size,), "zeros", "int32", trainable=False)
        self.kernel = self.add_weight((self.size, self.units), "zeros", trainable=False)
        self.bias = self.add_weight((self.units,), "zeros", trainable=False)

    def call(self, vectors: tf.Tensor) -> tf.Tensor:
        return tf.matmul(tf.gather(vectors, self.columns.value, axis=1), self.kernel) + self.bias


@keras.saving.register_keras_serializable("poikeras")
class Profile(StoredLayer):
    """Gives the three `ANSWERS` for an author of one language.

    The text vector joins the outputs of `terms` and, if `pool_tweets`, the mean of the tweets'
    vectors. The image vector is the mean of the photos' vectors. A modality with no layers has one
    feature, always zero, so that its classifier gives the classes' shares.

    With the classes' `frequencies`, those are a system's answer for an author who lacks its
    modality, and the combined answer is then the other system's. Without them, such an author is
    given one tweet or photo: `average_tweet` or `average_photo`.

    `voters` holds the text and the image classifier. Scaling is folded into their weights.
    """

    parts = ("terms", "tweets", "photos", "projection", "head")

    settings = ("language", "classes", "fusion", "pool_tweets", "frequencies")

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

    def answer(self, tweets: tf.Tensor, photos: tf.Tensor) -> Tensors:
        """The `ANSWERS` for a batch of one author, and the number of `photos_used`."""
        tweet_vectors = self.tweets(tweets) if self.tweets else tf.zeros([0, 1])
        photo_vectors = self.photos(photos) if self.photos else tf.zeros([0, 1])
        features = {
            "text": _side(tweet_vectors, self.average_tweet),
            "image": _side(photo_vectors, self.average_photo),
        }
        blocks = [layer(tweets)[None] for layer in self.terms]
        if self.pool_tweets:
            blocks.append(features["text"]["vector"])
        text, image = tf.concat(blocks or [[[0.0]]], axis=1), features["image"]["vector"]
        by_text, by_image = tf.unstack(tf.nn.softmax(self.voters.votes(text, image)), axis=1)
        if self.projection:
            features["text"]["vector"] = self.projection(text)
        if self.head:
            scores = self.head(features)["scores"]
        elif self.joint:
            scores = tf.nn.softmax(self.joint(tf.concat([text, image], axis=1)))
        else:
            late = {"voting": (by_text + by_image) / 2, "text": by_text, "image": by_image}
            scores = late[self.fusion]
        photos_used = tf.shape(photo_vectors)[:1]
        if self.frequencies:
            wrote = has_text(tweets) & bool(blocks)
            showed = photos_used[0] > 0
            by_text = tf.where(wrote, by_text, list(self.frequencies))
            by_image = tf.where(showed, by_image, list(self.frequencies))
            scores = tf.where(wrote & showed, scores, tf.where(wrote, by_text, by_image))
        answers = dict(zip(ANSWERS, (scores, by_text, by_image), strict=True))
        return answers | {"photos_used": photos_used}


def has_text(tweets: tf.Tensor) -> tf.Tensor:
    """Whether any of an author's tweets holds more than spaces."""
    return ~tf.reduce_all(tf.strings.regex_full_match(tweets, r"[\s\pZ]*"))


def _side(vectors: tf.Tensor, average: keras.Variable) -> Tensors:
    """The features of a batch of one, from [steps, width]. `average` stands in for no step."""
    count = tf.maximum(tf.shape(vectors)[0], 1)
    steps = tf.concat([vectors, average[None]], axis=0)[None, :count]
    return {"steps": steps, "vector": tf.reduce_mean(steps, axis=1)}
