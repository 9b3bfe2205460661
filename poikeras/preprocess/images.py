"""Image files' bytes to pixels. This is the only decoder, for training and for serving."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import keras
import tensorflow as tf

from poikeras.data.limits import MAX_BYTES
from poikeras.preprocess import decoders, exif
from poikeras.preprocess.octets import contains, only_if
from poikeras.preprocess.tolerant import map_rows
from poikeras.stored_layer import StoredLayer


@keras.saving.register_keras_serializable("poikeras")
class ImageDecoder(StoredLayer):
    """Maps string [batch] to `pixels` uint8 [batch, size, size, 3] and `decoded` bool [batch].

    A picture is turned upright, put on white, and resized. Empty bytes, and bytes that can't be
    shown as a viewer shows them, give zeros and false: one bad row never fails its batch.

    Args:
        size: The side of the square, in pixels.
        keep_aspect: Whether a picture is centred in the square on black. By default, it is
            stretched to the square.
    """

    settings = ("size", "keep_aspect")

    def __init__(self, size: int, *, keep_aspect: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.size = size
        self.keep_aspect = keep_aspect
        self.supports_jit = False

    def call(self, image: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        return _batch_decoder(self.size, self.keep_aspect)(image)

    def compute_output_spec(self, image: keras.KerasTensor) -> tuple[keras.KerasTensor, ...]:
        pixels = keras.KerasTensor((image.shape[0], self.size, self.size, 3), "uint8")
        return pixels, keras.KerasTensor(image.shape, "bool")


@cache
def _batch_decoder(size: int, keep_aspect: bool) -> Callable[[tf.Tensor], Any]:
    """Layers of one size share a graph, so that it is traced once."""

    def decode(files: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        blank = tf.zeros([size, size, 3], tf.uint8)
        return map_rows(partial(_decode, size=size, keep_aspect=keep_aspect), files, blank)

    return tf.function(decode, [tf.TensorSpec([None], tf.string)], autograph=False)


def _decode(file: tf.Tensor, size: int, keep_aspect: bool) -> tf.Tensor:
    file = only_if(tf.strings.length(file) <= MAX_BYTES, file)
    by_first_bytes: dict[bytes, Callable[[tf.Tensor], decoders.PixelsAndTags]] = {
        b"\xff\xd8": partial(decoders.jpeg, size=size),
        b"\x89P": decoders.png,
        b"RI": decoders.webp,
        b"BM": decoders.bmp,
        b"GI": decoders.gif,
    }
    # With any other start, this index is out of range, and the row fails.
    kind = tf.where(tf.equal(tf.strings.substr(file, 0, 2), list(by_first_bytes)))[0, 0]
    branches = [partial(decode, file) for decode in by_first_bytes.values()]
    pixels, tags = tf.switch_case(tf.cast(kind, tf.int32), branches)
    square = _resize(tf.ensure_shape(pixels, [None, None, 3]), size, keep_aspect)
    upright = tf.cond(
        contains(tags, exif.ANY_TAGS),
        lambda: exif.upright(square, exif.orientation(tags)),
        lambda: square,
    )
    return tf.ensure_shape(upright, [size, size, 3])


def _resize(pixels: tf.Tensor, size: int, keep_aspect: bool) -> tf.Tensor:
    sides = tf.constant([size, size])
    if keep_aspect:
        shape = tf.cast(tf.shape(pixels)[:2], tf.float32)
        sides = tf.maximum(tf.cast(size * shape / tf.reduce_max(shape) + 0.5, tf.int32), 1)
    pixels = tf.image.resize(pixels, sides, "bicubic", antialias=True)
    pixels = tf.saturate_cast(pixels + 0.5, tf.uint8)
    return tf.image.resize_with_crop_or_pad(pixels, size, size) if keep_aspect else pixels
