"""Turning a photo upright, as its Exif or XMP tags ask, inside the graph."""

import tensorflow as tf

from poikeras.preprocess.octets import bytes_at, from_match, read_numbers, starts_with

ORIENTATION_TAG = 0x0112
TEXT_TYPE, LONG_TYPE = 2, 4
NUMBER_TYPES = [3, 4, 5, 8, 9, 10, 11, 12]
# The usual tags of a first directory, such as the camera's make, and the resolution.
TEXT_TAGS = [0x010E, 0x010F, 0x0110, 0x0131, 0x0132, 0x013B, 0x8298]
NUMBER_TAGS = [0x011A, 0x011B, 0x0128, 0x0213]
ENTRY_BYTES = 12
# What comes before an Exif block in a PNG, a WebP and a JPEG, and what the block starts with.
EXIF_MARK = r"eXIf|EXIF\C{4}|Exif\x00\x00"
EXIF = rf"(?:{EXIF_MARK})(?:MM\x00\*|II\*\x00)"
XMP_MARK = r'tiff:Orientation(?:="|>)'
XMP = rf"{XMP_MARK}[0-9]"
ANY_TAGS = f"{EXIF}|{XMP}"


def orientation(tags: tf.Tensor) -> tf.Tensor:
    """The Exif orientation, from 1 to 8. It is 1 if the tags give none, or are damaged.

    Args:
        tags: Bytes that hold a file's tags, as a scalar string.
    """
    marked = from_match(tags, EXIF)
    values, damaged = _from_exif(tf.strings.regex_replace(marked, f"^(?:{EXIF_MARK})", ""))
    digit = tf.strings.regex_replace(from_match(tags, XMP), f"^{XMP_MARK}", "")
    from_xmp = read_numbers(digit, tf.uint8, 1, little_endian=True) - ord("0")
    value = tf.concat([values, from_xmp], axis=0)[0]
    # As in `data.pictures`, only a JPEG keeps its orientation when another tag is damaged.
    trusted = ~damaged | starts_with(tags, r"\C{4}(?:Exif|http)")
    return tf.where(trusted & (value >= 1) & (value <= 8), value, 1)


def _from_exif(block: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """The orientations in the block's first directory, and whether a tag has the wrong type."""
    little_endian = starts_with(block, "II")
    place_values = tf.where(little_endian, [1, 256], [256, 1])

    def uint16s(start: tf.Tensor | int, length: tf.Tensor | int) -> tf.Tensor:
        octets = tf.io.decode_raw(bytes_at(block, start, length), tf.uint8, fixed_length=length)
        return tf.reduce_sum(tf.reshape(tf.cast(octets, tf.int32), [-1, 2]) * place_values, axis=1)

    offset = tf.reduce_sum(uint16s(4, 4) * place_values * place_values)  # 32 bits, in two halves.
    directory = tf.clip_by_value(offset, 0, tf.strings.length(block))
    count = tf.maximum(tf.reduce_sum(uint16s(directory, 2)), 1)
    entries = tf.reshape(uint16s(directory + 2, ENTRY_BYTES * count), [-1, ENTRY_BYTES // 2])
    tag, kind, _, _, first, second = tf.unstack(entries, axis=1)
    values = tf.where(tf.equal(kind, LONG_TYPE), first + second, first)
    number_for_text = _is_among(tag, TEXT_TAGS) & _is_among(kind, NUMBER_TYPES)
    text_for_number = _is_among(tag, NUMBER_TAGS) & tf.equal(kind, TEXT_TYPE)
    orientations = tf.gather_nd(values, tf.where(tf.equal(tag, ORIENTATION_TAG)))
    return orientations, tf.reduce_any(number_for_text | text_for_number)


def _is_among(values: tf.Tensor, choices: list[int]) -> tf.Tensor:
    return tf.reduce_any(tf.equal(tf.expand_dims(values, 1), choices), axis=1)


def upright(pixels: tf.Tensor, orientation: tf.Tensor) -> tf.Tensor:
    """Undoes an Exif orientation.

    Args:
        pixels: [side, side, 3].
        orientation: From 1 to 8.
    """
    pixels = tf.transpose(pixels, tf.where(orientation >= 5, [1, 0, 2], [0, 1, 2]))
    flip_rows = tf.gather([False, False, True, True, False, False, True, True], orientation - 1)
    flip_columns = tf.gather([False, True, True, False, False, True, True, False], orientation - 1)
    return tf.reverse(pixels, tf.where([flip_rows, flip_columns])[:, 0])
