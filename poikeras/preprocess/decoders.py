"""A decoder for each photo format that TensorFlow's stock ops can read.

Each gives uint8 [height, width, 3] with transparency on white, and bytes that hold the file's
tags. It fails on a file that is too large, and on any that it would show wrongly.
"""

from functools import partial

import tensorflow as tf

from poikeras.data.limits import has_too_many_pixels, is_too_narrow
from poikeras.preprocess import exif
from poikeras.preprocess.gif import first_frame_alone
from poikeras.preprocess.octets import bytes_at, contains, only_if, read_numbers, starts_with

PixelsAndTags = tuple[tf.Tensor, tf.Tensor]

JPEG_RATIOS = (1, 2, 4, 8)
JPEG_SCAN, JPEG_FIRST_MARKER, JPEG_PADDING = 0xFFDA, 0xFFC0, 0xFFFF
JPEG_TAGS = r"\C{4}(?:Exif\x00\x00|http://ns\.adobe\.com/xap/)"
MAX_JPEG_TAG_BYTES = 2**18
SMALL_JPEG_BYTES = 2**16
MAX_JPEG_SEGMENTS = 2**12
# Tags in a PNG's text chunks, in hexadecimal or compressed. No stock op unpacks them.
PNG_PACKED_EXIF = r"Raw profile type exif\x00"
PNG_PACKED_XMP = r"zTXtXML:com\.adobe\.xmp\x00|iTXtXML:com\.adobe\.xmp\x00\x01"
PNG_ALPHA_FLAG = 4
WEBP_ANIMATION_FLAG = 2


def jpeg(file: tf.Tensor, size: int) -> PixelsAndTags:
    """Decodes a JPEG. A large one is shrunk as it is decoded, which is far faster.

    Args:
        file: A file's bytes, as a scalar string.
        size: Neither side is shrunk below this many pixels.
    """
    height, width, _ = tf.unstack(tf.io.extract_jpeg_shape(file), 3)
    tags, found_all = _jpeg_tags(file)
    can_shrink = tf.minimum(width, height) >= [ratio * size for ratio in JPEG_RATIOS[1:]]
    file = only_if(found_all & _within_limits(width, height), file)
    decode = partial(tf.io.decode_jpeg, file, channels=3, dct_method="INTEGER_ACCURATE")
    branches = [partial(decode, ratio=ratio) for ratio in JPEG_RATIOS]
    return tf.switch_case(tf.reduce_sum(tf.cast(can_shrink, tf.int32)), branches), tags


def _jpeg_tags(file: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """The Exif and XMP segments, and whether the walk came to the header's end.

    A search would also find the tags of a thumbnail, or of a picture after this one.
    """

    def step(at: tf.Tensor, tags: tf.Tensor, _: tf.Tensor) -> tuple[tf.Tensor, ...]:
        head = tf.strings.substr(file, at, 36)
        marker, length = tf.unstack(read_numbers(head, tf.uint16, 2, little_endian=False))
        is_segment = (marker >= JPEG_FIRST_MARKER) & (marker < JPEG_PADDING)
        length = tf.where(is_segment, length + 2, 1)
        kept = tf.strings.substr(file, at, tf.where(starts_with(head, JPEG_TAGS), length, 0))
        tags = tf.strings.substr(tags + kept, 0, MAX_JPEG_TAG_BYTES)
        return at + length, tf.reshape(tags, []), tf.equal(marker, JPEG_SCAN)

    # For a small file, a search that finds nothing is quicker than the walk.
    is_small = tf.strings.length(file) < SMALL_JPEG_BYTES
    has_no_tags = is_small & ~contains(only_if(is_small, file), exif.ANY_TAGS)
    _, tags, ended = tf.while_loop(
        lambda at, tags, ended: ~ended,
        step,
        (2, "", has_no_tags),
        maximum_iterations=MAX_JPEG_SEGMENTS,
    )
    return tags, ended


def png(file: tf.Tensor) -> PixelsAndTags:
    """Decodes a PNG. One whose tags are packed fails, since its orientation is unknown.

    Args:
        file: A file's bytes, as a scalar string.
    """
    header = tf.strings.substr(file, 16, 12)
    width, height, _ = tf.unstack(read_numbers(header, tf.int32, 3, little_endian=False))
    colour_type = read_numbers(header, tf.uint8, 10, little_endian=False)[9]
    # One pass over the file shows that most have none of these, and spares them the others.
    marks = f"tRNS|{exif.ANY_TAGS}|{PNG_PACKED_EXIF}|{PNG_PACKED_XMP}"
    tags = only_if(contains(file, marks), file)
    tags = tf.strings.regex_replace(tags, r"\x00{4}IEND\C*", "")  # What follows is another file.
    has_packed_exif = contains(tags, PNG_PACKED_EXIF) & ~contains(tags, exif.EXIF)
    readable = ~has_packed_exif & ~contains(tags, PNG_PACKED_XMP)
    file = only_if(readable & _within_limits(width, height), file)
    # Asked for an alpha channel that a file lacks, TensorFlow fills it wrongly below 8 bits.
    transparent = (colour_type >= PNG_ALPHA_FLAG) | contains(tags, r"\x00\x00\C\CtRNS")
    decode = partial(tf.io.decode_png, file)
    return tf.cond(transparent, lambda: _on_white(decode(4)), lambda: decode(3)), tags


def webp(file: tf.Tensor) -> PixelsAndTags:
    """Decodes a WebP. An animation fails: the op would decode every frame.

    Args:
        file: A file's bytes, as a scalar string.
    """
    octets = read_numbers(tf.strings.substr(file, 0, 32), tf.uint8, 32, little_endian=True)
    # By the kind of the first chunk: the bits at which the two sides start, and how many they take.
    layouts = {"VP8 ": (208, 224, 14), "VP8L": (168, 182, 14), "VP8X": (192, 216, 24)}
    kind = tf.strings.substr(file, 12, 4)
    layout = tf.gather(list(layouts.values()), tf.argmax(tf.equal(kind, list(layouts))))
    starts, bits = layout[:2], layout[2]
    words = tf.gather(octets, starts[:, None] // 8 + [0, 1, 2])
    fields = tf.reduce_sum(words * [1, 2**8, 2**16], axis=1)  # Three bytes that hold each side.
    sides = fields // 2 ** (starts % 8) % 2**bits
    # All but VP8 store each side less one.
    width, height = tf.unstack(sides + tf.cast(tf.not_equal(kind, "VP8 "), tf.int32), 2)
    has_animation_flag = tf.bitwise.bitwise_and(octets[20], WEBP_ANIMATION_FLAG) > 0
    animated = tf.equal(kind, "VP8X") & has_animation_flag
    still = only_if(~animated & _within_limits(width, height), file)
    pixels = _decode_still(still, channels=0)
    return tf.cond(tf.shape(pixels)[2] > 3, lambda: _on_white(pixels), lambda: pixels), file


def bmp(file: tf.Tensor) -> PixelsAndTags:
    """Decodes a BMP. One that is compressed, or has fewer than 8 bits a pixel, fails.

    Args:
        file: A file's bytes, as a scalar string.
    """
    fields = read_numbers(tf.strings.substr(file, 14, 20), tf.int32, 5, little_endian=True)
    header_bytes, width, height, planes_and_bits, compression = tf.unstack(fields)
    plain = (header_bytes >= 40) & tf.equal(compression, 0)
    pixels = tf.io.decode_bmp(only_if(plain & _within_limits(width, tf.abs(height)), file), 3)

    def from_palette() -> tf.Tensor:  # The op gives each pixel's index as a grey.
        palette = bytes_at(file, 14 + header_bytes, 1024)
        table = read_numbers(palette, tf.uint8, 1024, little_endian=True)
        colours = tf.reshape(tf.cast(table, tf.uint8), [256, 4])[:, 2::-1]  # Blue is stored first.
        return tf.gather(colours, tf.cast(pixels[..., 0], tf.int32))

    has_palette = tf.equal(planes_and_bits // 2**16, 8)
    return tf.cond(has_palette, from_palette, lambda: pixels), tf.constant("")


def gif(file: tf.Tensor) -> PixelsAndTags:
    """Decodes a GIF's first frame. One that doesn't fill the canvas fails.

    Args:
        file: A file's bytes, as a scalar string.
    """
    single, fills_canvas = first_frame_alone(file)
    sides = read_numbers(tf.strings.substr(file, 6, 4), tf.uint16, 2, little_endian=True)
    single = only_if(fills_canvas & _within_limits(*tf.unstack(sides)), single)
    return _decode_still(single, channels=3), tf.constant("")


def _decode_still(file: tf.Tensor, channels: int) -> tf.Tensor:
    pixels = tf.raw_ops.DecodeImage(contents=file, channels=channels, expand_animations=False)
    return tf.ensure_shape(pixels, [None, None, None])


def _on_white(rgba: tf.Tensor) -> tf.Tensor:
    colour, alpha = tf.split(rgba, [3, 1], axis=2)
    ink = tf.cast(255 - colour, tf.uint16) * tf.cast(alpha, tf.uint16) // 255
    return 255 - tf.cast(ink, tf.uint8)


def _within_limits(width: tf.Tensor, height: tf.Tensor) -> tf.Tensor:
    width, height = tf.cast(width, tf.int64), tf.cast(height, tf.int64)
    return ~(has_too_many_pixels(width, height) | is_too_narrow(width, height))
