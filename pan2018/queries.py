"""Authors as a model is asked about them. A client does this without TensorFlow."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pan2018.answers import KINDS, Answers
from pan2018.corpus import Author, Content, find_authors, read_contents, undecoded
from pan2018.presets import AuthorConfig
from poikeras.analysis.shares import Counts, class_shares, discounted_confusion
from poikeras.data.photos import one_photo
from poikeras.deploy.backend import Backend, Reply, Row
from poikeras.deploy.bulk import Queries, ask
from poikeras.errors import PoikerasError
from poikeras.files import local_path
from poikeras.records.schema import serialize_author
from poikeras.runs.run import Run

AUTHORS_A_CHUNK = 256  # A killed job keeps its finished chunks.


class AuthorQueries(Queries):
    """Reads the authors' files, unless their `contents` are given."""

    outputs = (*(output for output, _, _ in KINDS), "photos_used")
    batch_rows = 8  # Each may take a second, and a server's answer has a deadline.

    def __init__(
        self, backend: Backend, authors: Sequence[Author], contents: Iterable[Content] | None = None
    ) -> None:
        _require_languages(backend, authors)
        self.backend, self.authors, self._contents = backend, authors, contents
        self.copied = pd.DataFrame(
            [(a.id, a.language) for a in authors], columns=["id", "language"]
        )
        self.photo_count = sum(len(author.photos) for author in authors)
        self._has_text, self._photos_sent = np.zeros(len(self), bool), np.zeros(len(self), int)
        self._problems: list[str] = []

    def rows(self, order: np.ndarray) -> Iterator[Row]:
        sees_photos = "photos_used" in self.backend.outputs
        contents = self._contents or read_contents(self.authors, photos=sees_photos)
        for position, content in zip(order, contents, strict=True):
            self._problems += content.problems
            self._has_text[position] = any(map(str.strip, content.tweets))
            self._photos_sent[position] = len(content.photos)
            language = self.authors[position].language
            yield {"author": serialize_author(language, content.tweets, content.photos)}

    def check(self, reply: Reply, positions: np.ndarray) -> None:
        for position, status in zip(positions, reply["status"], strict=True):
            if status != b"ok":
                raise PoikerasError(
                    f"{self.authors[position].xml}: this author is {status.decode()}."
                )
        if "photos_used" in reply:
            lost = self._photos_sent[positions] - reply["photos_used"]
            self._problems += undecoded(self.copied["id"][positions], lost)

    def problems(self) -> list[str]:
        return self._problems

    def answers(self, outputs: Reply | None = None) -> Answers:
        """Asks the model, unless its `outputs` are given."""
        outputs = outputs or ask(self.backend, [self], self.outputs)[0]
        authors = self.copied.assign(has_text=self._has_text, photos=outputs.get("photos_used", 0))
        return Answers(authors, {name: outputs[name] for name, _, _ in KINDS}, self.backend.classes)

    def table(self, outputs: Reply, classes: Sequence[str]) -> pd.DataFrame:
        return self.answers(outputs).table()

    def signature(self) -> bytes:
        files = [file for author in self.authors for file in (author.xml, *author.photos)]
        changes = [
            (file.stat().st_size, file.stat().st_mtime_ns) for file in files if file.exists()
        ]
        return repr([self.authors, changes]).encode("utf-8", "replace")


def _require_languages(backend: Backend, authors: Sequence[Author]) -> None:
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


def read_queries(
    backend: Backend,
    data: Any,
    config: AuthorConfig,
    run: Run | None = None,
    keep: Sequence[str] = (),
) -> Iterator[AuthorQueries]:
    """`data` is a corpus or a list of authors."""
    if keep:
        raise PoikerasError("--keep and --by need a table as --data.")
    if isinstance(data, str | Path):
        data = find_authors(local_path(data), labelled=False, languages=config.languages)
    elif not isinstance(data, list):
        raise PoikerasError("This model takes a corpus of authors, not posts.")
    _require_languages(backend, data)
    for start in range(0, len(data), AUTHORS_A_CHUNK):
        yield AuthorQueries(backend, data[start : start + AUTHORS_A_CHUNK])


def one_query(backend: Backend, cells: Mapping[str, Any], config: AuthorConfig) -> AuthorQueries:
    """An author of these tweets and photos."""
    if len(set(config.languages)) > 1:
        raise PoikerasError("One author has one language. Give --language once.")
    if cells.keys() - {"text", "image"}:
        raise PoikerasError("--feature is for posts, not authors.")
    author = Author("1", next(iter(config.languages), ""), Path("--text"))
    tweets = [text for text in cells["text"] or () if text]
    photos = [one_photo(path) for path in cells["image"] or ()]
    return AuthorQueries(backend, [author], [Content(tweets, photos, [])])


def shares(counts: Counts, run: Run) -> pd.DataFrame:
    """For each language, by its own error rates."""
    tables = []
    for language in sorted({language for language, _ in counts}):
        confusion = discounted_confusion(run.metrics["languages"][language])
        (own,) = confusion.sum(axis=1).nonzero()
        own_counts = {key: count for key, count in counts.items() if key[0] == language}
        classes = [run.config["classes"][number] for number in own]
        tables.append(class_shares(own_counts, confusion[own][:, own], classes))
    return pd.concat(tables)
