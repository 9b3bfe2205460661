"""The probe through which a post's metadata enters the scores."""

from collections.abc import Mapping
from typing import Self

import keras

from poikeras.config.posts import PostConfig
from poikeras.evidence.probe import Probe

SIDE = "metadata"
RANK = 64


@keras.saving.register_keras_serializable("poikeras")
class MetadataProbe(Probe):
    """A run with metadata has one under every preset, since nothing else reads that side."""

    @classmethod
    def for_model(
        cls, config: PostConfig, pooled_widths: Mapping[str, int], class_count: int
    ) -> list[Self]:
        return [cls(SIDE, pooled_widths[SIDE], class_count, RANK)] if SIDE in pooled_widths else []
