"""Several photos a post. The cache holds the arrays of a post's photos, one after another."""

from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Self

import numpy as np
import tensorflow as tf

from poikeras.cache.features import Rows
from poikeras.config.posts import PostConfig
from poikeras.data.albums import pack_photos, sheet_boxes, unpack_photos
from poikeras.engines.base import Engine
from poikeras.inputs.base import Arrays, Input, Part
from poikeras.inputs.photos import PhotoInput
from poikeras.inputs.poolings import PhotoAttention
from poikeras.layers.base import Features, Tensors
from poikeras.preprocess.albums import AlbumGatherer, AlbumSplitter
from poikeras.records.dataset import Dataset


class AlbumInput(PhotoInput):
    layer_names = (*PhotoInput.layer_names, "album_splitter", "album_gatherer")
    album_splitter: AlbumSplitter
    album_gatherer: AlbumGatherer

    @classmethod
    def create(cls, config: PostConfig, data: Dataset, earlier: Mapping[str, Input]) -> Self:
        created = super().create(config, data, earlier)
        created.album_splitter, created.album_gatherer = AlbumSplitter(), AlbumGatherer()
        return created

    def prepare(self, strings: tf.Tensor) -> Tensors:
        files, mask = self.album_splitter(strings)
        return super().prepare(files) | {"mask": mask}

    def encode(self, batch: Features, training: bool | None) -> Tensors:
        return self.album_gatherer(super().encode(batch, training))

    def survey(self, data: Dataset, rows: np.ndarray) -> np.ndarray:
        counts = [len(unpack_photos(packed)) for packed in data.values(self.column, rows)]
        return super().survey(data, rows) * np.array(counts)

    def compute(self, data: Dataset, rows: np.ndarray, engine: Engine) -> Rows:
        for row, photos in groupby(super().compute(data, rows, engine), lambda photo: photo[0]):
            yield row, np.concatenate([array for _, array in photos])

    def collate(self, arrays: Sequence[np.ndarray]) -> Arrays:
        albums = [self._photos_of(array) for array in arrays]
        counts = np.array([len(album) for album in albums])
        flat = super().collate([photo for album in albums for photo in album])
        return flat | {"mask": np.arange(counts.max()) < counts[:, None]}

    def _photos_of(self, array: np.ndarray) -> list[np.ndarray]:
        """Of a post with none, it gives one that is empty."""
        return np.split(array, max(len(array) // self._steps(), 1))

    def pooled(self, array: np.ndarray) -> np.ndarray:
        return self.items(array).mean(axis=0, dtype=np.float32)

    def items(self, array: np.ndarray) -> np.ndarray:
        return array[:: self._steps()]

    def _steps(self) -> int:
        """The length of one photo's array."""
        encoder = self.image_encoder
        return encoder.size if encoder.tuned else 1 + encoder.regions

    def pooling(self) -> PhotoAttention:
        return PhotoAttention(self.side, self.width)

    def parts(self, value: bytes, prepared: Arrays, attention: np.ndarray | None) -> list[Part]:
        """The regions of a single photo, or else each photo as a whole."""
        photos = unpack_photos(value)
        if len(photos) == 1:
            return super().parts(value, prepared, attention)
        by_photo = None if attention is None else attention.reshape(len(photos), -1).sum(axis=1)
        return [
            Part(
                None if by_photo is None else float(by_photo[number]),
                box=box,
                without=pack_photos(photos[:number] + photos[number + 1 :]),
            )
            for number, box in enumerate(sheet_boxes(len(photos)))
        ]

    def examples(self) -> list[bytes]:
        examples = super().examples()
        return [pack_photos(examples), *examples[1:]]
