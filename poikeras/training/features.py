"""Running the stages that don't train, once, and caching what they give for each post.

modality   frozen encoder                        tuned encoder
text       vector, then tokens (half precision)  token ids
image      vector, then regions (half precision) pixels
"""

import hashlib
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from poikeras import progress
from poikeras.data.limits import MAX_OBJECTS
from poikeras.data.photos import UNDECODED, Failures
from poikeras.encoders.layers import ImageEncoder, TextEncoder
from poikeras.models.post_model import PostModel
from poikeras.preprocess.text import TextNormalizer
from poikeras.preprocess.tokens import Tokenizer
from poikeras.records.reader import Split
from poikeras.threads import BATCHES_IN_FLIGHT, map_ahead
from poikeras.training.average_image import AverageImage
from poikeras.training.cache import Cache, Rows, Store

TEXT_BATCH = 32
BATCH_TOKENS = 4096  # Attention's memory grows with the square of a text's length.
SORTED_TEXTS = 4096
IMAGE_BATCH = 16


@dataclass(frozen=True)
class SplitFeatures:
    split: Split
    text: Store | None
    image: Store | None
    objects: Store | None


@dataclass(frozen=True)
class _Job:
    entry: Path
    posts: int
    size: int
    compute: Callable[[], Rows]


def cached_features(
    model: PostModel, splits: dict[str, Split], token_counts: dict[str, np.ndarray]
) -> dict[str, SplitFeatures]:
    """Also sets the model's average image. `token_counts` has each post's length in tokens."""
    cache = Cache()
    jobs: dict[tuple[str, str], _Job] = {}
    if model.tokenizer:
        text = _TextStage(model)
        for name, split in splits.items():
            entry = cache.entry([text.key, split.digests["text"]])
            size = text.size(token_counts[name])
            jobs["text", name] = _Job(entry, len(split), size, partial(text.rows, split))
    if model.image_encoder:
        image = _ImageStage(model, sum(int(split.has_image.sum()) for split in splits.values()))
        for name, split in splits.items():
            entry = cache.entry([image.key, split.digests["image"]])
            size = image.bytes_each * int(split.has_image.sum())
            jobs["image", name] = _Job(entry, len(split), size, partial(image.rows, split))
        train = splits["train"]
        entry = cache.entry(["safe average", model.image_encoder.size, train.digests["image"]])
        size = 4 * int(np.prod(model.image_encoder.average_image.shape))
        jobs["average", "train"] = _Job(entry, 1, size, partial(image.average, train))
    if model.object_decoder:
        width = 4 + model.object_decoder.width
        for name, split in splits.items():
            entry = cache.entry(["objects", width, len(split), split.digests.get("objects")])
            size = 2 * MAX_OBJECTS * width * int(split.has_objects.sum())
            jobs["objects", name] = _Job(entry, len(split), size, partial(_objects, split, width))

    sizes = {job.entry: job.size + 16 * job.posts + 1024 for job in jobs.values()}
    cache.make_room(sizes)
    if sizes:
        action = "Reusing" if all(entry.exists() for entry in sizes) else "Computing"
        progress.say(
            f"{action} {sum(sizes.values()) / 1e6:,.0f} MB of features, cached in {cache.root} "
            f"(capped at {cache.cap / 1e9:g} GB)."
        )
    stores = {name: cache.fetch(job.entry, job.posts, job.compute) for name, job in jobs.items()}
    if model.image_encoder:
        model.image_encoder.set_average_image(stores["average", "train"][0])
    if model.object_filler:
        store = stores["objects", "train"]
        total = sum(store[post].sum(axis=0, dtype=float) for post in range(len(store.lengths)))
        model.object_filler.average.assign((total / store.lengths.sum())[4:])
    kinds = ("text", "image", "objects")
    return {
        name: SplitFeatures(split, *(stores.get((kind, name)) for kind in kinds))
        for name, split in splits.items()
    }


def _objects(split: Split, width: int) -> Rows:
    for post, packed in enumerate(split.stream("objects").as_numpy_iterator()):
        yield post, np.frombuffer(packed, "<f4").reshape(-1, width).astype(np.float16)


def text_key(
    normalizer: TextNormalizer, tokenizer: Tokenizer, encoder: TextEncoder | None
) -> list[Any]:
    """`encoder` is `None` if the token ids are what is cached."""
    return [
        dict(normalizer.emoji_names),
        tokenizer.max_tokens,
        _plain(tokenizer.vocabulary.get_config()),
        list(tokenizer.vocabulary.get_vocabulary()),
        [encoder.pooling, fingerprint(encoder.backbone)] if encoder else None,
    ]


def image_key(encoder: ImageEncoder) -> list[Any]:
    if encoder.tuned:
        return ["pixels", encoder.size]
    scaling = [*encoder.scale, *encoder.offset]
    return ["pixels", encoder.size, scaling, encoder.regions, fingerprint(encoder.backbone)]


def fingerprint(model: keras.Model) -> str:
    """A digest of the weights, so that a key can't outlive an edit to a local encoder."""
    digest = hashlib.sha256(type(model).__name__.encode())
    digest.update(repr(_plain(model.get_config())).encode())
    for weight in model.weights:
        digest.update(weight.numpy().tobytes())
    return digest.hexdigest()


def _plain(config: dict[str, Any]) -> list[tuple[str, Any]]:
    """The simple values of a config, less the name, which Keras numbers anew in each process."""
    simple = (bool, int, float, str)
    return [item for item in config.items() if isinstance(item[1], simple) and item[0] != "name"]


def _half(sequence: tf.Tensor, vector: tf.Tensor) -> tf.Tensor:
    return tf.saturate_cast(tf.concat([vector[:, None], sequence], axis=1), tf.float16)


class _TextStage:
    def __init__(self, model: PostModel) -> None:
        assert model.normalizer and model.tokenizer
        self.normalizer, self.tokenizer = model.normalizer, model.tokenizer
        frozen = model.text_encoder and not model.text_encoder.trainable
        encoder: Any = model.text_encoder if frozen else None
        self.encoder = encoder
        self.key = text_key(self.normalizer, self.tokenizer, encoder)
        specs = [tf.TensorSpec([None, None], tf.int32), tf.TensorSpec([None, None], tf.bool)]
        self._encode = tf.function(lambda *ids: _half(*encoder(*ids)), specs, autograph=False)

    def size(self, token_counts: np.ndarray) -> int:
        steps = int(np.minimum(token_counts, self.tokenizer.max_tokens).sum())
        if not self.encoder:
            return 4 * steps
        return 2 * self.encoder.width * (steps + len(token_counts))

    def rows(self, split: Split) -> Rows:
        with progress.bar(f"Encoding {split.name} texts", len(split)) as advance:
            for rows in map_ahead(self._unpadded, self._sorted(split), workers=BATCHES_IN_FLIGHT):
                yield from rows
                advance(len(rows))

    def _sorted(self, split: Split) -> Iterator[tuple[np.ndarray, ...]]:
        """Batches of posts of one length, with their token ids and mask."""
        for chunk, texts in enumerate(split.text_batches(SORTED_TEXTS)):
            ids, mask = (part.numpy() for part in self.tokenizer(self.normalizer(texts)))
            lengths = mask.sum(axis=1)
            order = np.argsort(lengths, kind="stable")
            for batch in np.split(order, range(TEXT_BATCH, len(order), TEXT_BATCH)):
                longest = lengths[batch[-1]]
                for rows in np.array_split(batch, math.ceil(len(batch) * longest / BATCH_TOKENS)):
                    yield chunk * SORTED_TEXTS + rows, ids[rows, :longest], mask[rows, :longest]

    def _unpadded(self, batch: tuple[np.ndarray, ...]) -> list[tuple[int, np.ndarray]]:
        posts, ids, mask = batch
        values = self._encode(ids, mask).numpy() if self.encoder else ids
        ends = values.shape[1] - (~mask).sum(axis=1)
        return [(post, value[:end]) for post, value, end in zip(posts, values, ends, strict=True)]


class _ImageStage:
    def __init__(self, model: PostModel, photos: int) -> None:
        self.photos = photos  # In all splits, so that one bad file in a small one is tolerated.
        assert model.decoder and model.image_encoder
        self.decoder = model.decoder
        encoder = self.encoder = model.image_encoder
        self.key = image_key(encoder)
        half_features = 2 * encoder.width * (encoder.regions + 1)
        self.bytes_each = 3 * encoder.size**2 if encoder.tuned else half_features
        spec = tf.TensorSpec([None, encoder.size, encoder.size, 3], tf.uint8)
        self._encode = tf.function(lambda x: _half(*encoder.encode(x)), [spec], autograph=False)
        self._averages: dict[str, np.ndarray] = {}

    def rows(self, split: Split) -> Rows:
        def encode(batch: tuple[np.ndarray, np.ndarray]) -> Rows:
            posts, pixels = batch
            values = pixels if self.encoder.tuned else self._encode(pixels).numpy()
            return zip(posts, values, strict=True)

        for rows in map_ahead(encode, self._decoded(split), workers=BATCHES_IN_FLIGHT):
            yield from rows

    def average(self, split: Split) -> Rows:
        if split.name not in self._averages:  # Unless the split was just decoded for its features.
            for _ in self._decoded(split):
                pass
        return [(0, self._averages[split.name])]

    def _decoded(self, split: Split) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        photos = split.stream("image").enumerate().filter(lambda _, file: tf.not_equal(file, ""))
        batches = photos.batch(IMAGE_BATCH).map(lambda posts, files: (posts, *self.decoder(files)))
        average = AverageImage(self.encoder.size)
        failures = Failures(photos=self.photos)
        with progress.bar(f"Encoding {split.name} photos", int(split.has_image.sum())) as advance:
            for posts, pixels, decoded in batches.prefetch(2).as_numpy_iterator():
                failures.add([f"Post {split.ids[post]}: {UNDECODED}." for post in posts[~decoded]])
                if decoded.any():
                    average.add(pixels[decoded])
                    yield posts[decoded], pixels[decoded]
                advance(len(posts))
        failures.report()
        self._averages[split.name] = average.pixels()
