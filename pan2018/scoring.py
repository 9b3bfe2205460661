"""Scoring a corpus through a model in memory, an export or a server."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pandas as pd

from pan2018.answers import KINDS, Answers
from pan2018.corpus import Author, Content, read_contents, undecoded
from poikeras import progress
from poikeras.data.photos import Failures
from poikeras.deploy.backend import Backend, Row, replies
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
    failures = Failures(photos=sum(len(author.photos) for author in authors))
    has_text, photos_sent = [], []

    def rows() -> Iterator[Row]:
        for author, content in zip(authors, found, strict=True):
            failures.add(content.problems)
            has_text.append(any(tweet.strip() for tweet in content.tweets))
            photos_sent.append(len(content.photos))
            yield {"author": serialize_author(author.language, content.tweets, content.photos)}

    parts = []
    with progress.bar("Scoring", len(authors)) as advance:
        for reply in replies(backend, rows(), AUTHORS_A_BATCH):
            parts.append(reply)
            advance(len(reply["status"]))
    outputs = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    for row in np.flatnonzero(outputs["status"] != b"ok")[:1]:
        raise PoikerasError(
            f"{authors[row].xml}: this author is {outputs['status'][row].decode()}."
        )
    if "photos_used" in outputs:
        failures.add(undecoded([a.id for a in authors], photos_sent - outputs["photos_used"]))
    failures.report()
    frame = pd.DataFrame([(a.id, a.language) for a in authors], columns=["id", "language"])
    frame["has_text"] = has_text
    frame["photos"] = outputs.get("photos_used", 0)
    return Answers(frame, {key: outputs[key] for key, _, _ in KINDS}, backend.classes)
