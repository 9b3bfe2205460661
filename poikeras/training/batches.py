"""Batches of cached posts: shuffled by index, and grouped by length so that little is padding."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from poikeras.inputs.base import Arrays

BATCHES_SORTED_TOGETHER = 16
PADDED = ("values", "steps", "mask")  # Their second dimension varies with the batch.


class Batches:
    """Labelled examples, each with the length that its batch is padded to at least."""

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

    def sorted(self, batch_size: int) -> list[np.ndarray]:
        positions = self._by_length(np.arange(len(self)))
        return np.split(positions, range(batch_size, len(self), batch_size))

    def _by_length(self, positions: np.ndarray) -> np.ndarray:
        return positions[np.argsort(self._lengths[positions], kind="stable")]

    def sides(self, positions: np.ndarray) -> dict[str, Arrays]:
        """What the model's `encode` takes for these examples, by side."""
        raise NotImplementedError

    def read(self, positions: np.ndarray) -> dict[str, Arrays]:
        return self.sides(positions) | {"example": {"label": self.labels[positions]}}

    def specs(self) -> dict[str, dict[str, tf.TensorSpec]]:
        def spec(name: str, array: np.ndarray) -> tf.TensorSpec:
            free = 2 if name in PADDED else 1
            return tf.TensorSpec([None] * free + list(array.shape[free:]), array.dtype)

        return {
            side: {name: spec(name, array) for name, array in arrays.items()}
            for side, arrays in self.read(np.arange(1)).items()
        }
