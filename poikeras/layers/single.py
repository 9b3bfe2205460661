"""The baselines, which pass on one side's vector, or nothing."""

from collections.abc import Mapping
from typing import Self

import keras
from keras import ops

from poikeras.layers.base import Features, Fusion, Tensors


class TextAlone(Fusion):
    def fuse(self, features: Features, training: bool | None = None) -> Tensors:
        return {"embedding": features["text"]["vector"]}


class ImageAlone(Fusion):
    def fuse(self, features: Features, training: bool | None = None) -> Tensors:
        return {"embedding": features["image"]["vector"]}


class Majority(Fusion):
    """Its logits are zeros, so the scores come from the head's bias alone."""

    needs_classifier = False

    @classmethod
    def for_head(cls, widths: Mapping[str, int], class_count: int, dropout: float) -> Self:
        layer = cls()
        layer.class_count = class_count
        return layer

    def fuse(self, features: Features, training: bool | None = None) -> Tensors:
        batch_size = ops.shape(keras.tree.flatten(features)[0])[0]
        return {"embedding": ops.zeros((batch_size, self.class_count))}
