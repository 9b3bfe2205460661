"""One language's features. Whatever is fitted, is fitted to the rows that a `Stage` is given."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from pan2018.corpus import undecoded
from pan2018.counts import Counts
from pan2018.encoded import Encoders, Sequences
from pan2018.linear import Design
from pan2018.presets import TERMS, TEXT_SYSTEMS, AuthorConfig
from pan2018.records import Authors
from poikeras.data.language import MULTILINGUAL_ABOVE, foreign_share
from poikeras.data.photo_reader import Failures
from poikeras.errors import PoikerasError
from poikeras.models.term_features import MeanVector, TermFeatures

LANGUAGE_SAMPLE = 500


class TooLittleText(PoikerasError):
    """The training authors' tweets give a text system nothing to learn from."""


class AuthorFeatures:
    """What needs no fitting: counts and encoders' vectors. Each is made on first use."""

    def __init__(self, authors: Authors, config: AuthorConfig, encoders: Encoders) -> None:
        self.authors, self.config, self.encoders = authors, config, encoders
        self.language = authors.language
        self.classes, self.labels = authors.classes, authors.labels
        self._tweets = authors.stream("tweets").cache()
        self._counts: dict[str, Counts] = {}
        self._photos: dict[str, Sequences] = {}

    def counts(self, name: str) -> Counts:
        if name not in self._counts:
            self._counts[name] = Counts(TERMS[name], self.language, self._tweets)
        return self._counts[name]

    def photos(self, encoder: str) -> Sequences:
        if encoder not in self._photos:
            self._photos[encoder] = self.encoders.photos(encoder, self.authors)
            self._report_undecoded(self._photos[encoder])
        return self._photos[encoder]

    def _report_undecoded(self, photos: Sequences) -> None:
        given = self.authors.rows["photo_count"].to_numpy()
        failures = Failures(photos=int(given.sum()))
        failures.add(undecoded(self.authors.ids, given - photos.store.lengths))
        failures.report()

    @cached_property
    def text_encoder(self) -> str:
        if self.config.text_encoder:
            return self.config.text_encoder
        train = self.authors.splits["train"]
        sample = self.authors.values("tweets", train[:: math.ceil(len(train) / LANGUAGE_SAMPLE)])
        texts = [text.decode() for tweets in sample for text in tweets[:3]]
        foreign = foreign_share(texts) > MULTILINGUAL_ABOVE
        return self.config.multilingual_encoder if foreign else AuthorConfig().text_encoder

    @cached_property
    def tweets(self) -> Sequences:
        return self.encoders.tweets(self.text_encoder, self.authors)

    @cached_property
    def word_vectors(self) -> Any:
        from pan2018.word_vectors import read_vectors  # gensim takes a second to import.

        return read_vectors(self.config.vector_files[self.language])


@dataclass(frozen=True)
class Text:
    """A text system's features: those of `terms`, and then, if `pooled`, the tweets' mean."""

    design: Design
    terms: list[TermFeatures]
    pooled: bool


class Stage:
    """Fits to `rows`, and is scored on `held_out`."""

    def __init__(self, features: AuthorFeatures, rows: np.ndarray, held_out: np.ndarray) -> None:
        self.features, self.rows, self.held_out = features, rows, held_out
        self._blocks: dict[str, tuple[TermFeatures | None, Design] | None] = {}
        self._last: tuple[str, Text] | None = None

    def text(self, name: str) -> Text:
        """The last one is kept, since fusions ask for it again. Keeping all would hold copies."""
        if self._last is None or self._last[0] != name:
            self._last = name, self._join(name)
        return self._last[1]

    def _join(self, name: str) -> Text:
        system = TEXT_SYSTEMS[name]
        blocks = {part: block for part in system.blocks if (block := self._block(part))}
        if not blocks:
            raise TooLittleText(
                f"{self.features.language}: the text system {name} finds no term that several "
                "training authors use" + (", and that has a vector." if name == "avg_fast" else ".")
            )
        designs = {part: design for part, (_, design) in blocks.items()}
        if system.balanced:
            designs = {part: d.with_variance(system.blocks[part]) for part, d in designs.items()}
        design = Design.join(list(designs.values()))
        design = design.emphasized(self.features.labels) if system.balanced else design
        terms = [layer for layer, _ in blocks.values() if layer]
        return Text(design.with_variance(1), terms, "encoder" in blocks)

    def image(self, encoder: str) -> Design:
        vectors = self.features.photos(encoder).filled(self.rows)
        return Design.of(vectors, self.rows).standardized().with_variance(1)

    def _block(self, name: str) -> tuple[TermFeatures | None, Design] | None:
        if name not in self._blocks:
            fitted = self._fit_block(name)
            if fitted:
                layer, design = fitted[0], Design.of(fitted[1], self.rows)
                dense = layer is None or isinstance(layer, MeanVector)
                fitted = layer, design.standardized() if dense else design
            self._blocks[name] = fitted
        return self._blocks[name]

    def _fit_block(self, name: str) -> tuple[TermFeatures | None, Any] | None:
        if name == "encoder":
            return None, self.features.tweets.filled(self.rows)
        writers = self.rows[self.features.authors.has_text[self.rows]]
        if name == "avg_fast":
            from pan2018.word_vectors import mean_vectors

            return mean_vectors(self.features.counts(name), self.features.word_vectors, writers)
        return self.features.counts(name).tf_idf(writers)
