"""Several photos a post in a graph: taking them apart for the encoder, and gathering them again.

Only the photos that are there go through the encoder, in one flat batch.
"""

from typing import Any

import keras
import tensorflow as tf

from poikeras.data.albums import HEADER_BYTES, MAGIC, SIZES
from poikeras.layers.base import Tensors, masked_mean


@keras.saving.register_keras_serializable("poikeras")
class AlbumSplitter(keras.layers.Layer):
    """Maps packed photos, string [batch], to their files [photos] and a `mask` [batch, most].

    A post without a photo has one empty file. Sizes that don't fit give cut or empty files.
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.supports_jit = False

    def call(self, packed: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        length = tf.cast(tf.strings.length(packed), tf.int64)[:, None]
        header = tf.strings.substr(packed, 0, HEADER_BYTES)
        is_album = tf.equal(tf.strings.substr(header, 0, len(MAGIC)), MAGIC)[:, None]
        is_album &= length >= HEADER_BYTES
        numbers = tf.io.decode_raw(header, tf.int32, fixed_length=HEADER_BYTES)
        sizes = tf.cast(tf.maximum(numbers[:, -SIZES.size // 4 :], 0), tf.int64)
        is_first = tf.equal(tf.range(SIZES.size // 4), 0)
        sizes = tf.where(is_album, sizes, tf.where(is_first, length, 0))
        starts = tf.cumsum(sizes, axis=1, exclusive=True) + HEADER_BYTES * tf.cast(
            is_album, tf.int64
        )
        is_used = is_first | ((sizes > 0) & (starts < length))
        places = tf.where(is_used)  # [photos, 2]: the post, and the slot.
        spans = tf.minimum(tf.gather_nd(starts, places), tf.gather(length[:, 0], places[:, 0]))
        files = tf.map_fn(  # Gathering the posts first would copy each album for each photo.
            lambda one: tf.strings.substr(packed[one[0]], one[1], one[2]),
            tf.stack([places[:, 0], spans, tf.gather_nd(sizes, places)], axis=1),
            fn_output_signature=tf.TensorSpec([], tf.string),
        )
        return files, tf.sequence_mask(tf.math.count_nonzero(is_used, axis=1))

    def compute_output_spec(self, packed: keras.KerasTensor) -> tuple[keras.KerasTensor, ...]:
        return keras.KerasTensor((None,), "string"), keras.KerasTensor((None, None), "bool")


@keras.saving.register_keras_serializable("poikeras")
class AlbumGatherer(keras.layers.Layer):
    """From the flat `steps`, `vector` and `present` of all photos, and the `mask`, to each post's.

    `steps` has the regions of all its photos, `items` their vectors, and `vector` the mean of
    those. A post none of whose photos is present keeps its first, which is the average image.
    """

    def call(self, photos: Tensors) -> Tensors:
        mask = photos["mask"]
        numbers = tf.cumsum(tf.cast(tf.reshape(mask, [-1]), tf.int32)) - 1
        slots = tf.reshape(numbers, tf.shape(mask))  # [batch, most]
        shown = tf.gather(photos["present"], slots) & mask
        present = tf.reduce_any(shown, axis=1)
        shown |= ~present[:, None] & tf.equal(tf.range(tf.shape(mask)[1]), 0)
        items, regions = tf.gather(photos["vector"], slots), tf.gather(photos["steps"], slots)
        width = photos["vector"].shape[-1]
        return {
            "steps": tf.reshape(regions, [tf.shape(mask)[0], -1, width]),
            "mask": tf.repeat(shown, tf.shape(regions)[2], axis=1),
            "items": items,
            "item_mask": shown,
            "vector": masked_mean(items, shown),
            "present": present,
        }

    def compute_output_spec(self, photos: Tensors) -> Tensors:
        width = photos["vector"].shape[-1]
        sequences = {name: keras.KerasTensor((None, None, width)) for name in ("steps", "items")}
        masks = {name: keras.KerasTensor((None, None), "bool") for name in ("mask", "item_mask")}
        whole = {
            "vector": keras.KerasTensor((None, width)),
            "present": keras.KerasTensor((None,), "bool"),
        }
        return sequences | masks | whole
