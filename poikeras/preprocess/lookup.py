"""Finding strings in a sorted array of their hashes.

It stands in for a lookup table, which would be a resource that every export has to track and
initialise. With 63 bits, a false match is too rare to count.
"""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf


def hashed(strings: tf.Tensor | np.ndarray | Sequence[str]) -> tf.Tensor:
    """An int64 hash of each string.

    Args:
        strings: Of any shape.
    """
    return tf.strings.to_hash_bucket_fast(strings, 2**63 - 1)


def find(hashes: tf.Tensor | np.ndarray, strings: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Each string's position among the sorted `hashes`, and whether it is really there.

    Args:
        hashes: From `hashed`, in ascending order.
        strings: string [count], those to look for.
    """
    wanted = hashed(strings)
    at = tf.minimum(tf.searchsorted(hashes, wanted), hashes.shape[0] - 1)
    return at, tf.equal(tf.gather(hashes, at), wanted)
