"""A post's text. The cache holds a frozen encoder's features, or for a tuned one the token ids."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, ClassVar, Self

import keras_hub
import numpy as np
import tensorflow as tf
from keras import ops

from poikeras import progress
from poikeras.cache.features import Rows
from poikeras.config.posts import PostConfig
from poikeras.encoders.digests import simple_config
from poikeras.encoders.halving import round_to_half
from poikeras.encoders.layers import TextEncoder
from poikeras.encoders.pretrained import announce, load_text_encoder
from poikeras.engines.base import Engine
from poikeras.errors import PoikerasError
from poikeras.inputs import base
from poikeras.inputs.base import Arrays, Input, Part
from poikeras.layers.base import Features, Tensors
from poikeras.preprocess.text import TextNormalizer, emoji_names
from poikeras.preprocess.tokens import Tokenizer
from poikeras.records.dataset import Dataset, in_lists
from poikeras.threads import BATCHES_IN_FLIGHT, map_ahead

MARKER_TOKENS = 2  # The start and the end, which even an empty text has.
MAX_TOKEN_LIMIT = 512
UNREADABLE_ABOVE = 0.25  # The share of the tokens that may be unknown.
TEXT_BATCH = 32
BATCH_TOKENS = 4096  # Attention's memory grows with the square of a text's length.
SORTED_TEXTS = 4096
MAX_EXPLAINED_WORDS = 512


class TextInput(Input):
    column = side = "text"
    layer_names: ClassVar[tuple[str, ...]] = ("normalizer", "tokenizer", "text_encoder")
    when_absent = "Name the right column with --text-column, or use --fusion image."
    orders_batches = True
    normalizer: TextNormalizer
    tokenizer: Tokenizer
    text_encoder: TextEncoder
    longest: int  # The most tokens that are cached of a text. No split changes it.

    @classmethod
    def create(cls, config: PostConfig, data: Dataset, earlier: Mapping[str, Input]) -> Self:
        announce("Text", config.text_encoder, tuned=config.tune_text)
        if isinstance(lender := earlier.get(cls.side), TextInput) and not config.tune_text:
            vocabulary = lender.tokenizer.vocabulary
            encoder = lender.text_encoder.sharing_backbone(pooling=config.text_pooling)
        else:
            vocabulary, encoder = load_text_encoder(
                config.text_encoder,
                pooling=config.text_pooling,
                tuned=config.tune_text,
                tuned_layers=config.tuned_layers,
            )
            if not config.tune_text:
                round_to_half(encoder)
        limit = _most_tokens(config, encoder)
        return cls.of_vocabulary(vocabulary, limit, config.name_emoji, text_encoder=encoder)

    @classmethod
    def of_vocabulary(
        cls, vocabulary: keras_hub.tokenizers.Tokenizer, limit: int, name_emoji: bool, **layers: Any
    ) -> Self:
        normalizer = TextNormalizer(_unknown_emoji(vocabulary) if name_emoji else None)
        return cls(
            normalizer=normalizer, tokenizer=Tokenizer(vocabulary, limit), longest=limit, **layers
        )

    @classmethod
    def can_describe(cls, config: PostConfig) -> bool:
        return not config.tune_text

    @property
    def width(self) -> int | None:
        return self.text_encoder.width

    @property
    def pooled_width(self) -> int | None:
        return None if self.tuned_encoders() else self.width

    def backbone(self) -> Any:
        return self.text_encoder.backbone if self.pooled_width else None

    def prepare(self, strings: tf.Tensor) -> Tensors:
        token_ids, mask = self.tokenizer(self.normalizer(strings))
        return {"values": token_ids, "mask": mask}

    def encode(self, batch: Features, training: bool | None) -> Tensors:
        own = dict(batch[self.side])
        own["present"] = ops.any(own["mask"][:, MARKER_TOKENS:], axis=1)
        if self.width and "values" in own:
            token_ids = own.pop("values")
            own["steps"], own["vector"] = self.text_encoder(
                token_ids, own["mask"], training=training
            )
        return own

    def recipe(self) -> Any:
        vocabulary = self.tokenizer.vocabulary
        recipe = [dict(self.normalizer.emoji_names), self.tokenizer.max_tokens]
        recipe += [simple_config(vocabulary), list(vocabulary.get_vocabulary())]
        if self.pooled_width:
            recipe += self.text_encoder.recipe()
        return recipe

    @contextmanager
    def as_in_training(self, config: PostConfig) -> Iterator[None]:
        limit = self.tokenizer.max_tokens
        self.longest = _most_tokens(config, self.layers().get("text_encoder"))
        try:
            yield
        finally:
            self.tokenizer.max_tokens = limit  # `survey` lifts it.

    def survey(self, data: Dataset, rows: np.ndarray) -> np.ndarray:
        """It counts their tokens, and refuses texts that the encoder can't read."""
        self._lengths, self._unknown = np.zeros((2, len(data)), int)
        self.tokenizer.max_tokens = self.longest
        for some, texts in _in_chunks(data, self.column, rows):
            pieces = self.tokenizer.pieces(self.normalizer(texts))
            self._lengths[some] = pieces.row_lengths()
            is_unknown = pieces.flat_values.numpy() == self.tokenizer.unknown_id
            np.add.at(self._unknown, np.repeat(some, self._lengths[some]), is_unknown)
        unknown = self._unknown.sum() / max(self._lengths.sum(), 1)
        if unknown > UNREADABLE_ABOVE:
            raise PoikerasError(
                f"The text encoder can't read these posts: {unknown:.0%} of their tokens are "
                "unknown to it. Name one that knows their language with --text-encoder, such as "
                "multilingual or mbert."
            )
        steps = np.minimum(self._lengths[rows] + MARKER_TOKENS, self.longest)
        return 2 * self.pooled_width * (steps + 1) if self.pooled_width else 4 * steps

    def compute(self, data: Dataset, rows: np.ndarray, engine: Engine) -> Rows:
        def features(token_ids: tf.Tensor, mask: tf.Tensor) -> tf.Tensor:
            if not self.pooled_width:
                return token_ids
            return base.in_half_precision(*self.text_encoder(token_ids, mask))

        specs = [tf.TensorSpec([None, None], tf.int32), tf.TensorSpec([None, None], tf.bool)]
        encode = engine.compile(features, specs, [self.text_encoder] if self.pooled_width else [])

        def arrays(batch: tuple[np.ndarray, ...]) -> list[tuple[int, np.ndarray]]:
            some, token_ids, mask = batch
            return list(zip(some, base.unpadded(encode(token_ids, mask), mask), strict=True))

        with progress.bar("Encoding texts", len(rows)) as advance:
            for done in map_ahead(arrays, self._by_length(data, rows), workers=BATCHES_IN_FLIGHT):
                yield from done
                advance(len(done))

    def _by_length(self, data: Dataset, rows: np.ndarray) -> Iterator[tuple[np.ndarray, ...]]:
        """Batches of rows of one length, with their token ids and mask."""
        for some, texts in _in_chunks(data, self.column, rows):
            token_ids, mask = (part.numpy() for part in self.prepare(texts).values())
            lengths = mask.sum(axis=1)
            order = np.argsort(lengths, kind="stable")
            for batch in np.split(order, range(TEXT_BATCH, len(order), TEXT_BATCH)):
                longest = lengths[batch[-1]]
                for part in np.array_split(batch, math.ceil(len(batch) * longest / BATCH_TOKENS)):
                    yield some[part], token_ids[part, :longest], mask[part, :longest]

    def present(self, lengths: np.ndarray) -> np.ndarray:
        has_vector = bool(self.pooled_width)  # It is cached before the tokens.
        return lengths - has_vector > MARKER_TOKENS

    def collate(self, arrays: Sequence[np.ndarray]) -> Arrays:
        if self.pooled_width:
            values, mask = base.pad(arrays)
            return {"vector": values[:, 0], "steps": values[:, 1:], "mask": mask[:, 1:]}
        room = self.tokenizer.max_tokens - 1  # The end token stays.
        return super().collate([np.append(ids[:-1][:room], ids[-1:]) for ids in arrays])

    def adapt(self, config: PostConfig, data: Dataset, rows: np.ndarray) -> dict[str, Any]:
        """Sets the token limit. A frozen encoder's has room for every encoded post, so that the
        cached features are the model's own. One long text in a batch would make tuning take much
        memory, so a tuned one's has room for all but one training post in a thousand."""
        lengths = self._lengths[rows] + MARKER_TOKENS
        longest = self._lengths.max() + MARKER_TOKENS
        room = longest if self.pooled_width else np.quantile(lengths, 0.999)
        limit = config.max_tokens or max(config.least_token_limit, 32 * math.ceil(room / 32))
        limit = min(limit, self.longest)
        self.tokenizer.max_tokens = limit
        total = max(self._lengths[rows].sum(), 1)
        unknown = float(self._unknown[rows].sum() / total)
        truncated = float(np.maximum(lengths - limit, 0).sum() / total)
        name = data.details.get("schema", {}).get("columns", {}).get(self.column, self.column)
        progress.say(
            f"Tokens of the {name}: {unknown:.2%} unknown, {truncated:.2%} cut off at {limit}."
        )
        return {"tokens": {"unknown": unknown, "truncated": truncated}, "token_limit": limit}

    def parts(self, value: bytes, prepared: Arrays, attention: np.ndarray | None) -> list[Part]:
        words = value.decode().split()
        # A word's tokens are those by which the text up to it is longer than the text before it.
        starts = [" ".join(words[:n]) for n in range(min(len(words), MAX_EXPLAINED_WORDS) + 1)]
        ends = self.tokenizer.pieces(self.normalizer(tf.constant(starts))).row_lengths().numpy()
        parts = []
        for n in np.flatnonzero(ends[:-1] < self.tokenizer.max_tokens - MARKER_TOKENS):
            tokens = slice(ends[n], ends[n + 1])
            weight = None if attention is None else float(attention[1:-1][tokens].sum())
            others = " ".join(words[:n] + words[n + 1 :])
            parts.append(Part(weight, text=words[n], without=others.encode()))
        return parts


def _most_tokens(config: PostConfig, encoder: TextEncoder | None) -> int:
    backbone = encoder.backbone if encoder else None
    positions = getattr(backbone, "max_sequence_length", MAX_TOKEN_LIMIT)
    return min(config.max_tokens or MAX_TOKEN_LIMIT, positions)


def _in_chunks(
    data: Dataset, column: str, rows: np.ndarray
) -> Iterator[tuple[np.ndarray, tf.Tensor]]:
    for some in in_lists(iter(rows), SORTED_TEXTS):
        yield np.array(some), tf.constant(list(data.values(column, np.array(some))))


def _unknown_emoji(vocabulary: keras_hub.tokenizers.Tokenizer) -> dict[str, str]:
    tokens = set(vocabulary.get_vocabulary())
    if isinstance(vocabulary, keras_hub.tokenizers.WordPieceTokenizer):
        # WordPiece loses a whole word, such as a row of hearts, unless it can go on with each one.
        tokens = {token for token in tokens if f"##{token}" in tokens}
    return emoji_names(tokens)
