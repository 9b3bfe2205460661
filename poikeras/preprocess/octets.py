"""Reading parts of a file that is a string in a graph. Reading past its end is no error."""

import tensorflow as tf


def part(file: tf.Tensor, start: tf.Tensor | int, length: tf.Tensor | int = -1) -> tf.Tensor:
    """Without a `length`, all the rest."""
    return tf.strings.substr(file, tf.minimum(start, tf.strings.length(file)), length)


def numbers(octets: tf.Tensor, dtype: tf.DType, count: int, *, little_endian: bool) -> tf.Tensor:
    """The first `count` numbers, as int32. Those past the end are 0."""
    padded = tf.strings.substr(octets + b"\0" * dtype.size * count, 0, dtype.size * count)
    values = tf.io.decode_raw(padded, dtype, little_endian)
    return tf.reshape(tf.cast(values, tf.int32), [count])


def starts_with(file: tf.Tensor, pattern: str) -> tf.Tensor:
    r"""In a pattern, `\C` is any byte. No other byte above 127 can be written."""
    return tf.strings.regex_full_match(file, rf"(?:{pattern})\C*")


def contains(file: tf.Tensor, pattern: str) -> tf.Tensor:
    return starts_with(file, rf"\C*(?:{pattern})")


def from_match(file: tf.Tensor, pattern: str) -> tf.Tensor:
    """The file from the pattern's first match on. Without a match, it is empty."""
    before = tf.strings.regex_replace(file, rf"(?:{pattern})\C*", "", replace_global=False)
    return tf.strings.substr(file, tf.strings.length(before), -1)


def require(condition: tf.Tensor, file: tf.Tensor) -> tf.Tensor:
    """The file, or else no bytes, so that decoding it fails at once."""
    return tf.where(condition, file, "")
