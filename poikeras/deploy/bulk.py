"""Scoring any number of posts or authors, through a model in memory, an export or a server."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
import pandas as pd

from poikeras import progress
from poikeras.data.labels import label_key
from poikeras.data.photo_reader import Failures
from poikeras.deploy.backend import BATCH_ROWS, Backend, Reply, Row, replies
from poikeras.errors import PoikerasError, listing

PROBLEM = "image_problem"  # A column of predictions, which is left out if it is blank throughout.


class Queries(ABC):
    """Some of a task's examples, as a model is asked about them.

    Attributes:
        copied: Their `id`, and any other columns that are carried through to the predictions.
        photo_count: How many photos they name.
        link_count: How many of those are links.
        outputs: The model's outputs that `table` needs.
        batch_rows: The most that go into one request.
    """

    copied: pd.DataFrame
    photo_count: int
    link_count = 0
    outputs: Sequence[str] = ("label", "scores")
    batch_rows = BATCH_ROWS

    def __len__(self) -> int:
        return len(self.copied)

    def order(self) -> np.ndarray:
        """The order in which they are scored fastest."""
        return np.arange(len(self))

    @abstractmethod
    def rows(self, order: np.ndarray) -> Iterator[Row]:
        """The model's inputs for each."""

    @abstractmethod
    def check(self, reply: Reply, positions: np.ndarray) -> None:
        """Notes or refuses what the model could not read of these."""

    @abstractmethod
    def problems(self) -> list[str]:
        """A message for each photo that is so far known to be left out."""

    @abstractmethod
    def table(self, outputs: Reply, classes: Sequence[str]) -> pd.DataFrame:
        """A row of predictions for each."""

    @abstractmethod
    def signature(self) -> bytes:
        """Bytes that change when any of them does."""


def expected_failures(chunks: Iterable[Queries]) -> Failures:
    """Refuses a job of which too many photos are missing, before any is scored."""
    photos, links, examples, missing = 0, 0, 0, []
    for queries in chunks:
        photos += queries.photo_count
        links += queries.link_count
        examples += len(queries)
        missing += queries.problems()
    return Failures(photos, examples, missing, links)


def ask_chunk(
    backend: Backend, queries: Queries, names: Sequence[str], advance: Callable[[int], None]
) -> Reply:
    """These outputs, with a row for each query. It leaves counting problems to its caller."""
    order, parts, done = queries.order(), [], 0
    for reply in replies(backend, queries.rows(order), queries.batch_rows):
        size = len(reply["scores"])
        queries.check(reply, order[done : done + size])
        parts.append({name: reply[name] for name in names if name in reply})
        done += size
        advance(size)
    places = np.argsort(order)
    return {name: np.concatenate([part[name] for part in parts])[places] for name in parts[0]}


def ask(backend: Backend, chunks: Sequence[Queries], names: Sequence[str]) -> list[Reply]:
    """As `ask_chunk`, for a whole job."""
    failures, answers = expected_failures(chunks), []
    with progress.bar("Scoring", sum(map(len, chunks))) as advance:
        for queries in chunks:
            answers.append(ask_chunk(backend, queries, names, advance))
            failures.add(queries.problems())
    failures.report()
    return answers


def one_output(backend: Backend, chunks: Sequence[Queries], name: str) -> np.ndarray:
    return np.concatenate([answer[name] for answer in ask(backend, chunks, [name])])


def predictions(backend: Backend, chunks: Sequence[Queries]) -> pd.DataFrame:
    answers = zip(chunks, ask(backend, chunks, chunks[0].outputs), strict=True)
    tables = [queries.table(outputs, backend.classes) for queries, outputs in answers]
    unused = [] if any(queries.problems() for queries in chunks) else [PROBLEM]
    return pd.concat(tables, ignore_index=True).drop(columns=unused, errors="ignore")


def prediction_table(ids: Iterable[str], outputs: Reply, classes: Sequence[str]) -> pd.DataFrame:
    """From a model's `label` and `scores`."""
    table = {"id": list(ids), "predicted": [label.decode() for label in outputs["label"]]}
    scores = {f"p_{name}": outputs["scores"][:, number] for number, name in enumerate(classes)}
    return pd.DataFrame(table | scores)


def class_numbers(
    labels: Sequence[str], classes: Sequence[str], where: Callable[[int], str]
) -> np.ndarray:
    """A label that is not a class's very name may be another spelling of it."""
    exact = {name: number for number, name in enumerate(classes)}
    by_key = {label_key(name): number for name, number in exact.items()}
    numbers = np.array([exact.get(label, by_key.get(label_key(label), -1)) for label in labels])
    if (numbers < 0).any():
        unknown = dict.fromkeys(np.array(labels, dtype=object)[numbers < 0])
        raise PoikerasError(
            f"{where(int(numbers.argmin()))}: the model was not trained on the label(s) "
            f"{listing(unknown)}. It knows {listing(classes)}."
        )
    return numbers
