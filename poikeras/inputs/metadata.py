"""A post's numbers, categories, dates and tags. No fusion reads them: they are evidence."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np
import tensorflow as tf

from poikeras.cache.features import Rows
from poikeras.config.posts import PostConfig
from poikeras.data.metadata.columns import FIELD_SEPARATOR, MAX_COLUMNS
from poikeras.engines.base import Engine
from poikeras.errors import PoikerasError
from poikeras.inputs.base import Arrays, Input, Part
from poikeras.layers.base import Features, Tensors
from poikeras.preprocess.metadata import MetadataEncoder
from poikeras.records.dataset import Dataset, in_lists

TAB = FIELD_SEPARATOR.encode()
ROWS_A_PASS = 2048
MADE_UP = {
    "number": (b"12.5", b"-3"),
    "category": (b"true", b"some other"),
    "date": (b"2024-12-31T18:30:00", b"2020-02-29"),
    "tags": (b"lake|sun", b"sun"),
}


class MetadataInput(Input):
    """The cache holds only a post's string, because its vector depends on the training rows."""

    column = side = "metadata"
    layer_names: ClassVar[tuple[str, ...]] = ("metadata_encoder",)
    when_absent = "Check the columns that --feature-column names."
    width = None
    metadata_encoder: MetadataEncoder

    def __init__(self, **layers: Any) -> None:
        super().__init__(**layers)
        self._vectors = _Vectors(self.metadata_encoder)

    @classmethod
    def create(cls, config: PostConfig, data: Dataset, earlier: Mapping[str, Input]) -> Self:
        columns = data.details["metadata"]
        if len(columns) > MAX_COLUMNS:
            raise PoikerasError(
                f"There are {len(columns)} feature columns. A model takes at most {MAX_COLUMNS}."
            )
        encoder = MetadataEncoder([one.name for one in columns], [one.kind for one in columns])
        encoder.build()
        return cls(metadata_encoder=encoder)

    @property
    def pooled_width(self) -> int:
        return self.metadata_encoder.width

    def prepare(self, strings: tf.Tensor) -> Tensors:
        return self.metadata_encoder(strings)

    def encode(self, batch: Features, training: bool | None) -> Tensors:
        own = batch[self.side]
        return {"vector": own["vector"], "present": own["present"]}

    def recipe(self) -> Any:
        return ["metadata", len(self.metadata_encoder.names)]

    def survey(self, data: Dataset, rows: np.ndarray) -> int:
        return 20 * len(self.metadata_encoder.names)

    def compute(self, data: Dataset, rows: np.ndarray, engine: Engine) -> Rows:
        arrays = (np.frombuffer(string, np.uint8) for string in self._strings(data, rows))
        return zip(rows, arrays, strict=True)

    def adapt(self, config: PostConfig, data: Dataset, rows: np.ndarray) -> dict[str, Any]:
        names, kinds = self.metadata_encoder.names, self.metadata_encoder.kinds
        strings = list(self._strings(data, np.sort(rows)))
        self.metadata_encoder = MetadataEncoder.fitted(names, kinds, strings)
        self._vectors = _Vectors(self.metadata_encoder)
        self._vectors.add(self._strings(data, np.arange(len(data))))  # `pooled` asks row by row.
        return {}

    def pooled(self, array: np.ndarray) -> np.ndarray:
        return self._vectors.of([array.tobytes()])[0]

    def collate(self, arrays: Sequence[np.ndarray]) -> Arrays:
        strings = [array.tobytes() for array in arrays]
        return {"vector": self._vectors.of(strings), "present": np.array(list(map(bool, strings)))}

    def parts(self, value: bytes, prepared: Arrays, attention: np.ndarray | None) -> list[Part]:
        fields = value.split(TAB)
        named = zip(self.metadata_encoder.names, fields, strict=False)
        return [
            Part(
                text=f"{name}: {field.decode(errors='replace')}",
                without=self._trimmed(TAB.join([*fields[:at], b"", *fields[at + 1 :]])),
            )
            for at, (name, field) in enumerate(named)
            if field
        ]

    def examples(self) -> list[bytes]:
        made_up = [MADE_UP[kind] for kind in self.metadata_encoder.kinds]
        first, second = map(TAB.join, zip(*made_up, strict=True))
        return [first, second, b"", b"no metadata\t1e999\t|"]

    def _strings(self, data: Dataset, rows: np.ndarray) -> Iterable[bytes]:
        return map(self._trimmed, data.values(self.column, rows))

    def _trimmed(self, value: bytes) -> bytes:
        """Empty exactly if the layer finds no content in it."""
        return TAB.join(value.split(TAB)[: len(self.metadata_encoder.names)]).rstrip(TAB)


class _Vectors:
    """Remembers a layer's vectors by their strings. They are mostly zeros, which are left out."""

    def __init__(self, encoder: MetadataEncoder) -> None:
        self.encoder, self.width = encoder, encoder.width
        self.known: dict[bytes, tuple[np.ndarray, np.ndarray]] = {}

    def add(self, strings: Iterable[bytes]) -> None:
        unknown = (string for string in dict.fromkeys(strings) if string not in self.known)
        for some in in_lists(unknown, ROWS_A_PASS):
            vectors = self.encoder(tf.constant(some))["vector"].numpy()
            for string, vector in zip(some, vectors, strict=True):
                positions = vector.nonzero()[0].astype(np.int16)
                self.known[string] = positions, vector[positions]

    def of(self, strings: Sequence[bytes]) -> np.ndarray:
        self.add(strings)
        vectors = np.zeros((len(strings), self.width), np.float32)
        for vector, string in zip(vectors, strings, strict=True):
            positions, values = self.known[string]
            vector[positions] = values
        return vectors
