"""A post's metadata, from its canonical cells to a vector for a probe.

Each column's features have about unit length, filled or blank, so the columns weigh alike.
"""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any, Self

import keras
import numpy as np
import tensorflow as tf

from poikeras.data.metadata.columns import FIELD_SEPARATOR, TAG_SEPARATOR
from poikeras.layers.base import Tensors
from poikeras.preprocess.lookup import find, hashed
from poikeras.stored_layer import StoredLayer

FITTING_SAMPLE = 50_000
QUANTILES = 32
KNOTS = 2 * QUANTILES  # Those of the rows, and those of the distinct values.
VALUES_A_KNOT = 4  # They are averaged, so that no single row's value is stored.
BINS = 8
NUMBER_WIDTH = 1 + BINS + 1  # The rank, its soft bins, and the flag of a blank.
CYCLE_WIDTHS = (7, 4, 4)  # The weekday, and two harmonics each of the month and the hour.
MOST_TERMS = 1024  # Categories and tags, over all columns.
FEWEST_ROWS_A_TERM = 3

NUMBER = r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d\d?)?"
LONGEST_NUMBER = 31  # Some versions of TensorFlow fail on a longer one.
DATE = (
    r"\d{4}-(0[1-9]|1[0-2])-(0[1-9]|[12]\d|3[01])"
    r"([T ]([01]\d|2[0-3]):[0-5]\d:[0-5]\d(\.\d+)?Z?)?"
)
DATE_PIECES = ((0, 4), (5, 2), (8, 2), (11, 2), (14, 2), (17, 2))  # Each one's start and length.


@keras.saving.register_keras_serializable("poikeras")
class MetadataEncoder(StoredLayer):
    """Maps string [batch] to `vector` [batch, width] and `present` [batch]. `fitted` makes one.

    A string has a canonical cell for each column, joined by tabs. A field that is missing, or that
    can't be read, is a blank. A post is present if any field has content.

    Args:
        names: The columns' names.
        kinds: Each one's kind: "number", "category", "date" or "tags".
        term_count: How many categories and tags it knows.
    """

    settings = ("names", "kinds", "term_count")

    def __init__(
        self, names: Sequence[str], kinds: Sequence[str], term_count: int = 0, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.names, self.kinds, self.term_count = list(names), list(kinds), term_count
        self.supports_jit = False

    @classmethod
    def fitted(cls, names: Sequence[str], kinds: Sequence[str], strings: Sequence[bytes]) -> Self:
        """A built layer, whose width depends on the terms that these rows have.

        Args:
            names: The columns' names.
            kinds: Each one's kind.
            strings: The training rows, as the layer takes them.
        """
        chosen = np.random.default_rng(0).permutation(len(strings))[:FITTING_SAMPLE]
        layer = cls(names, kinds)
        fields = layer._fields(tf.constant([strings[row] for row in chosen], tf.string))
        terms = _common_terms(layer._columns(fields, "category", "tags").numpy())
        layer.term_count = len(terms)
        layer.build()
        if terms:
            layer.terms.assign(np.sort(hashed(terms)))
        layer._fit_quantities(fields)
        return layer

    @property
    def width(self) -> int:
        numbers = self._count("number", "date") * NUMBER_WIDTH
        cycles = self._count("date") * sum(CYCLE_WIDTHS)
        return numbers + cycles + self.term_count + 2 * self._count("category", "tags")

    def build(self, input_shape: Any = None) -> None:
        def zeros(name: str, dtype: str, *shape: int) -> keras.Variable:
            return self.add_weight(
                shape, "zeros", dtype, trainable=False, autocast=False, name=name
            )

        if quantities := self._count("number", "date"):
            self.knots = zeros("knots", "float64", quantities, KNOTS)
        if dates := self._count("date"):
            self.varying = zeros("varying", "float32", dates, len(CYCLE_WIDTHS))
        if self.term_count:
            self.terms = zeros("terms", "int64", self.term_count)

    def call(self, strings: tf.Tensor) -> Tensors:
        fields = self._fields(strings)
        blocks = []
        if self._count("number", "date"):
            blocks += self._quantity_blocks(fields)
        if self._count("category", "tags"):
            blocks += self._term_blocks(self._columns(fields, "category", "tags"))
        return {
            "vector": tf.ensure_shape(tf.concat(blocks, axis=1), [None, self.width]),
            "present": tf.reduce_any(tf.not_equal(fields, ""), axis=1),
        }

    def compute_output_spec(self, strings: keras.KerasTensor) -> dict[str, keras.KerasTensor]:
        return {
            "vector": keras.KerasTensor((strings.shape[0], self.width)),
            "present": keras.KerasTensor(strings.shape, "bool"),
        }

    def _count(self, *kinds: str) -> int:
        return sum(kind in kinds for kind in self.kinds)

    def _fields(self, strings: tf.Tensor) -> tf.Tensor:
        """string [batch, columns]."""
        split = tf.compat.v1.strings.split(strings, FIELD_SEPARATOR, maxsplit=len(self.kinds))
        shape = [tf.shape(strings, tf.int64)[0], len(self.kinds) + 1]  # The last takes any excess.
        return tf.sparse.to_dense(tf.SparseTensor(split.indices, split.values, shape), "")[:, :-1]

    def _columns(self, fields: tf.Tensor, *kinds: str) -> tf.Tensor:
        positions = [at for at, kind in enumerate(self.kinds) if kind in kinds]
        return tf.gather(fields, tf.constant(positions, tf.int32), axis=1)

    def _quantities(self, fields: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, list[tf.Tensor]]:
        """The numbers and then the dates, which of them are filled, and the dates' cycles."""
        numbers, are_numbers = _parse_numbers(self._columns(fields, "number"))
        if not self._count("date"):
            return numbers, are_numbers, []
        days, are_dates, cycles = _parse_dates(self._columns(fields, "date"))
        return tf.concat([numbers, days], 1), tf.concat([are_numbers, are_dates], 1), cycles

    def _fit_quantities(self, fields: tf.Tensor) -> None:
        values, filled, cycles = keras.tree.map_structure(np.array, self._quantities(fields))
        if values.shape[1]:
            columns = zip(values.T, filled.T, strict=True)
            self.knots.assign(np.array([_knots(column[kept]) for column, kept in columns]))
        if cycles:
            dates = list(enumerate(filled.T[self._count("number") :]))
            counts = [[len(np.unique(one[kept, at])) for one in cycles] for at, kept in dates]
            self.varying.assign((np.array(counts) > 1).astype("f4"))

    def _quantity_blocks(self, fields: tf.Tensor) -> list[tf.Tensor]:
        values, filled, cycles = self._quantities(fields)
        filled = tf.cast(filled, tf.float32)[..., None]
        ranked = _rank_features(_ranks(values, tf.convert_to_tensor(self.knots)))
        blocks = []
        if cycles:
            numbers = self._count("number")
            # Half of a date's squared length goes to the cycles that vary, if any does.
            shares = tf.nn.l2_normalize(tf.convert_to_tensor(self.varying), axis=1) * math.sqrt(0.5)
            weights = tf.repeat(shares, CYCLE_WIDTHS, axis=1)
            blocks.append(_cycle_features(*cycles) * weights * filled[:, numbers:])
            rest = tf.sqrt(1 - tf.reduce_sum(tf.square(shares), axis=1, keepdims=True))
            ranked *= tf.concat([tf.ones([numbers, 1]), rest], axis=0)
        blocks.append(tf.concat([ranked * filled, 1 - filled], axis=2))
        return [tf.reshape(one, [-1, one.shape[1] * one.shape[2]]) for one in blocks]

    def _term_blocks(self, cells: tf.Tensor) -> list[tf.Tensor]:
        """The known terms with each column's "other", and each column's flag of a blank."""
        count = cells.shape[1]
        split = tf.compat.v1.string_split(tf.reshape(cells, [-1]), TAG_SEPARATOR)
        cell_of = tf.cast(split.indices[:, 0], tf.int32)
        rows, columns = cell_of // count, cell_of % count
        slots = self.term_count + columns
        if self.term_count:
            terms = tf.strings.join([tf.strings.as_string(columns), split.values], TAG_SEPARATOR)
            at, is_known = find(tf.convert_to_tensor(self.terms), terms)
            slots = tf.where(is_known, at, slots)
        # A cell's items share its squared length, however many of them fall into one slot.
        ones = tf.ones_like(cell_of, tf.float32)
        sizes = tf.math.unsorted_segment_sum(ones, cell_of, tf.size(cells))
        shape = [tf.shape(cells)[0], self.term_count + count]
        shares = tf.scatter_nd(tf.stack([rows, slots], 1), 1 / tf.gather(sizes, cell_of), shape)
        return [tf.sqrt(shares), tf.reshape(tf.cast(tf.equal(sizes, 0), tf.float32), [-1, count])]


def _common_terms(cells: np.ndarray) -> list[bytes]:
    """The commonest terms of each column in turn, each after its column's position."""
    separator = TAG_SEPARATOR.encode()
    placed = []
    for at, column in enumerate(cells.T):
        counts = Counter(item for cell in column for item in set(cell.split(separator)) if item)
        common = [item for item, count in counts.items() if count >= FEWEST_ROWS_A_TERM]
        common.sort(key=lambda item: (-counts[item], item))
        placed += [(place, b"%d%s%s" % (at, separator, item)) for place, item in enumerate(common)]
    return [term for _, term in sorted(placed)[:MOST_TERMS]]


def _knots(values: np.ndarray) -> np.ndarray:
    """Ascending quantiles, with the last one repeated to fill `KNOTS`.

    Those of the distinct values keep a column's tail apart when most rows have one value.
    """
    if not len(values):
        return np.zeros(KNOTS)
    knots = np.union1d(_quantiles(np.sort(values)), _quantiles(np.unique(values)))
    return np.pad(knots, (0, KNOTS - len(knots)), "edge")


def _quantiles(ascending: np.ndarray) -> np.ndarray:
    size = min(VALUES_A_KNOT, len(ascending))
    starts = np.linspace(0, len(ascending) - size, QUANTILES).round().astype(int)
    return ascending[starts[:, None] + np.arange(size)].mean(axis=1)


def _ranks(values: tf.Tensor, knots: tf.Tensor) -> tf.Tensor:
    """From 0 to 1: the share of the steps between its column's knots that a value has climbed."""
    steps = knots[:, 1:] - knots[:, :-1]
    climbed = tf.math.divide_no_nan(values[..., None] - knots[:, :-1], steps)
    total = tf.reduce_sum(tf.clip_by_value(climbed, 0, 1), axis=2)
    return tf.cast(tf.math.divide_no_nan(total, tf.reduce_sum(tf.sign(steps), axis=1)), tf.float32)


def _rank_features(ranks: tf.Tensor) -> tf.Tensor:
    """The rank and its soft bins, each with a mean square of a half."""
    distances = tf.abs(ranks[..., None] * (BINS - 1) - tf.range(BINS, dtype=tf.float32))
    bins = tf.nn.l2_normalize(tf.nn.relu(1 - distances), axis=2)
    standardized = (ranks[..., None] - 0.5) * math.sqrt(12)
    return tf.concat([standardized, bins], axis=2) * math.sqrt(0.5)


def _cycle_features(weekday: tf.Tensor, month: tf.Tensor, hour: tf.Tensor) -> tf.Tensor:
    def harmonics(steps: tf.Tensor, period: int) -> tf.Tensor:
        angles = tf.cast(steps, tf.float32)[..., None] * (2 * math.pi / period) * [1.0, 2.0]
        return tf.concat([tf.cos(angles), tf.sin(angles)], axis=2) * math.sqrt(0.5)

    return tf.concat([tf.one_hot(weekday, 7), harmonics(month, 12), harmonics(hour, 24)], axis=2)


def _parse_numbers(cells: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    valid = tf.strings.regex_full_match(cells, NUMBER)
    valid &= tf.strings.length(cells) <= LONGEST_NUMBER
    return tf.strings.to_number(tf.where(valid, cells, "0"), tf.float64), valid


def _parse_dates(cells: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, list[tf.Tensor]]:
    """The days since an epoch, which cells are dates, and their weekday, month and hour."""
    valid = tf.strings.regex_full_match(cells, DATE)
    stamps = tf.where(valid, cells, "2000-01-01") + "T00:00:00"
    year, month, day, hour, minute, second = (
        tf.strings.to_number(tf.strings.substr(stamps, start, length), tf.int32)
        for start, length in DATE_PIECES
    )
    # Years are counted from March, so that a leap day is the last of its year.
    year -= tf.cast(month < 3, tf.int32)
    leap_days = year // 4 - year // 100 + year // 400
    days = 365 * year + leap_days + (153 * ((month + 9) % 12) + 2) // 5 + day
    seconds = tf.cast(3600 * hour + 60 * minute + second, tf.float64)
    return tf.cast(days, tf.float64) + seconds / 86400, valid, [days % 7, month, hour]
