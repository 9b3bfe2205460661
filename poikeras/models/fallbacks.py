"""The scores of posts that lack their text, their photo, or both."""

from typing import Any

import keras
from keras import ops

from poikeras.layers.base import Tensor
from poikeras.models.probes import Probes

RANK = 256  # Of the probes.


@keras.saving.register_keras_serializable("poikeras")
class Fallbacks(keras.layers.Layer):
    """Replaces the head's scores for the posts that the head has not learnt to judge.

    A post with nothing that the model reads gets the classes' `frequencies`.

    Args:
        class_count: The number of classes.
        without_text: For posts with only a photo: the width of each pooled vector to probe, by
            its modality. With `None`, such posts keep the head's scores.
        without_photo: The same, for posts with only a text. If it is empty, as it is when the
            text encoder is tuned, the head's scores are only calibrated anew.
    """

    def __init__(
        self,
        class_count: int,
        *,
        without_text: dict[str, int] | None = None,
        without_photo: dict[str, int] | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.class_count = class_count
        self.widths = {"without_text": without_text, "without_photo": without_photo}
        self.without_text, self.without_photo = (
            None if widths is None else Probes(widths, class_count, RANK)
            for widths in (without_text, without_photo)
        )
        self.frequencies = self.add_weight(
            (class_count,), "zeros", trainable=False, name="frequencies"
        )
        self.built = True

    def replaces(self, features: dict[str, Tensor]) -> Tensor:
        """Which posts don't keep the head's scores, [batch]."""
        has_text, has_photo = _present(features)
        replaced = ~has_text & ~has_photo
        if self.without_text:
            replaced |= ~has_text
        if self.without_photo:
            replaced |= ~has_photo
        return replaced

    def call(self, scores: Tensor, features: dict[str, Tensor]) -> Tensor:
        """`features` has the pooled vectors, and `has_text` or `has_image` or both."""
        has_text, has_photo = _present(features)
        for present, probes in ((has_text, self.without_text), (has_photo, self.without_photo)):
            if probes:
                scores = ops.where(present[:, None], scores, probes(scores, features))
        return ops.where((has_text | has_photo)[:, None], scores, self.frequencies)

    def compute_output_spec(self, scores: keras.KerasTensor, features: Any) -> keras.KerasTensor:
        return keras.KerasTensor(scores.shape)

    def get_config(self) -> dict[str, Any]:
        widths = {name: None if one is None else dict(one) for name, one in self.widths.items()}
        return super().get_config() | {"class_count": self.class_count} | widths


def _present(features: dict[str, Tensor]) -> tuple[Tensor, Tensor]:
    """Which posts have a text, and which a photo. A modality that is not read counts as absent."""
    has_text, has_photo = features.get("has_text"), features.get("has_image")
    absent = ops.zeros_like(has_photo if has_text is None else has_text)
    return absent if has_text is None else has_text, absent if has_photo is None else has_photo
