"""A model in memory, an export or a server, and asking one about any number of rows."""

from collections.abc import Collection, Iterable, Iterator
from typing import Protocol

import numpy as np

from poikeras.threads import BATCHES_IN_FLIGHT, map_ahead

BATCH_ROWS = 32
BATCH_BYTES = 32_000_000

Row = dict[str, bytes]
Reply = dict[str, np.ndarray]


class Backend(Protocol):
    """Answers with the outputs of the export's signature."""

    @property
    def classes(self) -> list[str]: ...

    @property
    def inputs(self) -> Collection[str]: ...

    @property
    def outputs(self) -> Collection[str]: ...

    def __call__(self, **inputs: list[bytes]) -> Reply: ...


def replies(backend: Backend, rows: Iterable[Row], most: int = BATCH_ROWS) -> Iterator[Reply]:
    """The reply to each batch of the rows, in order."""

    def ask(batch: list[Row]) -> Reply:
        return backend(**{name: [row[name] for row in batch] for name in batch[0]})

    return map_ahead(ask, _batches(rows, most), workers=BATCHES_IN_FLIGHT)


def _batches(rows: Iterable[Row], most: int) -> Iterator[list[Row]]:
    batch: list[Row] = []
    total = 0
    for row in rows:
        size = sum(map(len, row.values()))
        if batch and (len(batch) == most or total + size > BATCH_BYTES):
            yield batch
            batch, total = [], 0
        batch.append(row)
        total += size
    if batch:
        yield batch
