"""Noticing an encoder whose files load, but are cut short, overwritten or another model's."""

import keras
import keras_hub
import numpy as np

from poikeras.errors import PoikerasError

# Real embedding tables have a few rows to spare, for added tokens or to reach a round size.
MOST_SPARE_ROWS = 128
MOST_SPARE_SHARE = 0.05
ROUND_SIZE = 64
# Trained matrices can have some dead units, and an embedding has a blank row for padding.
MOST_BLANK_SHARE = 0.25
MOST_BLANK_EMBEDDINGS = 256
SMALLEST_CHECKED_TABLE = 3  # A table of one or two segments may be blank.


def check_weights(name: str, model: keras.Model) -> None:
    """Refuses weights that are not finite, or that have blocks of zeros.

    Args:
        name: The encoder's name, for the message.
        model: The loaded backbone.
    """
    for weight in model.weights:
        values = weight.numpy()
        if not np.isfinite(values).all():
            raise _damaged(name, f"its weights {weight.path} are not all finite numbers")
        if _is_zeroed(weight.name, values):
            raise _damaged(name, f"its weights {weight.path} are zeroed")


def _is_zeroed(kind: str, values: np.ndarray) -> bool:
    """Only matrices are judged, since a bias or a scale may well be zero."""
    if kind == "embeddings" and len(values) >= SMALLEST_CHECKED_TABLE:
        return _blank_share(values) > min(MOST_BLANK_SHARE, MOST_BLANK_EMBEDDINGS / len(values))
    return kind == "kernel" and _blank_share(values) > MOST_BLANK_SHARE


def _blank_share(values: np.ndarray) -> float:
    """Of its rows, or of its columns. Pruning scatters zeros, and damage leaves them in blocks."""
    filled = values.reshape(-1, values.shape[-1]) != 0
    return 1 - min(filled.any(axis=0).mean(), filled.any(axis=1).mean())


def check_vocabulary(
    name: str, vocabulary: keras_hub.tokenizers.Tokenizer, rows: int, listed: set[str]
) -> None:
    """Refuses a vocabulary that is cut short, zeroed in part, or another model's.

    Args:
        name: The encoder's name or address.
        vocabulary: The loaded tokenizer.
        rows: How many rows the embedding table has.
        listed: The tokens that another of the encoder's files names, if any does.
    """
    tokens = list(vocabulary.get_vocabulary())
    # A hub's client checks what it downloads, and a few published tables are far too large.
    allowed = rows if "://" in name else _spare_rows(rows)
    if not 0 <= rows - len(tokens) <= allowed:
        raise _damaged(
            name, f"its vocabulary has {len(tokens):,} tokens, and its weights are for {rows:,}"
        )
    if any("\0\0" in token for token in tokens):
        raise _damaged(name, "a part of its vocabulary is zeroed")
    if missing := listed - set(tokens):
        raise _damaged(
            name, f"its vocabulary lacks {len(missing):,} token(s) of its tokenizer.json"
        )
    if isinstance(vocabulary, keras_hub.tokenizers.BytePairTokenizer):
        joined = sum(len(token) > 1 for token in tokens)  # Each takes a merge, if not special.
        if joined - len(vocabulary.merges) > MOST_SPARE_ROWS:
            raise _damaged(name, "its vocabulary's list of merges is cut short")


def _spare_rows(rows: int) -> float:
    rounding = ROUND_SIZE if rows % ROUND_SIZE == 0 else 0
    return max(min(MOST_SPARE_ROWS, MOST_SPARE_SHARE * rows), rounding)


def _damaged(name: str, reason: str) -> PoikerasError:
    return PoikerasError(
        f"The encoder {name!r} is damaged, or its files are from different models: {reason}. "
        "Download or copy it again."
    )
