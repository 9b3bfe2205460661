import keras_hub
import pytest
import tensorflow as tf
import tokenizers
from hypothesis import given
from hypothesis import strategies as st
from keras_hub.src.tokenizers.byte_pair_tokenizer import bytes_to_unicode

from poikeras.preprocess.text import TextNormalizer, emoji_names
from poikeras.preprocess.tokens import Tokenizer

VOCABULARY = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "cafe", "Café", "a", "##a", "!", "中"]


def normalize(text, names=None):
    return " ".join(TextNormalizer(names)(tf.constant([text]))[0].numpy().decode().split())


def tokenizer(lowercase=True, max_tokens=8):
    return Tokenizer(keras_hub.tokenizers.BertTokenizer(VOCABULARY, lowercase), max_tokens)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("see HTTPS://t.co/a?b=1 and www.x.org/y", "see http and http"),
        ("好吃https://t.co/a真的", "好吃 http 真的"),
        ("@Ann_1, (@bob) ann@example.com @ home", "@user, (@user) ann@example.com @ home"),
        ("awww.so cute", "awww.so cute"),
        (b"bad \xff byte", "bad \ufffd byte"),
    ],
)
def test_placeholders(text, expected):
    assert normalize(text) == expected


def test_emoji_are_named_unless_the_vocabulary_has_them():
    names = emoji_names(known={"🍕"})
    assert normalize("so👍🏽❤️ 🍕 🇲🇽 →", names) == "so thumbs up red heart 🍕 mexico →"


def test_ids_are_framed_cut_and_padded_only_to_the_longest():
    ids, mask = tokenizer()(tf.constant(["CAFÉ!中", ""]))
    assert ids.numpy().tolist() == [[2, 5, 9, 10, 3], [2, 3, 0, 0, 0]]
    assert mask.numpy().sum(1).tolist() == [5, 2]
    assert tokenizer(max_tokens=4)(tf.constant(["aaaaa"]))[0].numpy().tolist() == [[2, 7, 8, 3]]


def test_a_cased_encoder_keeps_case_and_accents():
    assert tokenizer(lowercase=False).pieces(["Café cafe"]).to_list() == [[6, 5]]


def test_a_post_cannot_write_a_special_token():
    assert 3 not in tokenizer().pieces(["a [SEP] a"]).to_list()[0]


@pytest.fixture(scope="module")
def byte_pairs():
    """Our tokenizer, and RoBERTa's reference for the same vocabulary."""
    merges = ["a a", "Ġ a", "b a", "aa aa", "a b", "Ġa b", "aa b", "Ã ©", "ba ba", "Ġ Ġ"]
    tokens = ["<s>", "<pad>", "</s>", "<mask>", *bytes_to_unicode()[1]]
    tokens += [merge.replace(" ", "") for merge in merges]
    vocabulary = keras_hub.tokenizers.RobertaTokenizer(
        {token: number for number, token in enumerate(tokens)},
        merges,
    )
    pairs = [tuple(merge.split()) for merge in merges]
    reference = tokenizers.Tokenizer(tokenizers.models.BPE(vocabulary.vocabulary, pairs))
    reference.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    reference.add_special_tokens(["<mask>"])
    return Tokenizer(vocabulary, 64), reference


PARTS = st.sampled_from(["a", "aaa", "b", "ba", " a", " b", "é", "😍", "7", "<mask>"])


@given(texts=st.lists(st.lists(PARTS).map("".join), min_size=1, max_size=4))
def test_byte_pairs_are_those_of_the_reference(byte_pairs, texts):
    ours, reference = byte_pairs
    assert ours.pieces(texts).to_list() == [reference.encode(text.strip()).ids for text in texts]
