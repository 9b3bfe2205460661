"""fastText's vectors, for the words that the training authors use."""

from pathlib import Path

import numpy as np

from pan2018.counts import Counts
from poikeras.errors import PoikerasError
from poikeras.extras import needs_package
from poikeras.models.term_features import MeanVector

with needs_package("Reading word vectors", "python tools/install_gensim.py"):
    from gensim.models import KeyedVectors, fasttext

MAX_WORDS = 50_000
MAX_LINES = 500_000  # A `.vec` file has its commonest words first.


def read_vectors(path: Path) -> KeyedVectors:
    """Reads a `.vec` or a `.bin` file.

    A `.bin` model also makes up vectors for words that it lacks, from their letters.
    """
    try:
        if ".bin" in path.suffixes:
            return fasttext.load_facebook_vectors(str(path.absolute()))
        return KeyedVectors.load_word2vec_format(path.absolute(), limit=MAX_LINES)
    except Exception as error:  # gensim has no error of its own, and raises a dozen kinds.
        raise PoikerasError(
            f"{path} is not a whole fastText .vec or .bin file, in UTF-8: {str(error)[:200]}"
        ) from error


def mean_vectors(
    counts: Counts, vectors: KeyedVectors, rows: np.ndarray
) -> tuple[MeanVector, np.ndarray] | None:
    """A layer that averages the vectors of an author's words, and its output for every author.

    The result is `None` if none of the words has a vector.

    Args:
        counts: Every author's words.
        vectors: What `read_vectors` gives.
        rows: The training authors. Only their words are kept.
    """
    columns = counts.vocabulary(rows, MAX_WORDS)[0]
    words = counts.spell(columns)
    known = np.array([word in vectors for word in words], dtype=bool)
    if not known.any():
        return None
    layer = MeanVector(counts.ngrams, int(known.sum()), vectors.vector_size)
    layer.build()
    layer.vectors.assign(vectors[words[known]])
    return layer, counts.apply(layer, columns[known])
