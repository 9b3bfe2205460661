"""The first of a run's two steps: computing what doesn't train, or finding it in the cache."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import keras
import numpy as np

from poikeras.cache.features import FeatureCache
from poikeras.cache.packs import Store
from poikeras.catalog import input_class
from poikeras.config.posts import PostConfig
from poikeras.errors import PoikerasError
from poikeras.evidence.base import Description
from poikeras.inputs.base import Arrays, Input
from poikeras.records.dataset import Dataset
from poikeras.training.batches import Batches
from poikeras.training.describing import ClassPhrases
from poikeras.training.devices import Devices


@dataclass(frozen=True)
class Encoded:
    """A data set's cached arrays, and the inputs that made them, by side.

    Nothing in the arrays depends on a label or a split. Models that are fitted to one `Encoded`
    share its inputs' layers, so use each before the next is fitted, and load anew any that tune.
    """

    data: Dataset
    inputs: dict[str, Input]
    stores: dict[str, Store]
    rows: np.ndarray  # Those that were encoded.
    descriptions: dict[str, Description]  # By side.


def load_inputs(
    config: PostConfig, data: Dataset, devices: Devices, lenders: Mapping[str, Input] | None = None
) -> dict[str, Input]:
    """The fusion's, by side. It reads little of the data, so that a failed download is quick.

    The frozen encoders of `lenders`, by side, take the place of those that `config` names.
    """
    kinds = [input_class(name) for name in config.input_names()]
    for kind in kinds if "train" in data.splits else ():
        require_content(config, kind, data.may_have(kind.column, data.learning_rows()))
    inputs: dict[str, Input] = {}
    keras.utils.set_random_seed(config.seed)
    with devices.strategy(config.batch_size).scope():
        for kind in kinds:
            inputs[kind.side] = kind.create(config, data, {**(lenders or {}), **inputs})
    return inputs


def encode(
    config: PostConfig, data: Dataset, inputs: dict[str, Input], rows: np.ndarray
) -> Encoded:
    """Encodes those of the ascending `rows` whose content the cache lacks."""
    phrases = ClassPhrases(config, data, inputs)
    requests = [one.request(data, rows, config.engine) for one in inputs.values()]
    stores = dict(zip(inputs, FeatureCache().fetch(requests), strict=True))
    for side, store in stores.items():
        inputs[side].check_cached(data, rows, store)
    encoded = Encoded(data, inputs, stores, rows, {})
    for side in config.described_sides:
        typical = PostBatches(encoded, np.intersect1d(rows, data.learning_rows()))
        vectors = typical.pooled(side, np.flatnonzero(typical.has(side)))
        encoded.descriptions[side] = phrases.description(side, vectors)
    return encoded


def require_content(config: PostConfig, kind: Input | type[Input], present: np.ndarray) -> None:
    if not present.any():
        raise PoikerasError(
            f"The fusion {config.fusion!r} reads the {kind.column}, and no training post has any "
            f"that can be read. {kind.when_absent}"
        )


class PostBatches(Batches):
    """The encoded posts at `rows`, as `PostModel.encode` takes them. `hidden` sides are empty."""

    def __init__(self, encoded: Encoded, rows: np.ndarray, hidden: Sequence[str] = ()) -> None:
        self.encoded, self.rows, self.hidden = encoded, rows, hidden
        lengths = np.zeros(len(rows))
        for side, one in encoded.inputs.items():
            if one.orders_batches:
                lengths += encoded.stores[side].lengths[rows]
        super().__init__(encoded.data.labels[rows], lengths)

    def select(self, keep: np.ndarray) -> PostBatches:
        return PostBatches(self.encoded, self.rows[keep], self.hidden)

    def has(self, side: str) -> np.ndarray:
        lengths = self.encoded.stores[side].lengths[self.rows]
        return self.encoded.inputs[side].present(lengths) & (side not in self.hidden)

    def items(self, side: str, position: int) -> np.ndarray:
        return self.encoded.inputs[side].items(self.encoded.stores[side][self.rows[position]])

    def description(self, side: str) -> Description:
        return self.encoded.descriptions[side]

    def pooled(self, side: str, positions: np.ndarray) -> np.ndarray:
        one, store = self.encoded.inputs[side], self.encoded.stores[side]
        vectors = [one.pooled(store[row]) for row in self.rows[positions]]
        return np.array(vectors, np.float32).reshape(len(positions), one.pooled_width or 0)

    def sides(self, positions: np.ndarray) -> dict[str, Arrays]:
        sides = {}
        for side, one in self.encoded.inputs.items():
            kept = slice(0 if side in self.hidden else None)
            store = self.encoded.stores[side]
            sides[side] = one.collate([store[row][kept] for row in self.rows[positions]])
        return sides
