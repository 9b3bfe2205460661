"""Batches of cached posts: shuffled by index, and grouped by length so that little is padding."""

import copy
from collections.abc import Iterator, Sequence
from typing import Self

import numpy as np
import tensorflow as tf

from poikeras.models.post_model import MARKER_TOKENS, PostModel
from poikeras.training.features import SplitFeatures

BATCHES_SORTED_TOGETHER = 16

Arrays = dict[str, np.ndarray]


class Batches:
    """Labelled examples, each with the length that its batch is padded to at least."""

    padded: tuple[str, ...] = ("token_ids", "tokens", "text_mask", "objects", "object_mask")

    def __init__(self, labels: np.ndarray, lengths: np.ndarray) -> None:
        self.labels, self._lengths = labels, lengths

    def __len__(self) -> int:
        return len(self.labels)

    def steps_per_epoch(self, batch_size: int) -> int:
        return max(len(self) // batch_size, 1)

    def shuffled(self, batch_size: int, seed: Sequence[int]) -> list[np.ndarray]:
        """One epoch. The remainder is spread over the batches, so none is short of a device."""
        rng = np.random.default_rng(seed)
        batches = np.array_split(rng.permutation(len(self)), self.steps_per_epoch(batch_size))
        bucketed = []
        for start in range(0, len(batches), BATCHES_SORTED_TOGETHER):
            pool = batches[start : start + BATCHES_SORTED_TOGETHER]
            bucketed += np.array_split(self._by_length(np.concatenate(pool)), len(pool))
        return [bucketed[i] for i in rng.permutation(len(bucketed))]

    def sorted(self, batch_size: int, among: np.ndarray) -> list[np.ndarray]:
        return np.split(self._by_length(among), range(batch_size, len(among), batch_size))

    def _by_length(self, positions: np.ndarray) -> np.ndarray:
        return positions[np.argsort(self._lengths[positions], kind="stable")]

    def read(self, positions: np.ndarray) -> Arrays:
        raise NotImplementedError

    def dataset(self, plan: Sequence[np.ndarray]) -> tf.data.Dataset:
        """Reads the batches of `plan` ahead of the model, on another thread."""

        def generate() -> Iterator[Arrays]:
            return map(self.read, plan)

        specs = {}
        for name, array in self.read(np.arange(1)).items():
            free = 2 if name in self.padded else 1
            specs[name] = tf.TensorSpec([None] * free + list(array.shape[free:]), array.dtype)
        return tf.data.Dataset.from_generator(generate, output_signature=specs).prefetch(2)


class PostBatches(Batches):
    """The posts at `rows` of one split, in the form that `PostModel.encode` takes."""

    def __init__(self, model: PostModel, features: SplitFeatures, rows: np.ndarray) -> None:
        self.split, self.rows = features.split, rows
        self._model, self._features = model, features
        self._text, self._image, self._objects = features.text, features.image, features.objects
        self._shows_photos = True
        lengths = self._text.lengths[rows] if self._text else np.zeros(len(rows))
        super().__init__(self.split.labels[rows], lengths)
        encoder = model.image_encoder
        if encoder and encoder.tuned:
            self._absent = np.zeros(encoder.average_image.shape, np.uint8)
        elif encoder:
            self._absent = np.vstack(
                [encoder.average_vector.numpy(), encoder.average_regions.numpy()]
            )

    def select(self, keep: np.ndarray) -> "PostBatches":
        return PostBatches(self._model, self._features, self.rows[keep])

    def without_photos(self) -> Self:
        """The same posts, as they would be read if none had a photo."""
        hidden = copy.copy(self)
        hidden._shows_photos = False
        return hidden

    def has(self, modality: str) -> np.ndarray:
        """Which posts have a `text`, an `image` or `objects`, as the model sees them."""
        steps = getattr(self, f"_{modality}").lengths[self.rows]
        if modality != "text":
            return (steps > 0) & self._shows_photos
        encoder = self._model.text_encoder
        has_vector = bool(encoder and not encoder.trainable)  # It is stored before the tokens.
        return steps - has_vector > MARKER_TOKENS

    def vectors(self, modality: str, positions: np.ndarray) -> np.ndarray:
        """A frozen encoder's pooled vectors, or the objects' means. Zeros stand for none."""
        store = getattr(self, f"_{modality}")
        vectors = np.zeros((len(positions), self._model.pooled_width(modality)), np.float32)
        for row in np.flatnonzero(self.has(modality)[positions]):
            steps = store[self.rows[positions[row]]]
            is_objects = modality == "objects"
            vectors[row] = steps[:, 4:].mean(axis=0, dtype=np.float32) if is_objects else steps[0]
        return vectors

    def read(self, positions: np.ndarray) -> Arrays:
        posts = self.rows[positions]
        batch = {"position": positions, "label": self.labels[positions]}
        if self._text:
            padded, valid = pad([self._text[post] for post in posts])
            if padded.ndim == 2:
                batch |= {"token_ids": padded, "text_mask": valid}
            else:
                batch |= {"text_vector": padded[:, 0], "tokens": padded[:, 1:]}
                batch["text_mask"] = valid[:, 1:]
        if self._objects:
            batch["objects"], batch["object_mask"] = pad([self._objects[post] for post in posts])
            batch["object_mask"] &= self._shows_photos
        if self._image:
            present = batch["has_image"] = (self._image.lengths[posts] > 0) & self._shows_photos
            images = np.repeat(self._absent[None], len(posts), axis=0)
            for row in np.flatnonzero(present):
                images[row] = self._image[posts[row]]
            if images.dtype == np.uint8:
                batch["pixels"] = images
            else:
                batch |= {"image_vector": images[:, 0], "regions": images[:, 1:]}
        return batch


def pad(sequences: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Stacks them, with zeros up to the longest, and marks the steps that are real."""
    lengths = np.array([len(sequence) for sequence in sequences])
    valid = np.arange(max(lengths.max(), 1)) < lengths[:, None]
    padded = np.zeros((*valid.shape, *sequences[0].shape[1:]), sequences[0].dtype)
    padded[valid] = np.concatenate(sequences)
    return padded, valid
