"""Scoring a corpus through a model in memory, an export or a server."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from pan2018.answers import KINDS, Answers
from pan2018.corpus import Author, Content, read_contents
from poikeras import progress
from poikeras.data.photos import name_problems
from poikeras.deploy.backend import Backend, Row, replies
from poikeras.deploy.bulk import class_numbers
from poikeras.errors import PoikerasError
from poikeras.records.schema import serialize_author

AUTHORS_A_BATCH = 8  # Each may take a second, and a server's answer has a deadline.


def ask(
    backend: Backend, authors: Sequence[Author], contents: Iterable[Content] | None = None
) -> Answers:
    """Reads the authors' files, unless their `contents` are given."""
    languages = sorted({author.language for author in authors})
    statuses = backend(author=[serialize_author(name, []) for name in languages])["status"]
    for language, status in zip(languages, statuses, strict=True):
        if status != b"ok" and not language:
            raise PoikerasError("The model has several languages. Name one with --language.")
        if status != b"ok":
            raise PoikerasError(
                f"The model was not trained on the language {language!r}. Name others with "
                "--language."
            )
    found = contents or read_contents(authors, photos="photos_used" in backend.outputs)
    problems: list[str] = []

    def rows() -> Iterator[Row]:
        for author, content in zip(authors, found, strict=True):
            problems.extend(content.problems)
            yield {"author": serialize_author(author.language, content.tweets, content.photos)}

    parts = []
    with progress.bar("Scoring", len(authors)) as advance:
        for reply in replies(backend, rows(), AUTHORS_A_BATCH):
            parts.append(reply)
            advance(len(reply["status"]))
    name_problems(problems)
    outputs = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    for row in np.flatnonzero(outputs["status"] != b"ok")[:1]:
        raise PoikerasError(
            f"{authors[row].xml}: this author is {outputs['status'][row].decode()}."
        )
    frame = pd.DataFrame([(a.id, a.language) for a in authors], columns=["id", "language"])
    frame["photos"] = outputs.get("photos_used", 0)
    return Answers(frame, {key: outputs[key] for key, _, _ in KINDS}, backend.classes)


def evaluate(backend: Backend, authors: Sequence[Author]) -> dict[str, Any]:
    """The combined answer's report, and under `languages` the scores of all three answers."""
    labels = [author.label for author in authors]
    truth = class_numbers(labels, backend.classes, lambda row: str(authors[row].xml))
    answers = ask(backend, authors)
    answers.authors["truth"] = truth
    languages = answers.authors["language"].unique()
    each = {language: answers.of_language(language).scores_by_answer() for language in languages}
    return answers.report() | {"languages": each}
