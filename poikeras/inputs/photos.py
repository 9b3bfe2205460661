"""A post's photo. The cache holds a frozen encoder's features, or for a tuned one the pixels."""

import io
import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, ClassVar, Self

import numpy as np
import tensorflow as tf
from PIL import Image

from poikeras import progress
from poikeras.cache.features import Request, Rows
from poikeras.cache.packs import Store
from poikeras.config.posts import PostConfig
from poikeras.data.albums import unpack_photos
from poikeras.data.photo_reader import Failures
from poikeras.data.photos import UNDECODED
from poikeras.encoders.halving import round_to_half
from poikeras.encoders.layers import ImageEncoder
from poikeras.encoders.pretrained import announce, load_image_encoder
from poikeras.encoders.siglip_text import caption_vectors, has_text_tower
from poikeras.engines.base import Engine
from poikeras.inputs import base
from poikeras.inputs.average_image import AverageImage
from poikeras.inputs.base import Arrays, Input, Part
from poikeras.layers.base import Features, Tensors
from poikeras.preprocess.images import ImageDecoder
from poikeras.records.dataset import Dataset, in_lists
from poikeras.threads import BATCHES_IN_FLIGHT, map_ahead

IMAGE_BATCH = 16
# With a frozen encoder, the average image is of this many photos, so that a refit decodes few.
AVERAGED_PHOTOS = 512
HIDDEN_GRID = 3
HIDDEN_GREY = 128
CAPTION = "This is a photo of {}."


class PhotoInput(Input):
    column = side = "image"
    layer_names: ClassVar[tuple[str, ...]] = ("decoder", "image_encoder")
    when_absent = "Give their paths in a column named image, or use --fusion text."
    decoder: ImageDecoder
    image_encoder: ImageEncoder

    @classmethod
    def create(cls, config: PostConfig, data: Dataset, earlier: Mapping[str, Input]) -> Self:
        announce("Image", config.image_encoder, tuned=config.tune_image)
        if isinstance(lender := earlier.get(cls.side), PhotoInput) and not config.tune_image:
            encoder = lender.image_encoder.sharing_backbone(grid=config.grid)
        else:
            encoder = load_image_encoder(
                config.image_encoder, grid=config.grid, tuned=config.tune_image
            )
            if not config.tune_image:
                round_to_half(encoder)
        return cls(decoder=ImageDecoder(encoder.size), image_encoder=encoder)

    @property
    def width(self) -> int:
        return self.image_encoder.width

    @property
    def pooled_width(self) -> int | None:
        return None if self.image_encoder.tuned else self.width

    def backbone(self) -> Any:
        return self.image_encoder.backbone if self.pooled_width else None

    def prepare(self, strings: tf.Tensor) -> Tensors:
        pixels, present = self.decoder(strings)
        return {"pixels": pixels, "present": present}

    def encode(self, batch: Features, training: bool | None) -> Tensors:
        own = dict(batch[self.side])
        if "pixels" in own:
            own["steps"], own["vector"] = self.image_encoder(own.pop("pixels"), own["present"])
        return own

    def recipe(self) -> Any:
        encoder = self.image_encoder
        return ["pixels", encoder.size] if encoder.tuned else encoder.recipe()

    def survey(self, data: Dataset, rows: np.ndarray) -> Any:
        encoder = self.image_encoder
        return 3 * encoder.size**2 if encoder.tuned else 2 * encoder.width * (encoder.regions + 1)

    def compute(self, data: Dataset, rows: np.ndarray, engine: Engine) -> Rows:
        encoder = self.image_encoder

        def features(pixels: tf.Tensor) -> tf.Tensor:
            return pixels if encoder.tuned else base.in_half_precision(*encoder.encode(pixels))

        spec = tf.TensorSpec([None, encoder.size, encoder.size, 3], tf.uint8)
        encode = engine.compile(features, [spec], [] if encoder.tuned else [encoder])

        def arrays(batch: tuple[np.ndarray, np.ndarray]) -> Rows:
            some, pixels = batch
            return zip(some, encode(pixels), strict=True)

        batches = self._decoded(data, rows[data.has(self.column, rows)], "Encoding photos")
        for done in map_ahead(arrays, batches, workers=BATCHES_IN_FLIGHT):
            yield from done

    def _decoded(
        self, data: Dataset, rows: np.ndarray, description: str
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Batches of the photos that can be decoded: the row of each, and its pixels."""

        def photos() -> Iterator[tuple[int, bytes]]:
            for row, packed in zip(rows, data.values(self.column, rows), strict=True):
                yield from ((row, photo) for photo in unpack_photos(packed))
                advance(1)

        def decode(batch: list[tuple[int, bytes]]) -> tuple[np.ndarray, np.ndarray]:
            owners, files = zip(*batch, strict=True)
            pixels, decoded = (part.numpy() for part in self.decoder(tf.constant(files)))
            return np.array(owners)[decoded], pixels[decoded]

        with progress.bar(description, len(rows)) as advance:
            batches = map_ahead(decode, in_lists(photos(), IMAGE_BATCH), workers=2)
            yield from (batch for batch in batches if len(batch[0]))

    def check_cached(self, data: Dataset, rows: np.ndarray, store: Store) -> None:
        given = rows[data.has(self.column, rows)]
        failures = Failures(photos=len(given))
        undecoded = data.ids[given[store.lengths[given] == 0]]
        failures.add([f"Post {post}: {UNDECODED}." for post in undecoded])
        failures.report()

    def collate(self, arrays: Sequence[np.ndarray]) -> Arrays:
        images = np.stack([array if len(array) else self._absent for array in arrays])
        present = np.array([len(array) > 0 for array in arrays])
        if self.image_encoder.tuned:
            return {"pixels": images, "present": present}
        return {"vector": images[:, 0], "steps": images[:, 1:], "present": present}

    def adapt(self, config: PostConfig, data: Dataset, rows: np.ndarray) -> dict[str, Any]:
        encoder, rows = self.image_encoder, rows[data.has(self.column, rows)]
        if not encoder.tuned:  # Digests choose the sample, so more rows change little of it.
            rows = np.sort(rows[np.argsort(data.digests(self.column, rows))[:AVERAGED_PHOTOS]])
        average = AverageImage(encoder.size)
        for _, pixels in self._decoded(data, rows, "Averaging photos"):
            average.add(pixels)
            if not encoder.tuned and average.count >= AVERAGED_PHOTOS:
                break
        encoder.set_average_image(average.pixels())
        self._note_average()
        return {}

    @contextmanager
    def as_in_training(self, config: PostConfig) -> Iterator[None]:
        self._note_average()
        yield

    def _note_average(self) -> None:
        encoder = self.image_encoder
        features = np.vstack([encoder.average_vector.numpy(), encoder.average_regions.numpy()])
        blank = np.zeros(encoder.average_image.shape, np.uint8)
        self._absent = blank if encoder.tuned else features  # What `collate` puts for no photo.

    def scaling(self, config: PostConfig) -> tuple[float, float]:
        return config.image_spread, config.image_dropout

    def neutral_vector(self) -> np.ndarray:
        return self.image_encoder.average_vector.numpy()

    @classmethod
    def can_describe(cls, config: PostConfig) -> bool:
        """A class's name alone is not worth loading a text tower for."""
        is_wanted = bool(config.classes) and not config.tune_image
        return is_wanted and has_text_tower(config.image_encoder)

    def phrase_request(self, config: PostConfig, phrases: Dataset) -> Request:
        def compute(rows: np.ndarray) -> Rows:
            captions = [CAPTION.format(text.decode()) for text in phrases.values(self.column, rows)]
            vectors = caption_vectors(config.image_encoder, captions)
            assert vectors is not None
            return zip(rows, vectors[:, None], strict=True)

        keys = phrases.digests(self.column, np.arange(len(phrases)))
        sizes = np.full(len(phrases), 4 * self.width)
        return Request([CAPTION, self.recipe()], keys, sizes, compute)

    def expected_vector(self, mean_phrase: np.ndarray) -> np.ndarray:
        return np.zeros_like(mean_phrase)  # Photos and captions lie in cones of their own.

    def parts(self, value: bytes, prepared: Arrays, attention: np.ndarray | None) -> list[Part]:
        side = HIDDEN_GRID if attention is None else math.isqrt(len(attention))
        parts = []
        for number, (y, x) in enumerate(np.ndindex(side, side)):
            box = [x / side, y / side, (x + 1) / side, (y + 1) / side]
            # Each takes a pass of the image encoder, and a fine grid has no room for the numbers.
            without = _hide(prepared["pixels"], box) if side <= HIDDEN_GRID else None
            weight = None if attention is None else float(attention[number])
            parts.append(Part(weight, box=box, without=without))
        return parts


def _hide(pixels: np.ndarray, box: Sequence[float]) -> bytes:
    image, file = Image.fromarray(pixels), io.BytesIO()
    left, top, right, bottom = (round(share * len(pixels)) for share in box)
    image.paste((HIDDEN_GREY,) * 3, (left, top, right, bottom))
    image.save(file, "PNG", compress_level=1)
    return file.getvalue()
