"""Writing and reading the shards of a records folder, of posts or of authors."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import tensorflow as tf

from poikeras.errors import PoikerasError
from poikeras.records.location import Location
from poikeras.records.schema import Example

MANIFEST = "manifest.json"
RECORDS_A_READ = 16


def write_shard(path: Location, records: Iterable[bytes]) -> None:
    with path.staged() as draft, tf.io.TFRecordWriter(str(draft)) as writer:
        for record in records:
            writer.write(record)


class RecordFiles:
    """The `Content` of some shards.

    Args:
        shards: The number of records in each, in reading order.
        lists: The features that hold any number of strings. The others hold one value, or none.
    """

    def __init__(self, shards: Mapping[Location, int], lists: Collection[str] = ()) -> None:
        self.shards, self.lists = shards, lists

    def table(self, columns: Sequence[str]) -> pd.DataFrame:
        """Some small features of every record. Reading them checks that each shard is whole."""
        rows = [
            [_as_text(self._value(record, column)) for column in columns]
            for path in self.shards
            for record in self._records(path)
        ]
        return pd.DataFrame(rows, columns=columns, dtype=object)

    def values(self, column: str, rows: np.ndarray) -> Iterator[Any]:
        start = 0
        for path, size in self.shards.items():
            wanted = set(rows[(start <= rows) & (rows < start + size)].tolist())
            for row, record in enumerate(self._records(path) if wanted else (), start):
                if row in wanted:
                    yield self._value(record, column)
            start += size

    def _value(self, record: Any, column: str) -> Any:
        feature = record.features.feature[column]
        values = [*feature.bytes_list.value, *feature.int64_list.value]
        return values if column in self.lists else next(iter(values), b"")

    def _records(self, path: Location) -> Iterator[Any]:
        count = 0
        try:
            for records in tf.data.TFRecordDataset(str(path)).batch(RECORDS_A_READ):
                count += len(records)
                yield from map(Example.pb().FromString, records.numpy())
        except tf.errors.OpError as error:
            raise PoikerasError(
                f"{path} is missing or damaged. Build the records again."
            ) from error
        if count != self.shards[path]:
            raise PoikerasError(
                f"{path} holds {count} records, where the manifest says {self.shards[path]}. "
                "Build the records again."
            )


def _as_text(value: bytes | int) -> str | int:
    return value.decode(errors="replace") if isinstance(value, bytes) else value
