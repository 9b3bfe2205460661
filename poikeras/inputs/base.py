"""The interface of an input, and what most inputs do alike."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any, ClassVar, Self

import keras
import numpy as np
import tensorflow as tf

from poikeras.cache.features import Request, Rows
from poikeras.cache.packs import Store
from poikeras.catalog import find_engine
from poikeras.config.posts import PostConfig
from poikeras.data.schema import kind_of
from poikeras.encoders.layers import Encoder
from poikeras.engines.base import Engine
from poikeras.inputs.columns import column_named
from poikeras.layers.base import Features, Tensors
from poikeras.records.dataset import Dataset, in_lists

STRINGS = tf.TensorSpec([None], tf.string)

Arrays = dict[str, Any]


@dataclass(frozen=True)
class Part:
    """A word, a region or another piece of a post, in an explanation.

    Attributes:
        attention: Its share of the fusion's attention, if the fusion has any.
        change: In the predicted class's probability, when the part is removed. One that supports
            the answer has a negative change.
        text: Of a word.
        box: Of a region: left, top, right and bottom, as shares of the photo.
        without: The column's bytes with the part removed, or `None` if that is not to be tried.
    """

    attention: float | None = None
    change: float | None = None
    text: str = ""
    box: Sequence[float] = ()
    without: bytes | None = field(default=None, repr=False)


class Input:
    """One kind of column, from its bytes to features. An instance holds one model's layers for it.

    A subclass needs `column`, `side`, `layer_names`, `width`, and the methods down to `recipe`.
    """

    name: ClassVar[str]  # In the table of inputs.
    column: ClassVar[str]  # Its name in tables, in records and in the model's signature.
    side: ClassVar[str]  # Its key among the features. No two inputs of a model have one side.
    layer_names: ClassVar[tuple[str, ...]]  # The attributes that hold its layers.
    when_absent: ClassVar[str] = "Check its column."  # What to do if no training post has it.
    orders_batches: ClassVar[bool] = False  # Whether posts of one length should train together.

    def __init__(self, **layers: Any) -> None:
        vars(self).update(layers)

    @classmethod
    def create(cls, config: PostConfig, data: Dataset, earlier: Mapping[str, Input]) -> Self:
        """Makes its layers. `earlier` has the model's inputs that come before it, by side. Under
        its own side it may have another model's, whose `backbone` is the one that it needs."""
        raise NotImplementedError

    @property
    def width(self) -> int | None:
        """Of its features, if it gives any."""
        raise NotImplementedError

    def prepare(self, strings: tf.Tensor) -> Tensors:
        """What doesn't train: from string [batch] to `values` [batch, steps, ...] and `mask`."""
        raise NotImplementedError

    def encode(self, batch: Features, training: bool | None) -> Tensors:
        """Its features, from what `prepare` or `collate` put into `batch[side]`."""
        raise NotImplementedError

    def recipe(self) -> Any:
        """All that decides what is cached for a post, besides the post, as JSON can hold it."""
        raise NotImplementedError

    def layers(self) -> dict[str, keras.layers.Layer]:
        return {name: getattr(self, name) for name in self.layer_names}

    def tuned_encoders(self) -> list[Encoder]:
        """Those of its layers that train. Any other is fixed, or is fitted in `adapt`."""
        return [one for one in self.layers().values() if isinstance(one, Encoder) and one.trainable]

    @contextmanager
    def as_in_training(self, config: PostConfig) -> Iterator[None]:
        """Inside the block, a trained model's input shares the cache with runs of this `config`."""
        yield

    def backbone(self) -> keras.Model | None:
        """Its frozen pretrained model, if `create` can share that with a new input."""
        return None

    def survey(self, data: Dataset, rows: np.ndarray) -> np.ndarray | int:
        """Checks the rows before any is encoded. Returns about how many bytes each will take."""
        return 1000

    def compute(self, data: Dataset, rows: np.ndarray, engine: Engine) -> Rows:
        """Yields each row with its array for the cache, [steps, ...]."""
        prepare = engine.compile(self.prepare, [STRINGS])
        batches = map(prepare, in_lists(data.values(self.column, rows)))
        arrays = (array for batch in batches for array in unpadded(batch["values"], batch["mask"]))
        return zip(rows, arrays, strict=True)

    def request(self, data: Dataset, rows: np.ndarray, engine: str) -> Request:
        """Asks the cache for these rows' arrays."""
        keys, sizes = np.zeros(len(data), np.uint64), np.zeros(len(data), int)
        keys[rows], sizes[rows] = data.digests(self.column, rows), self.survey(data, rows)
        sizes[rows] *= data.has(self.column, rows)
        compute = partial(self.compute, data, engine=find_engine(engine))
        return Request([kind_of(self.column), engine, self.recipe()], keys, sizes, compute)

    def check_cached(self, data: Dataset, rows: np.ndarray, store: Store) -> None:
        """Reports the posts whose content could not be read."""

    def present(self, lengths: np.ndarray) -> np.ndarray:
        """Which posts have content, by the lengths of their cached arrays."""
        return lengths > 0

    def collate(self, arrays: Sequence[np.ndarray]) -> Arrays:
        """From some posts' cached arrays to what `encode` takes."""
        values, mask = pad(arrays)
        return {"values": values, "mask": mask}

    def adapt(self, config: PostConfig, data: Dataset, rows: np.ndarray) -> dict[str, Any]:
        """Fits its layers to the training rows, and returns what `metrics.json` should say."""
        return {}

    def scaling(self, config: PostConfig) -> tuple[float, float]:
        """The standard deviation that the head gives its features, and their dropout."""
        return config.text_spread, config.text_dropout

    def neutral_vector(self) -> np.ndarray | None:
        """The vector that stands in for missing content, if the head must not read it."""
        return None

    @property
    def pooled_width(self) -> int | None:
        """Of its `pooled` vectors. With `None` it has none, and no probe reads it."""
        return None

    def pooled(self, array: np.ndarray) -> np.ndarray:
        """A post's vector, from its cached array."""
        return array[0]

    def items(self, array: np.ndarray) -> np.ndarray:
        """The vector of each of a post's pieces, such as its photos, [pieces, width]."""
        return self.pooled(array)[None]

    @classmethod
    def can_describe(cls, config: PostConfig) -> bool:
        """Whether words can be put among its `pooled` vectors, so that descriptions apply."""
        return False

    def phrase_request(self, config: PostConfig, phrases: Dataset) -> Request:
        """For the phrases in its column of this data set. Each array starts with the vector."""
        return self.request(phrases, np.arange(len(phrases)), config.engine)

    def expected_vector(self, mean_phrase: np.ndarray) -> np.ndarray:
        """The mean of posts' unit vectors, as far as that of the phrases tells it."""
        return mean_phrase

    def pooling(self) -> Any:
        """A `Pooling` that the head needs, before its fusion can read this input."""
        return None

    def parts(self, value: bytes, prepared: Arrays, attention: np.ndarray | None) -> list[Part]:
        """The pieces of one post that an explanation removes in turn."""
        return []

    def examples(self) -> list[bytes]:
        """Four made-up values, with which an export is checked."""
        return column_named(self.column).examples()


def pad(sequences: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Stacks them, with zeros up to the longest, and marks the steps that are real."""
    lengths = np.array([len(sequence) for sequence in sequences])
    valid = np.arange(max(lengths.max(), 1)) < lengths[:, None]
    padded = np.zeros((*valid.shape, *sequences[0].shape[1:]), sequences[0].dtype)
    padded[valid] = np.concatenate(sequences)
    return padded, valid


def unpadded(values: np.ndarray, mask: np.ndarray) -> list[np.ndarray]:
    """Undoes `pad`."""
    return [
        value[: len(value) - ending] for value, ending in zip(values, (~mask).sum(1), strict=True)
    ]


def in_half_precision(steps: tf.Tensor, vector: tf.Tensor) -> tf.Tensor:
    """What is cached of a frozen encoder: its vector, and then its steps."""
    return tf.saturate_cast(tf.concat([vector[:, None], steps], axis=1), tf.float16)
