from collections import Counter
from pathlib import Path

import gensim
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from pan2018.counts import Counts
from pan2018.linear import Design, fit_path
from pan2018.presets import TERMS
from pan2018.word_vectors import mean_vectors, read_vectors
from poikeras import PoikerasError
from poikeras.preprocess.ngrams import NGrams

GENSIM_DATA = Path(gensim.__file__).parent / "test" / "test_data"
TWEETS = ["RT @ann: not mine", "The Café https://t.co/x @bob #Fun", "más café"]


def count(layer, tweets):
    grams, counts = layer.call(tf.constant(tweets, tf.string))
    return {gram.decode(): int(n) for gram, n in zip(grams.numpy(), counts.numpy(), strict=True)}


def dataset(authors):
    return tf.data.Dataset.from_tensor_slices(tf.ragged.constant(authors, tf.string, ragged_rank=1))


def test_each_system_has_the_papers_preprocessing():
    def terms(name, language="en"):
        return count(Counts(TERMS[name], language, dataset([TWEETS])).ngrams, TWEETS)

    assert terms("word_uni") == {"cafe": 2, "fun": 1, "mas": 1}
    assert terms("word_uni", "es") == {"the": 1, "cafe": 2, "fun": 1}
    assert terms("word_bi") == {"the cafe": 1, "cafe fun": 1, "mas cafe": 1}
    assert terms("avg_fast") == {"the": 1, "café": 2, "fun": 1, "más": 1}
    assert {"mine", "Café", "afé"} <= set(terms("char"))
    assert not {"Fun", "bob", "t.co"} & set(terms("char"))


CONTACTS = [
    "+44 (0)20 7946 0958",
    "555.010.4477",
    "(555) 010–4477",
    "5 5 5 0 1 0 4",
    "٠٥٥ ٥٠١ ٠٤٤٧",
    "۰۵۵‏-۵۰۱۰",
    "+15550104477",
    "jo.doe+news@mail.example.org",
    "jo_doe @ example.com",
    "jo [at] example [dot] io",
    "jo dot doe at example dot com",
    "JO＠EXAMPLE.COM",
    "example.com",
    "t.me/jodoe",
    "wa.me/15550104477?text=hi",
    "https://example.com/جو",
    "@jo.doe",
    "@جو_دو",
    "@‏jodoe",
    "@José",
    "hi@jodoe",
    "@jo@example.social",
    "jo_doe",
    "snap: jodoe",
    "whatsapp: jodoe",
    "snap is jodoe22",
    "u/jodoe",
    "jodoe at uni-example.de",
    "سناب:jodoe",
]


@pytest.mark.parametrize("name", ["word_uni", "word_bi", "char", "token"])
def test_contact_details_and_handles_are_never_terms(name):
    ngrams = Counts(TERMS[name], "xx", dataset([TWEETS])).ngrams
    tweets = [f"xxx{left}{contact} xxx" for contact in CONTACTS for left in (" ", " (", " ✨")]
    terms = set(count(ngrams, tweets)) - {"http", "0"}  # These two stand in for what was there.
    assert {letter for term in terms for letter in term if letter.isalnum()} == {"x"}


def test_ordinary_text_is_no_contact_detail():
    tweets = ["See you at home. It is 5.30, in 2018 @ the #big_game", "#يوم_جميل لك ٢٠١٨"]
    with_them, without = (NGrams("token", (1, 1), contacts=kept) for kept in (True, False))
    assert count(without, tweets) == count(with_them, tweets)


def test_a_stored_layer_counts_as_it_was_trained_to():
    config = NGrams("word", (1, 1)).get_config()
    del config["contacts"]
    assert count(NGrams.from_config(config), ["5550104477 @jo"]) == {"5550104477": 1}


def test_arabic_loses_its_vowel_marks_and_stop_words():
    tweets = ["ذهبت إلى الجَبَل"]
    ngrams = Counts(TERMS["word_uni"], "ar", dataset([tweets])).ngrams
    assert set(count(ngrams, tweets)) == {"ذهبت", "الجبل"}


@given(st.text("abÉñ جب😀1_.", max_size=30))
def test_ngrams_are_those_of_scikit_learn(text):
    text = text.strip()
    for unit, sizes in (("word", (1, 2)), ("char", (2, 4))):
        expected = CountVectorizer(analyzer=unit, ngram_range=sizes).build_analyzer()(text)
        assert count(NGrams(unit, sizes), [text]) == Counter(expected)


def test_tf_idf_is_fitted_to_the_given_rows_alone():
    rng = np.random.default_rng(0)
    words = [f"w{number}" for number in range(40)]
    authors = [[" ".join(rng.choice(words, 9))] for _ in range(30)] + [["unseen w1"]] * 69 + [[]]
    layer, matrix = Counts(TERMS["avg_fast"], "en", dataset(authors)).tf_idf(np.arange(30))
    texts = [" ".join(author) for author in authors]
    reference = TfidfVectorizer(min_df=2, sublinear_tf=True).fit(texts[:30])
    assert sorted(layer.terms) == sorted(reference.vocabulary_)
    expected = reference.transform(texts).toarray()[
        :, [reference.vocabulary_[t] for t in layer.terms]
    ]
    np.testing.assert_allclose(matrix.toarray(), expected, atol=1e-6)
    for row in (0, 30, 99):
        np.testing.assert_allclose(
            layer(tf.constant(authors[row], tf.string)), expected[row], atol=1e-6
        )


@pytest.mark.parametrize(("name", "size"), [("lee_fasttext.vec", 2), ("lee_fasttext_new.bin", 3)])
def test_fasttext_files_give_mean_vectors(name, size):
    vectors = read_vectors(GENSIM_DATA / name)
    authors = [["the police the", "zzzqx"], ["the police zzzqx"], []]
    layer, matrix = mean_vectors(
        Counts(TERMS["avg_fast"], "en", dataset(authors)), vectors, np.arange(3)
    )
    assert layer.size == size
    used = [word for word in ("the", "police", "the", "zzzqx") if word in vectors]
    np.testing.assert_allclose(matrix[0], vectors[used].mean(axis=0), atol=1e-6)
    np.testing.assert_allclose(layer(tf.constant(authors[0])), matrix[0], atol=1e-6)
    assert not matrix[2].any()


@pytest.mark.parametrize("name", ["lee_fasttext.vec", "lee_fasttext_new.bin"])
def test_a_truncated_vector_file_is_refused(name, tmp_path):
    (tmp_path / name).write_bytes((GENSIM_DATA / name).read_bytes()[:3000])
    with pytest.raises(PoikerasError, match="not a whole fastText"):
        read_vectors(tmp_path / name)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("kind", [np.array, sparse.csr_array])
def test_folded_weights_equal_a_scaler_and_a_classifier(classes, kind):
    rng = np.random.default_rng(0)
    labels, rows = np.arange(60) % classes, np.arange(45)
    raw = (rng.normal(1, [1, 10, 0.1, 1], (60, 4)) + labels[:, None] / 9).astype(np.float32)
    (linear,) = fit_path(Design.of(kind(raw), rows).standardized(), labels, [4.0])
    scaled = StandardScaler().fit(raw[rows]).transform(raw)
    expected = LogisticRegression(tol=1e-8).fit(scaled[rows], labels[rows]).predict_proba(scaled)
    np.testing.assert_allclose(linear.scores(raw), expected, atol=5e-3)
