"""An author's tweets as counts of word or character n-grams."""

from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf
import tensorflow_text as tf_text

from poikeras.preprocess.contacts import without_contacts
from poikeras.preprocess.text import MENTION, URL, URL_PLACEHOLDER, valid_text

WORD = r"\pL\pN_"  # `\w` would be ASCII only.
RETWEET = r"(?s)RT @.*"
HASHTAG = rf"#[{WORD}\pM]+"


@keras.saving.register_keras_serializable("poikeras")
class NGrams(keras.layers.Layer):
    """Maps one author's tweets, string [tweets], to the distinct n-grams and their counts.

    N-grams of words stay within a tweet. For characters, the tweets are joined by line breaks.

    Args:
        unit: "word" (two or more letters or digits), "token" (any word, and each other symbol) or
            "char".
        sizes: The fewest and the most units in an n-gram.
        lowercase: Whether text is put in lower case. True by default.
        accents: Whether combining marks are kept. True by default.
        retweets: Whether retweets are kept. True by default.
        hashtags: Whether hashtags are kept. True by default.
        placeholders: Whether links and user names leave a mark of their kind. By default, they are
            dropped.
        contacts: Whether phone numbers, e-mail addresses, and links and user names in their rarer
            spellings are kept. True by default. If not, they go as links and user names do.
        stop_words: N-grams that are not counted. By default, there are none.
    """

    def __init__(
        self,
        unit: str,
        sizes: Sequence[int],
        *,
        lowercase: bool = True,
        accents: bool = True,
        retweets: bool = True,
        hashtags: bool = True,
        placeholders: bool = False,
        contacts: bool = True,
        stop_words: Sequence[str] = (),
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.unit, self.sizes = unit, list(sizes)
        self.lowercase, self.accents = lowercase, accents
        self.retweets, self.hashtags, self.placeholders = retweets, hashtags, placeholders
        self.contacts, self.stop_words = contacts, list(stop_words)

    def call(self, tweets: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        # Splitting calls `bincount`, which raises on a GPU once op determinism is on.
        with tf.device("/CPU:0"):
            tweets = self._clean(tweets)
            grams = self._characters(tweets) if self.unit == "char" else self._words(tweets)
            distinct, _, counts = tf.unique_with_counts(grams)
            if not self.stop_words:
                return distinct, counts
            stop_words = self._respell(tf.constant(list(self.stop_words)))
            kept = tf.raw_ops.ListDiff(x=distinct, y=stop_words)
            return kept.out, tf.gather(counts, kept.idx)

    def _clean(self, tweets: tf.Tensor) -> tf.Tensor:
        tweets = valid_text(tweets)
        if not self.retweets:
            tweets = tweets[~tf.strings.regex_full_match(tweets, RETWEET)]
        if self.contacts:
            link, name = (URL_PLACEHOLDER, "@") if self.placeholders else (" ", " ")
            text = tf.strings.regex_replace(tweets, URL, link)
            text = tf.strings.regex_replace(text, MENTION, rf"\1{name}")
        else:
            text = without_contacts(tweets, placeholders=self.placeholders)
        if not self.hashtags:
            text = tf.strings.regex_replace(text, HASHTAG, " ")
        return self._respell(text)

    def _respell(self, text: tf.Tensor) -> tf.Tensor:
        """In lower case and without accents, as far as the options ask."""
        if not self.accents:
            text = tf.strings.regex_replace(tf_text.normalize_utf8(text, "NFKD"), r"\p{Mn}+", "")
        return tf.strings.lower(text, encoding="utf-8") if self.lowercase else text

    def _words(self, tweets: tf.Tensor) -> tf.Tensor:
        # Plain spaces, the commonest match by far, are left to the split, which is much faster.
        if self.unit == "word":
            words = tf.strings.split(tf.strings.regex_replace(tweets, rf"[^{WORD} ]+", " "))
            long = tf.strings.length(words.flat_values, "UTF8_CHAR") > 1
            words = tf.ragged.boolean_mask(words, words.with_flat_values(long))
        else:
            words = tf.strings.split(tf.strings.regex_replace(tweets, rf"[^{WORD}\pM ]", r" \0 "))
        widths = list(range(self.sizes[0], self.sizes[1] + 1))
        return tf.strings.ngrams(words, widths).flat_values

    def _characters(self, tweets: tf.Tensor) -> tf.Tensor:
        tweets = tf.strings.strip(tf.strings.regex_replace(tweets, r"\s\s+", " "))
        text = tf.strings.reduce_join(tweets, separator="\n")
        octets = tf.io.decode_raw(text, tf.uint8)
        starts = tf.where(tf.not_equal(octets // 64, 2))[:, 0]  # UTF-8 continues with bits 10.
        starts = tf.concat([starts, [tf.size(octets, tf.int64)]], axis=0)
        sizes = range(self.sizes[0], self.sizes[1] + 1)
        first = tf.concat([starts[:-size] for size in sizes], axis=0)
        after = tf.concat([starts[size:] for size in sizes], axis=0)
        return tf.strings.substr(text, first, after - first)

    def get_config(self) -> dict[str, Any]:
        names = ("unit", "lowercase", "accents", "retweets", "hashtags", "placeholders", "contacts")
        lists = {"sizes": list(self.sizes), "stop_words": list(self.stop_words)}
        return super().get_config() | {name: getattr(self, name) for name in names} | lists
