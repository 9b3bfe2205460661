"""Mapping over a batch so that one bad row never fails the others."""

from collections.abc import Callable

import tensorflow as tf

PARALLEL_ROWS = 8


def map_rows(
    function: Callable[[tf.Tensor], tf.Tensor], rows: tf.Tensor, blank: tf.Tensor | int
) -> tuple[tf.Tensor, tf.Tensor]:
    """Each string's result, and whether it has one.

    A graph has no try/catch, but tf.data has `ignore_errors`, and works in parallel too.

    Args:
        function: Maps a scalar string to a tensor of the blank's type and shape.
        rows: string [batch].
        blank: What a row gets if it is empty, or if the function raises.
    """
    count = tf.size(rows, tf.int64)
    filled = tf.where(tf.not_equal(rows, ""))[:, 0]
    numbered = tf.data.Dataset.from_tensor_slices((filled, tf.gather(rows, filled)))
    results = numbered.map(lambda number, row: (number, function(row)), PARALLEL_ROWS)
    # The blank comes first, so that slot 0 is the one for rows with no result.
    results = tf.data.Dataset.from_tensors((count, blank)).concatenate(results.ignore_errors())
    numbers, values = results.batch(count + 1).get_single_element()
    slots = tf.scatter_nd(numbers[:, None], tf.range(tf.size(numbers)), [count + 1])[:-1]
    return tf.gather(values, slots), slots > 0
