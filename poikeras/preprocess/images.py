"""Image files' bytes to pixels. This is the only decoder, for training and for serving."""

from functools import partial
from typing import Any

import keras
import tensorflow as tf

from poikeras.data.limits import MAX_BYTES, MAX_PIXELS
from poikeras.preprocess import exif
from poikeras.preprocess.tolerant import map_rows

JPEG_RATIOS = (1, 2, 4, 8)
# From a mark and its place: the bits at which the width and the height start, how many they
# take, and what to add. A BMP needs no limit, since it is never smaller than its pixels.
HEADERS = {
    (8, b"WEBPVP8 "): (208, 224, 14, 0),
    (8, b"WEBPVP8L"): (168, 182, 14, 1),
    (8, b"WEBPVP8X"): (192, 216, 24, 1),
    (0, b"BM"): (0, 0, 0, 0),
    (0, b"GIF8"): (48, 64, 16, 0),
}


@keras.saving.register_keras_serializable("poikeras")
class ImageDecoder(keras.layers.Layer):
    """Maps string [batch] to `pixels` uint8 [batch, size, size, 3] and `decoded` bool [batch].

    A picture is turned upright, put on white, and stretched to the square, or with `keep_aspect`
    centred in it on black. Empty bytes, and bytes that are no whole picture, give zeros and
    false: one bad row never fails its batch.
    """

    def __init__(self, size: int, *, keep_aspect: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.size, self.keep_aspect = size, keep_aspect
        self.supports_jit = False
        self._decode_batch = tf.function(
            self._batch, input_signature=[tf.TensorSpec([None], tf.string)], autograph=False
        )

    def call(self, image: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        return self._decode_batch(image)

    def _batch(self, files: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        return map_rows(self._one, files, tf.zeros([self.size, self.size, 3], tf.uint8))

    def _one(self, file: tf.Tensor) -> tf.Tensor:
        file = tf.where(tf.strings.length(file) <= MAX_BYTES, file, "")
        kinds = {b"\xff\xd8": self._jpeg, b"\x89PNG": self._png}
        starts = [tf.equal(tf.strings.substr(file, 0, len(magic)), magic) for magic in kinds]
        branches = [partial(decode, file) for decode in (*kinds.values(), self._other)]
        pixels = tf.switch_case(tf.cast(tf.where([*starts, True])[0, 0], tf.int32), branches)
        return tf.ensure_shape(pixels, [self.size, self.size, 3])

    def _jpeg(self, file: tf.Tensor) -> tf.Tensor:
        sides = tf.io.extract_jpeg_shape(file, tf.int64)[:2]
        # The decoder can shrink as it goes, far faster than it decodes in full.
        fits = tf.reduce_min(sides) >= tf.constant(JPEG_RATIOS[1:], tf.int64) * self.size
        decode = partial(tf.io.decode_jpeg, _unless_huge(file, sides), 3)
        pixels = tf.switch_case(
            tf.reduce_sum(tf.cast(fits, tf.int32)),
            [partial(decode, ratio=ratio, dct_method="INTEGER_ACCURATE") for ratio in JPEG_RATIOS],
        )
        return exif.upright(self._resize(pixels), exif.orientation(file))

    def _png(self, file: tf.Tensor) -> tf.Tensor:
        sides = tf.io.decode_raw(tf.strings.substr(file, 16, 8), tf.int32, little_endian=False)
        rgba = tf.io.decode_png(_unless_huge(file, tf.cast(sides, tf.int64)), 4)
        ink = tf.cast(255 - rgba[..., :3], tf.uint16) * tf.cast(rgba[..., 3:], tf.uint16) // 255
        return self._resize(255 - tf.cast(ink, tf.uint8))

    def _other(self, file: tf.Tensor) -> tf.Tensor:
        pixels = tf.io.decode_image(_unless_huge(file, _sides(file)), 3, expand_animations=False)
        return self._resize(pixels)

    def _resize(self, pixels: tf.Tensor) -> tf.Tensor:
        sides = tf.constant([self.size, self.size])
        if self.keep_aspect:
            shape = tf.cast(tf.shape(pixels)[:2], tf.float32)
            sides = tf.maximum(tf.cast(self.size * shape / tf.reduce_max(shape) + 0.5, tf.int32), 1)
        pixels = tf.image.resize(pixels, sides, "bicubic", antialias=True)
        pixels = tf.saturate_cast(pixels + 0.5, tf.uint8)
        return (
            tf.image.resize_with_crop_or_pad(pixels, self.size, self.size)
            if self.keep_aspect
            else pixels
        )

    def compute_output_spec(self, image: keras.KerasTensor) -> tuple[keras.KerasTensor, ...]:
        pixels = keras.KerasTensor((image.shape[0], self.size, self.size, 3), "uint8")
        return pixels, keras.KerasTensor(image.shape, "bool")

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"size": self.size, "keep_aspect": self.keep_aspect}


def _sides(file: tf.Tensor) -> tf.Tensor:
    """The width and height in a GIF's, BMP's or WebP's header. For any other file, too many."""
    octets = tf.cast(tf.io.decode_raw(file, tf.uint8, fixed_length=32), tf.int64)

    def field(bit: int, bits: int) -> tf.Tensor:  # Little-endian.
        number = tf.reduce_sum(octets[bit // 8 : bit // 8 + 4] * [1, 2**8, 2**16, 2**24])
        return number // 2 ** (bit % 8) % 2**bits

    sides = tf.constant([MAX_PIXELS, 2], tf.int64)
    for (at, magic), (width, height, bits, more) in HEADERS.items():
        found = tf.reduce_all(tf.equal(octets[at : at + len(magic)], list(magic)))
        sides = tf.where(found, tf.stack([field(width, bits), field(height, bits)]) + more, sides)
    return sides


def _unless_huge(file: tf.Tensor, sides: tf.Tensor) -> tf.Tensor:
    """Empties a file whose header claims too many pixels, so that decoding it fails at once."""
    return tf.where(tf.reduce_prod(sides) <= MAX_PIXELS, file, "")
