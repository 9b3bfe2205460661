"""Noticing a change of model on a server whose export has no signature named after itself."""

import math
from collections.abc import Callable

import numpy as np

from poikeras.deploy.backend import BATCH_ROWS, Reply, Row
from poikeras.inputs.columns import column_named

TOLERANCE = 1e-3  # One model's scores vary a little with the batch and the hardware.

Inputs = dict[str, list[bytes]]


class ModelChangedError(Exception):
    """Another model answered than the first time."""


class Witness:
    """Adds one made-up row to every request, and compares its scores with those it first got.

    The row is scored in the same call as the others, so no restart can come between them.
    """

    def __init__(self, send: Callable[[Inputs], Reply]) -> None:
        self._send = send
        self._row: Row | None = None
        self._scores: np.ndarray | None = None

    def __call__(self, inputs: Inputs) -> Reply:
        rows = max(map(len, inputs.values()), default=0)
        # With the added row, a request must still fit the server's largest batch.
        count = max(math.ceil(rows / (BATCH_ROWS - 1)), 1)
        bounds = [(rows * n // count, rows * (n + 1) // count) for n in range(count)]
        replies = [
            self._ask({name: values[start:end] for name, values in inputs.items()})
            for start, end in bounds
        ]
        return {name: np.concatenate([reply[name] for reply in replies]) for name in replies[0]}

    def first_scores(self) -> list[float]:
        """They tell this model from another in a later job, too."""
        return [] if self._scores is None else self._scores.round(5).tolist()

    def _ask(self, inputs: Inputs) -> Reply:
        row = self._row or _made_up_row(inputs)
        reply = self._send({name: [*values, row.get(name, b"")] for name, values in inputs.items()})
        scores = reply["scores"][-1]
        if self._scores is None:
            if scores.any():  # An author in a language that the model lacks scores nothing.
                self._row, self._scores = row, scores
        elif row == self._row and not _agree(scores, self._scores):
            raise ModelChangedError
        return {name: values[:-1] for name, values in reply.items()}


def _agree(scores: np.ndarray, first: np.ndarray) -> bool:
    return scores.shape == first.shape and np.allclose(scores, first, rtol=0, atol=TOLERANCE)


def _made_up_row(inputs: Inputs) -> Row:
    return {
        name: column_named(name).example_like(values[0] if values else b"")
        for name, values in inputs.items()
    }
