"""The objects that a detector found in a post's photo. They take the photo's side."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
import tensorflow as tf

from poikeras.cache.features import Rows
from poikeras.config.posts import PostConfig
from poikeras.data.limits import MAX_OBJECTS
from poikeras.engines.base import Engine
from poikeras.inputs.base import Arrays, Input, Part
from poikeras.layers.base import Features, Tensors
from poikeras.preprocess.objects import ObjectDecoder, ObjectFiller
from poikeras.records.dataset import Dataset

CORNERS = 4  # Each object's box comes before its features.


class ObjectInput(Input):
    column, side = "objects", "image"
    layer_names: ClassVar[tuple[str, ...]] = ("object_decoder", "object_filler")
    when_absent = "Name the TSV file of the photos' detected objects with --objects."
    object_decoder: ObjectDecoder
    object_filler: ObjectFiller

    @classmethod
    def create(cls, config: PostConfig, data: Dataset, earlier: Mapping[str, Input]) -> Self:
        width = data.details["object_width"]
        filler = ObjectFiller(width)
        filler.build()
        return cls(object_decoder=ObjectDecoder(width), object_filler=filler)

    @property
    def width(self) -> int:
        return self.pooled_width

    @property
    def pooled_width(self) -> int:
        return self.object_filler.width

    def prepare(self, strings: tf.Tensor) -> Tensors:
        values, mask = self.object_decoder(strings)
        return {"values": values, "mask": mask}

    def encode(self, batch: Features, training: bool | None) -> Tensors:
        return self.object_filler(batch[self.side]["values"], batch[self.side]["mask"])

    def recipe(self) -> Any:
        return ["objects", self.pooled_width]

    def survey(self, data: Dataset, rows: np.ndarray) -> int:
        return 2 * MAX_OBJECTS * (CORNERS + self.pooled_width)

    def compute(self, data: Dataset, rows: np.ndarray, engine: Engine) -> Rows:
        for row, values in super().compute(data, rows, engine):
            yield row, values.astype(np.float16)

    def adapt(self, config: PostConfig, data: Dataset, rows: np.ndarray) -> dict[str, Any]:
        total, count = 0.0, 0
        for objects in map(self.unpacked, data.values(self.column, rows)):
            total += objects[:, CORNERS:].sum(axis=0, dtype=float)
            count += len(objects)
        self.object_filler.average.assign(total / count)
        return {}

    def scaling(self, config: PostConfig) -> tuple[float, float]:
        return config.image_spread, config.image_dropout

    def pooled(self, array: np.ndarray) -> np.ndarray:
        return array[:, CORNERS:].mean(axis=0, dtype=np.float32)

    def parts(self, value: bytes, prepared: Arrays, attention: np.ndarray | None) -> list[Part]:
        objects = self.unpacked(value)
        return [
            Part(
                None if attention is None else float(attention[number]),
                box=corners.clip(0, 1).tolist(),
                without=np.delete(objects, number, axis=0).tobytes(),
            )
            for number, corners in enumerate(objects[:, :CORNERS])
        ]

    def examples(self) -> list[bytes]:
        objects = np.random.default_rng(0).random((3, CORNERS + self.pooled_width)).astype("<f4")
        return [objects.tobytes(), objects[:1].tobytes(), b"", b"no objects"]

    def unpacked(self, value: bytes) -> np.ndarray:
        return np.frombuffer(value, "<f4").reshape(-1, CORNERS + self.pooled_width)
