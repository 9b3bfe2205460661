"""A post's text, made ready for the tokenizer."""

import re
from collections.abc import Container
from typing import Any

import emoji
import keras
import numpy as np
import tensorflow as tf

from poikeras.preprocess.lookup import find, hashed
from poikeras.preprocess.splitting import regex_split

MAX_BYTES = 20_000  # Far more than the 512 tokens that an encoder reads.
VALID = r"[\x00-\x{D7FF}\x{E000}-\x{FFFF}\x{10000}-\x{10FFFE}]*"
URL = r"(?i)(https?://|\bwww\.|\bpic\.twitter\.com/)[!-~]+"
MENTION = r"(^|[^A-Za-z0-9_])[@＠][A-Za-z0-9_]+"  # The first group spares e-mail addresses.
URL_PLACEHOLDER = "http"
MENTION_PLACEHOLDER = "@user"

FLAG = r"[\x{1F1E6}-\x{1F1FF}]{2}"
SYMBOL = r"[\x{2190}-\x{2BFF}\x{1F000}-\x{1FAFF}]"
EMOJI_MODIFIERS = r"[\x{FE0F}\x{1F3FB}-\x{1F3FF}]"  # Emoji style, and skin tones.


def emoji_names(known: Container[str]) -> dict[str, str]:
    """English names for single emoji and flags.

    Args:
        known: The tokens of a vocabulary. An emoji among them needs no name, and gets none.
    """
    return {
        symbol: " ".join(re.findall(r"[^\W_]+", data["en"].lower()))
        for symbol, data in emoji.EMOJI_DATA.items()
        if re.fullmatch("[\u2190-\U0001faff]|[\U0001f1e6-\U0001f1ff]{2}", symbol)
        and symbol not in known
    }


def valid_text(text: tf.Tensor) -> tf.Tensor:
    """The first `MAX_BYTES` of each text, with invalid UTF-8 repaired.

    Args:
        text: Strings, of any shape.
    """
    text = tf.strings.substr(text, 0, MAX_BYTES)
    # Repairing is ten times slower than checking, and seldom needed.
    return tf.cond(
        tf.reduce_all(tf.strings.regex_full_match(text, VALID)),
        lambda: text,
        lambda: tf.strings.unicode_transcode(text, "UTF-8", "UTF-8"),
    )


@keras.saving.register_keras_serializable("poikeras")
class TextNormalizer(keras.layers.Layer):
    """Replaces links and mentions with placeholders, and the given emoji with their names.

    Maps string [batch] to string [batch]. Invalid UTF-8 is repaired, and never an error.

    Args:
        emoji_names: The words that replace each emoji. By default, none is replaced.
    """

    def __init__(self, emoji_names: dict[str, str] | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.emoji_names = dict(emoji_names or {})
        self.supports_jit = False
        if self.emoji_names:
            with tf.init_scope():
                hashes = hashed(list(self.emoji_names)).numpy()
            order = np.argsort(hashes)
            self._hashes = hashes[order]
            self._names = np.array([f" {name} " for name in self.emoji_names.values()])[order]

    def call(self, text: tf.Tensor) -> tf.Tensor:
        text = tf.strings.regex_replace(valid_text(text), URL, f" {URL_PLACEHOLDER} ")
        text = tf.strings.regex_replace(text, MENTION, rf"\1{MENTION_PLACEHOLDER}")
        return self._name_emoji(text) if self.emoji_names else text

    def _name_emoji(self, text: tf.Tensor) -> tf.Tensor:
        text = tf.strings.regex_replace(text, EMOJI_MODIFIERS, "")
        pieces = regex_split(text, f"{FLAG}|{SYMBOL}", f"{FLAG}|{SYMBOL}")
        at, found = find(self._hashes, pieces.flat_values)
        named = tf.where(found, tf.gather(self._names, at), pieces.flat_values)
        return tf.strings.reduce_join(pieces.with_flat_values(named), axis=1)

    def compute_output_spec(self, text: keras.KerasTensor) -> keras.KerasTensor:
        return keras.KerasTensor(text.shape, "string")

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"emoji_names": dict(self.emoji_names)}
