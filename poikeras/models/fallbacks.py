"""The scores of posts that lack their text, their photo, or everything."""

from functools import reduce
from typing import Any, Self

import keras
from keras import ops

from poikeras.data.schema import kind_of
from poikeras.evidence.mixer import Mixer
from poikeras.layers.base import Features, Tensor
from poikeras.models.migrations import updated_fallbacks
from poikeras.stored_layer import StoredLayer


@keras.saving.register_keras_serializable("poikeras")
class Fallbacks(StoredLayer):
    """Replaces the head's scores for the posts that the head has not learnt to judge.

    A post with nothing that the model reads gets the classes' `frequencies`.

    Args:
        class_count: The number of classes.
        without_text: The mixer for posts without a text. With `None`, they keep the head's scores.
        without_photo: The same, for posts without a photo. If it has no evidence, as when the
            text encoder is tuned, the head's scores are only calibrated anew.
    """

    parts = ("without_text", "without_photo")

    settings = ("class_count",)

    def __init__(
        self,
        class_count: int,
        *,
        without_text: Mixer | None = None,
        without_photo: Mixer | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.class_count = class_count
        self.without_text, self.without_photo = without_text, without_photo

    def build(self, input_shape: Any = None) -> None:
        super().build()
        self.frequencies = self.add_weight((self.class_count,), "zeros", trainable=False)

    def mixers(self) -> dict[str, Mixer]:
        """By the side that their posts lack."""
        mixers = {"text": self.without_text, "image": self.without_photo}
        return {side: mixer for side, mixer in mixers.items() if mixer}

    def replaces(self, features: Features) -> Tensor:
        """Which posts don't keep the head's scores, [batch]."""
        needed = [has_content(features, side) for side in self.mixers()]
        return ~reduce(ops.logical_and, needed, has_content(features))

    def call(self, scores: Tensor, features: Features) -> Tensor:
        for side, mixer in reversed(self.mixers().items()):  # Having no text counts for more.
            scores = ops.where(
                has_content(features, side)[:, None], scores, mixer(scores, features)
            )
        return ops.where(has_content(features)[:, None], scores, self.frequencies)

    def compute_output_spec(self, scores: keras.KerasTensor, features: Any) -> keras.KerasTensor:
        return keras.KerasTensor(scores.shape)

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return super().from_config(updated_fallbacks(config))


def has_content(features: Features, kind: str | None = None) -> Tensor:
    """On any side, or on any of one kind."""
    sides = [side for side in features if kind in (None, kind_of(side))]
    return reduce(
        ops.logical_or, [features[side]["present"] for side in sides if side != "example"]
    )
