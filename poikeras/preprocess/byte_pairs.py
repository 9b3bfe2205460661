"""Byte-pair encoding that remembers nothing.

keras-hub's own keeps every word that it has seen in a table. An export would store that table,
with the words of the training posts in it, and a server would add to it without limit.
"""

import tensorflow as tf
from keras_hub.src.tokenizers.byte_pair_tokenizer import BytePairTokenizer, split_strings_for_bpe


def byte_pair_ids(vocabulary: BytePairTokenizer, text: tf.Tensor) -> tf.RaggedTensor:
    """The ids that `vocabulary.tokenize` gives, as ragged [batch, tokens].

    Args:
        vocabulary: A keras-hub tokenizer, of which only the tables are used.
        text: string [batch].
    """
    if vocabulary.add_prefix_space:
        text = " " + text
    special_tokens = list(vocabulary.unsplittable_tokens or [])
    words = split_strings_for_bpe(text, special_tokens)
    distinct, word_numbers = tf.unique(words.flat_values)
    tokens = tf.gather(_tokens_of_words(vocabulary, distinct, special_tokens), word_numbers)
    row_splits = tf.gather(tokens.row_splits, words.row_splits)
    ids = vocabulary.token_to_id_map.lookup(tokens.flat_values)
    return tf.RaggedTensor.from_row_splits(ids, row_splits, validate=False)


def _tokens_of_words(
    vocabulary: BytePairTokenizer, words: tf.Tensor, special_tokens: list[str]
) -> tf.RaggedTensor:
    """The symbols of all the words lie in one vector, and `owners` has each one's word."""
    is_special = tf.reduce_any(words[:, None] == tf.constant(special_tokens, tf.string), axis=1)
    # A special token is not spelled out. One byte holds its place.
    octets = tf.strings.bytes_split(tf.where(is_special, "?", words))
    owners = octets.value_rowids()
    symbols = vocabulary.byte2unicode.lookup(octets.flat_values)
    symbols = tf.where(tf.gather(is_special, owners), tf.gather(words, owners), symbols)
    symbols, owners, _ = tf.while_loop(
        lambda symbols, owners, changed: changed,
        lambda symbols, owners, changed: _merge_once(vocabulary, symbols, owners),
        (symbols, owners, tf.size(symbols) > 0),
        shape_invariants=(tf.TensorShape([None]), tf.TensorShape([None]), tf.TensorShape([])),
    )
    return tf.RaggedTensor.from_value_rowids(
        symbols, owners, tf.size(words, tf.int64), validate=False
    )


def _merge_once(
    vocabulary: BytePairTokenizer, symbols: tf.Tensor, owners: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """Joins the best-ranked pair of neighbours in each word, wherever it occurs in that word."""
    unranked = vocabulary.merge_ranks_lookup_default
    following = tf.concat([symbols[1:], [""]], axis=0)
    ends_word = owners != tf.concat([owners[1:], [-1]], axis=0)
    ranks = tf.where(ends_word, unranked, vocabulary.merge_ranks.lookup(symbols + " " + following))
    best = tf.gather(tf.math.segment_min(ranks, owners), owners)
    is_best = (ranks == best) & (ranks != unranked)

    # In "aaaa" the pairs overlap, so of each run of best pairs every second one is joined.
    starts_run = ~_previous(is_best)
    run = tf.cumsum(tf.cast(starts_run, tf.int32)) - 1
    positions = tf.range(tf.size(symbols))
    place_in_run = positions - tf.gather(positions[starts_run], run)
    joins = is_best & (place_in_run % 2 == 0)

    kept = ~_previous(joins)
    return tf.where(joins, symbols + following, symbols)[kept], owners[kept], tf.reduce_any(joins)


def _previous(flags: tf.Tensor) -> tf.Tensor:
    return tf.concat([[False], flags[:-1]], axis=0)
