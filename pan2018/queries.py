"""Authors as a model is asked about them. A client does this without TensorFlow."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pandas as pd

from pan2018.answers import KINDS, Answers
from pan2018.corpus import Author, Content, read_contents, undecoded
from poikeras.deploy.backend import Backend, Reply, Row
from poikeras.deploy.bulk import Queries, ask
from poikeras.errors import PoikerasError
from poikeras.records.schema import serialize_author


class AuthorQueries(Queries):
    """Reads the authors' files, unless their `contents` are given."""

    outputs = (*(output for output, _, _ in KINDS), "photos_used")
    batch_rows = 8  # Each may take a second, and a server's answer has a deadline.

    def __init__(
        self, backend: Backend, authors: Sequence[Author], contents: Iterable[Content] | None = None
    ) -> None:
        _require_languages(backend, sorted({author.language for author in authors}))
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
        outputs = outputs or ask(self.backend, self)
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


def _require_languages(backend: Backend, languages: Sequence[str]) -> None:
    statuses = backend(author=[serialize_author(name, []) for name in languages])["status"]
    for language, status in zip(languages, statuses, strict=True):
        if status != b"ok" and not language:
            raise PoikerasError("The model has several languages. Name one with --language.")
        if status != b"ok":
            raise PoikerasError(
                f"The model was not trained on the language {language!r}. Name others with "
                "--language."
            )
