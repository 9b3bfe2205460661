"""Text to token ids, equal to those of the encoder's reference tokenizer."""

from typing import Any

import keras
import keras_hub
import tensorflow as tf
import tensorflow_text as tf_text

from poikeras.preprocess.byte_pairs import byte_pair_ids
from poikeras.preprocess.splitting import regex_split
from poikeras.stored_layer import StoredLayer

# BERT's rules for what is dropped, what separates words, and what is a word by itself.
CONTROL = r"[\x00-\x08\x0B\x0C\x0E-\x1F\x7F-\x{9F}\x{FFFD}\p{Cf}\p{Co}]"
SPACE = r"[\t\n\r\p{Z}]"
PUNCTUATION = r"[!-/:-@\[-`{-~\p{P}]"
IDEOGRAPH = (
    r"[\x{3400}-\x{4DBF}\x{4E00}-\x{9FFF}\x{F900}-\x{FAFF}\x{20000}-\x{2A6DF}"
    r"\x{2A700}-\x{2CEAF}\x{2F800}-\x{2FA1F}]"
)
MAX_WORD_CHARACTERS = 100


@keras.saving.register_keras_serializable("poikeras")
class Tokenizer(StoredLayer):
    """Maps string [batch] to token ids and their mask, both [batch, tokens].

    Each text gets the start and end tokens. Padding goes only as far as the batch's longest text.

    Args:
        vocabulary: A keras-hub tokenizer. Of a WordPiece one only the vocabulary and the casing are
            used: keras-hub keeps accents, folds ß to ss, and counts a word's length in bytes, and
            the encoders were trained with none of that.
        max_tokens: The most tokens of a text, with the start and end tokens. The rest is cut off.
    """

    parts = ("vocabulary",)

    settings = ("max_tokens",)

    def __init__(
        self, vocabulary: keras_hub.tokenizers.Tokenizer, max_tokens: int, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.vocabulary = vocabulary
        self.max_tokens = max_tokens
        self.supports_jit = False
        self._word_piece: tf_text.FastWordpieceTokenizer | None = None
        # Always a graph, since keras-hub's tokenizers take another path when called eagerly.
        self.pieces = tf.function(
            self._pieces, input_signature=[tf.TensorSpec([None], tf.string)], autograph=False
        )

    @property
    def unknown_id(self) -> int:
        """The id of text that the vocabulary can't spell, or -1 if it can spell anything."""
        if isinstance(self.vocabulary, keras_hub.tokenizers.WordPieceTokenizer):
            return self.vocabulary.token_to_id(self.vocabulary.oov_token)
        if isinstance(self.vocabulary, keras_hub.tokenizers.SentencePieceTokenizer):
            return self.vocabulary.token_to_id("<unk>")
        return -1

    def call(self, text: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        pieces = self.pieces(text)
        lengths = tf.minimum(tf.cast(pieces.row_lengths(), tf.int32), self.max_tokens - 2)
        longest = tf.reduce_max(tf.concat([lengths, [0]], axis=0))
        ids = pieces.to_tensor(shape=tf.stack([tf.size(lengths), longest]))
        ids = tf.pad(ids, [[0, 0], [1, 1]])
        positions = tf.range(longest + 2)
        ends = lengths[:, None] + 1
        ids = tf.where(tf.equal(positions, 0), self.vocabulary.start_token_id, ids)
        ids = tf.where(tf.equal(positions, ends), self.vocabulary.end_token_id, ids)
        return ids, positions <= ends

    def _pieces(self, text: tf.Tensor) -> tf.RaggedTensor:
        if isinstance(self.vocabulary, keras_hub.tokenizers.BytePairTokenizer):
            with tf.device("/CPU:0"):  # On a GPU, its `bincount` raises once op determinism is on.
                return byte_pair_ids(self.vocabulary, tf.strings.strip(text))
        if not isinstance(self.vocabulary, keras_hub.tokenizers.WordPieceTokenizer):
            return self.vocabulary.tokenize(tf.strings.strip(text))
        if self._word_piece is None:  # A loaded layer gets its vocabulary after it is made.
            with tf.init_scope():  # It outlives this graph.
                self._word_piece = tf_text.FastWordpieceTokenizer(
                    list(self.vocabulary.get_vocabulary()),
                    max_bytes_per_word=4 * MAX_WORD_CHARACTERS,
                    token_out_type=tf.int32,
                    unknown_token=self.vocabulary.oov_token,
                    no_pretokenization=True,
                )
        words = _words(text, lowercase=self.vocabulary.lowercase)
        too_long = tf.strings.length(words.flat_values, "UTF8_CHAR") > MAX_WORD_CHARACTERS
        spelled = tf.where(too_long, self.vocabulary.oov_token, words.flat_values)
        pieces = self._word_piece.tokenize(spelled)
        row_splits = tf.gather(pieces.row_splits, words.row_splits)
        return tf.RaggedTensor.from_row_splits(pieces.flat_values, row_splits, validate=False)

    def compute_output_spec(self, text: keras.KerasTensor) -> tuple[keras.KerasTensor, ...]:
        return tuple(keras.KerasTensor((text.shape[0], None), dtype) for dtype in ("int32", "bool"))


def _words(text: tf.Tensor, *, lowercase: bool) -> tf.RaggedTensor:
    text = tf.strings.regex_replace(text, CONTROL, "")
    if lowercase:
        text = tf.strings.regex_replace(tf_text.normalize_utf8(text, "NFD"), r"\p{Mn}", "")
        # The reference lowers letter by letter, so a word's last sigma doesn't become ς.
        text = tf.strings.lower(tf.strings.regex_replace(text, "Σ", "σ"), encoding="utf-8")
    alone = f"{PUNCTUATION}|{IDEOGRAPH}"
    return regex_split(text, f"{SPACE}+|{alone}", alone)
