"""Turning a JPEG upright, as its Exif block asks, inside the graph."""

import tensorflow as tf

SEARCHED_BYTES = 4096  # The block follows the file's start, and the tag is among its first.
ORIENTATION_TAG = 0x0112


def orientation(jpeg: tf.Tensor) -> tf.Tensor:
    """The Exif orientation, from 1 to 8. It is 1 when the tag is absent or damaged."""
    head = tf.strings.substr(jpeg, 0, SEARCHED_BYTES)
    parts = tf.raw_ops.StringSplitV2(input=[head], sep=b"Exif\0\0", maxsplit=1).values
    tiff = tf.concat([parts, [b""]], axis=0)[1]
    data = tf.cast(tf.io.decode_raw(tiff, tf.uint8, fixed_length=SEARCHED_BYTES), tf.int32)
    little_endian = tf.equal(data[0], ord("I"))

    def short(at: tf.Tensor) -> tf.Tensor:
        first, second = (tf.gather(data, tf.minimum(at + i, SEARCHED_BYTES - 1)) for i in (0, 1))
        return tf.where(little_endian, first + 256 * second, 256 * first + second)

    directory = short(tf.where(little_endian, 4, 6))  # The low half of a 32-bit offset.
    entries = directory + 2 + 12 * tf.range(short(directory))
    values = tf.where(tf.equal(short(entries), ORIENTATION_TAG), short(entries + 8), 1)
    value = tf.reduce_max(values)
    return tf.where((value >= 1) & (value <= 8), value, 1)


def upright(pixels: tf.Tensor, orientation: tf.Tensor) -> tf.Tensor:
    """Undoes an Exif orientation on [side, side, 3] pixels."""
    pixels = tf.transpose(pixels, tf.where(orientation >= 5, [1, 0, 2], [0, 1, 2]))
    flip_rows = tf.gather([False, False, True, True, False, False, True, True], orientation - 1)
    flip_columns = tf.gather([False, True, True, False, False, True, True, False], orientation - 1)
    return tf.reverse(pixels, tf.where([flip_rows, flip_columns])[:, 0])
