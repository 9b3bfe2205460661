"""Evidence from each of a post's photos by itself, for what only one of them shows."""

from collections.abc import Mapping
from typing import Any, Self

import keras
import numpy as np
from keras import ops

from poikeras.config.posts import PostConfig
from poikeras.evidence.base import Labelled
from poikeras.evidence.probe import Probe
from poikeras.layers.base import Features, Tensor
from poikeras.scoring.targets import Target

# Between the photos' mean, which this tends to at 0, and their maximum.
SHARPNESS = 4.0


@keras.saving.register_keras_serializable("poikeras")
class AnyPhotoProbe(Probe):
    """A probe that learns from every photo with its post's labels, and that gives each class a soft
    maximum over a post's photos. Its arguments are those of `Probe`."""

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        self.title = "any photo"

    @classmethod
    def for_model(
        cls, config: PostConfig, pooled_widths: Mapping[str, int], class_count: int
    ) -> list[Self]:
        if not (config.several_photos and config.probe_rank and "image" in pooled_widths):
            return []
        return [cls("image", pooled_widths["image"], class_count, config.probe_rank)]

    def fit(self, train: Labelled, dev: Labelled, target: Target) -> None:
        super().fit(_Photos(train, self.side), _Photos(dev, self.side), target)

    def call(self, features: Features) -> Tensor:
        own = features[self.side]
        each = self.logits(ops.reshape(own["items"], (-1, self.width)))
        each = ops.reshape(each, (ops.shape(own["items"])[0], -1, self.class_count))
        shown = own["item_mask"][..., None]
        total = ops.logsumexp(ops.where(shown, SHARPNESS * each, -1e4), axis=1)
        count = ops.sum(ops.cast(shown, each.dtype), axis=1)
        return ops.where(own["present"][:, None], (total - ops.log(count)) / SHARPNESS, 0)


class _Photos:
    """Some posts' photos, each as an example of its own."""

    def __init__(self, posts: Labelled, side: str) -> None:
        self._posts = posts
        owners = np.flatnonzero(posts.has(side))
        counts = [len(posts.items(side, owner)) for owner in owners.tolist()]
        self._owners = np.repeat(owners, counts).astype(int)
        self._numbers = [number for count in counts for number in range(count)]
        self.labels, self.description = posts.labels[self._owners], posts.description

    def has(self, side: str) -> np.ndarray:
        return np.ones(len(self.labels), bool)

    def pooled(self, side: str, positions: np.ndarray) -> np.ndarray:
        if not len(positions):
            return self._posts.pooled(side, positions)
        return np.array([self.items(side, position)[0] for position in positions], np.float32)

    def items(self, side: str, position: int) -> np.ndarray:
        return self._posts.items(side, self._owners[position])[self._numbers[position], None]
