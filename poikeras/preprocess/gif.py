"""Rewriting a GIF inside the graph.

TensorFlow's op decodes every frame, however many there are, and shows transparency as black.
"""

import tensorflow as tf

from poikeras.preprocess.octets import bytes_at, read_numbers

HEADER_BYTES = 13
FRAME_HEADER_BYTES = 10
CONTROL_LABEL = 0xF9  # Of the extension that names the transparent colour.
MAX_BLOCKS = 2**16  # Up to the end of the first frame. Each holds up to 255 bytes.


def first_frame_alone(file: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """A GIF of the first frame, with white for transparency, and whether it fills the canvas.

    Args:
        file: A GIF's bytes, as a scalar string.
    """
    shared_palette_bytes = _palette_bytes(_octet(file, 10))
    head_bytes = HEADER_BYTES + shared_palette_bytes
    start, end, clear_index = _find_first_frame(file, head_bytes)
    single = tf.strings.substr(file, 0, head_bytes) + bytes_at(file, start, end - start) + ";"

    # The frame uses its own palette if it has one, and otherwise the file's.
    own_palette_bytes = _palette_bytes(_octet(file, start + FRAME_HEADER_BYTES - 1))
    palette = tf.where(own_palette_bytes > 0, head_bytes + FRAME_HEADER_BYTES, HEADER_BYTES)
    palette_bytes = tf.where(own_palette_bytes > 0, own_palette_bytes, shared_palette_bytes)
    colour = palette + 3 * clear_index
    whitened = bytes_at(single, 0, colour) + b"\xff\xff\xff" + bytes_at(single, colour + 3)
    has_clear_colour = (clear_index >= 0) & (3 * clear_index < palette_bytes)

    whole_canvas = b"\0\0\0\0" + tf.strings.substr(file, 6, 4)  # Left, top, width and height.
    fills_canvas = tf.equal(tf.strings.substr(file, start + 1, 8), whole_canvas)
    return tf.where(has_clear_colour, whitened, single), fills_canvas


def _find_first_frame(file: tf.Tensor, at: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """Its start and end, and the index of its transparent colour, or -1."""

    def step(
        at: tf.Tensor, in_data: tf.Tensor, start: tf.Tensor, clear_index: tf.Tensor
    ) -> tuple[tf.Tensor, ...]:
        """Passes one block of data, or the header of an extension or of the frame."""
        head = read_numbers(tf.strings.substr(file, at, 10), tf.uint8, 10, little_endian=True)
        first, label, _, control_flags, _, _, index, _, _, frame_flags = tf.unstack(head)
        is_frame = ~in_data & tf.equal(first, ord(","))
        is_control = ~in_data & ~is_frame & tf.equal(label, CONTROL_LABEL)
        header_bytes = tf.where(is_frame, FRAME_HEADER_BYTES + _palette_bytes(frame_flags) + 1, 2)
        return (
            at + tf.where(in_data, first + 1, header_bytes),
            first > 0,  # Data follows each header, and ends with an empty block.
            tf.where(is_frame, at, start),
            tf.where(is_control & (control_flags % 2 > 0), index, clear_index),
        )

    end, _, start, clear_index = tf.while_loop(
        lambda at, in_data, start, clear_index: in_data | (start < 0),
        step,
        (at, False, -1, -1),
        maximum_iterations=MAX_BLOCKS,
    )
    return start, end, clear_index


def _octet(file: tf.Tensor, at: tf.Tensor | int) -> tf.Tensor:
    return tf.cast(tf.io.decode_raw(tf.strings.substr(file, at, 1), tf.uint8)[0], tf.int32)


def _palette_bytes(flags: tf.Tensor) -> tf.Tensor:
    """The top bit says whether there is a palette, and the low three give its size."""
    return flags // 128 * 6 * 2 ** (flags % 8)
