"""Reading parts of a file that is a string in a graph. Reading past its end is no error."""

import tensorflow as tf


def bytes_at(file: tf.Tensor, start: tf.Tensor | int, length: tf.Tensor | int = -1) -> tf.Tensor:
    """A part of a file.

    Args:
        file: A file's bytes, as a scalar string.
        start: The offset of the first byte.
        length: The most bytes to take. By default, all the rest.
    """
    return tf.strings.substr(file, tf.minimum(start, tf.strings.length(file)), length)


def read_numbers(
    octets: tf.Tensor, dtype: tf.DType, count: int, *, little_endian: bool
) -> tf.Tensor:
    """The first numbers in some bytes, as int32 [count]. Those past the end are 0.

    Args:
        octets: The bytes, as a scalar string.
        dtype: The type that each number is stored as.
        count: How many to read.
        little_endian: Whether a number's lowest byte comes first.
    """
    padded = tf.strings.substr(octets + b"\0" * dtype.size * count, 0, dtype.size * count)
    values = tf.io.decode_raw(padded, dtype, little_endian)
    return tf.reshape(tf.cast(values, tf.int32), [count])


def starts_with(file: tf.Tensor, pattern: str) -> tf.Tensor:
    r"""Whether the file starts with a match.

    Args:
        file: A file's bytes, as a scalar string.
        pattern: In RE2's syntax. `\C` is any byte, and no other byte above 127 can be written.
    """
    return tf.strings.regex_full_match(file, rf"(?:{pattern})\C*")


def contains(file: tf.Tensor, pattern: str) -> tf.Tensor:
    """Whether the file has a match anywhere.

    Args:
        file: A file's bytes, as a scalar string.
        pattern: As for `starts_with`.
    """
    return starts_with(file, rf"\C*(?:{pattern})")


def from_match(file: tf.Tensor, pattern: str) -> tf.Tensor:
    """The file from the pattern's first match on. Without a match, it is empty.

    Args:
        file: A file's bytes, as a scalar string.
        pattern: As for `starts_with`.
    """
    before = tf.strings.regex_replace(file, rf"(?:{pattern})\C*", "", replace_global=False)
    return tf.strings.substr(file, tf.strings.length(before), -1)


def only_if(condition: tf.Tensor, file: tf.Tensor) -> tf.Tensor:
    """The file, or else no bytes, so that decoding it fails at once.

    Args:
        condition: A scalar bool: whether to give the file.
        file: A file's bytes, as a scalar string.
    """
    return tf.where(condition, file, "")
