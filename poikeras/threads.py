"""An ordered, bounded parallel map."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

CORES = min(os.process_cpu_count() or 1, 8)  # As many as reading files can keep busy.
BATCHES_IN_FLIGHT = 2  # One batch leaves cores idle between its matrix products.


def map_ahead[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], *, workers: int
) -> Iterator[Result]:
    """Like `Executor.map`, which would take in every item, and hold every result, at once."""
    with ThreadPoolExecutor(workers) as pool:
        pending: deque[Future[Result]] = deque()
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
